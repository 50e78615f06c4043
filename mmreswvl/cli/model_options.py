"""The arguments that all commands on a finished model share."""

import argparse
import sys
from importlib import import_module
from pathlib import Path

from mmreswvl.errors import InputError
from mmreswvl.memory import reuse_freed_memory


def add_model_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", type=Path, help="a model.pth")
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
    parser.add_argument("--device", help="such as cpu or cuda:1 (default: a GPU if there is one)")


def prepare_process(args: argparse.Namespace) -> None:
    """Import what the user named, and set the allocator, which is a command's to set."""
    import_module("mmreswvl.models")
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
