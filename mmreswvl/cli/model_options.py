"""The arguments that all commands on a finished model share."""

import argparse
import sys
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING

from mmreswvl.errors import InputError
from mmreswvl.memory import import_for_good, reuse_freed_memory

if TYPE_CHECKING:
    from mmreswvl.video.discovery import Search

HINTS_SHOWN = 5


def add_model_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", type=Path, help="a model.pth")
    add_import_option(parser)


def add_device_option(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--device", help="such as cpu or cuda:1 (default: a GPU if there is one)")


def add_import_option(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--import",
        dest="modules",
        action="append",
        default=[],
        metavar="MODULE",
        help="a module or .py file that registers your own parts of the model; may be repeated",
    )


def add_recording_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "videos",
        nargs="+",
        metavar="VIDEO",
        help="files or folders; x_part1.mp4 and x_part2.mp4 are one case",
    )
    parser.add_argument(
        "--case",
        nargs="+",
        default=[],
        metavar="NAME",
        help="cases whose parts are numbered NAME_1.mp4, NAME_2.mp4, or lie in a folder NAME",
    )
    parser.add_argument(
        "--join", action="store_true", help="join all files that look like the parts of one case"
    )
    add_device_option(parser)


def search(args: argparse.Namespace) -> "Search":
    """Find the recordings, and point out those that may be parts."""
    from mmreswvl.results.names import printable
    from mmreswvl.video.discovery import search_recordings

    found = search_recordings(map(Path, args.videos), args.case, args.join)
    hints = [
        f"{case.parts[0].name} to {case.parts[-1].name} look like {len(case.parts)} parts of "
        f"one case, {case.name}"
        for case in found.unjoined
    ]
    if len(hints) > HINTS_SHOWN:
        hints[HINTS_SHOWN:] = [f"so do the files of {len(hints) - HINTS_SHOWN} more cases"]
    if hints:
        hints.append("each file is taken as a case; --join joins them all, --case NAME only some")
    for hint in hints:
        print(f"hint: {printable(hint)}", file=sys.stderr)
    return found


def prepare_process(args: argparse.Namespace) -> None:
    """Import what the user named, and set the allocator, which is a command's to set."""
    import_for_good("mmreswvl.models")
    reuse_freed_memory()
    for name in args.modules:
        folder, module = Path.cwd(), name
        if name.endswith(".py"):
            folder, module = Path(name).absolute().parent, Path(name).stem
        if str(folder) not in sys.path:
            sys.path.append(str(folder))
        try:
            import_module(module)
        except ImportError as error:
            raise InputError(f"--import {name}: {error}") from error
