"""`mmreswvl export`."""

import argparse
from pathlib import Path

from mmreswvl.inference.export import export_onnx


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", type=Path, help="a model.pth")
    parser.add_argument("out", type=Path, metavar="OUT.onnx", help="the graph to write")


def run(args: argparse.Namespace) -> None:
    difference = export_onnx(args.model, args.out)
    print(f"Wrote {args.out}. Its probabilities are within {difference:.1e} of PyTorch's.")
