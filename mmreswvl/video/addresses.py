"""Naming a stream without the password that its address may hold."""

import os
import re

from mmreswvl.errors import InputError

_URL = re.compile(r"([a-z][a-z0-9+.-]*)://", re.IGNORECASE)
_HOST = re.compile(r"(?:[^/?#]*@)?((?:[\w.-]+|\[[\da-f:.]+\])?(?::\d+)?)(?:[/?#][^@]*)?", re.I)
_PASSWORD_WITH_DELIMITER = re.compile(r"[^/?#@:\[]*:(?!\d+[/?#])[^/?#@]*[/?#].*@", re.DOTALL)
# What is left of an address that was mistyped, or was made a Path, which halves the slashes.
_LIKE_AN_ADDRESS = re.compile(r"[a-z]{2}:/|:[^\\/].*@|\?.*=", re.IGNORECASE)


def is_url(source: str) -> bool:
    return _URL.match(source) is not None


def public_name(url: str) -> str:
    """The scheme, host and port. Cameras take passwords in every other part, the path too."""
    scheme, _, rest = url.partition("://")
    if host := _HOST.fullmatch(rest):
        return f"{scheme}://{host[1]}"
    return f"the {scheme} stream"


def check_url(url: str) -> None:
    """Refuse a URL in which FFmpeg would take the user's name for the host."""
    if _PASSWORD_WITH_DELIMITER.match(url.partition("://")[2]):
        raise InputError(
            f"{public_name(url)}: in a password, write / as %2F, ? as %3F and # as %23"
        )


def refuse_address_as_file(path: str | os.PathLike[str]) -> None:
    """Keep an address out of the message that would say that there is no such file."""
    if _LIKE_AN_ADDRESS.search(os.fspath(path)) and not os.path.lexists(path):
        raise InputError(
            "no such file; the name is not shown, as it looks like a stream's address. "
            "A stream is followed live (--live), and its address starts like rtsp://"
        )
