"""Telling that files have changed, without reading them."""

from pathlib import Path

from mmreswvl.files import digest


def version_of(*paths: Path) -> str:
    """Changes whenever one of the files does."""
    stats = [(path.name, path.stat()) for path in paths if path.exists()]
    return digest([(name, stat.st_size, stat.st_mtime_ns) for name, stat in stats])
