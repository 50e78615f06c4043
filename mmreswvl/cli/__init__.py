"""The `mmreswvl` command: argument parsing and printing only."""

import argparse
import sys
from collections.abc import Sequence
from importlib import import_module

from mmreswvl import __version__, progress
from mmreswvl.errors import InputError

# Each is a module here with `add_arguments(parser)` and `run(args)`. They import what
# does the work inside `run`, so that help and mistakes in flags cost no time.
COMMANDS = {
    "demo": "run the whole pipeline on generated videos",
    "init": "check your own videos and spreadsheet, and write a config for them",
    "prepare": "check the data and extract frames",
    "train": "train both stages and score the test split",
    "test": "score a trained model",
    "crossvalidate": "score every case once by a model that has not seen it",
    "sweep": "search the learning rates on validation and write the paper's table",
    "evaluate": "score anyone's prediction files",
    "predict": "turn recordings or a live feed into phases",
    "clips": "cut one phase out of each predicted case",
    "review": "label, correct and approve the cases of a study in a browser",
    "info": "say what a model is, and how it was made and scored",
    "features": "write a model's features of recordings as arrays",
    "export": "write a streaming ONNX model",
}


def main(argv: Sequence[str] | None = None) -> int:
    """Run one command and return its exit status."""
    argv = sys.argv[1:] if argv is None else list(argv)
    parser = argparse.ArgumentParser(prog="mmreswvl", description="Surgical phase recognition.")
    parser.add_argument("--version", action="version", version=__version__)
    commands = parser.add_subparsers(metavar="COMMAND", required=True)
    try:
        for name, job in COMMANDS.items():
            command = commands.add_parser(name, help=job, description=f"{job[0].upper()}{job[1:]}.")
            if argv[:1] == [name]:
                module = import_module(f"{__name__}.{name}")
                module.add_arguments(command)
                command.set_defaults(run=module.run)
        args = parser.parse_args(argv)
        with progress.shown():
            args.run(args)
    except (InputError, OSError) as error:
        print(f"error: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 130
    return 0
