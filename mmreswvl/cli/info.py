"""`mmreswvl info`."""

import argparse
from pathlib import Path


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", type=Path, help="a model.pth")


def run(args: argparse.Namespace) -> None:
    from mmreswvl.inference.description import describe_model
    from mmreswvl.models.model_file import ModelFile

    print(describe_model(ModelFile.load(args.model)))
