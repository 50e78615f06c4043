"""`mmreswvl export`."""

import argparse
from pathlib import Path

from mmreswvl.inference.export import export_onnx


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", type=Path, help="a model.pth")
    parser.add_argument("out", type=Path, metavar="OUT.onnx", help="the graph to write")
    parser.add_argument(
        "--int8",
        nargs="+",
        type=Path,
        default=[],
        metavar="VIDEO",
        help="quantise the encoder on these; it is quicker, and prints how often its phases differ",
    )


def run(args: argparse.Namespace) -> None:
    verdict = export_onnx(args.model, args.out, args.int8)
    print(f"Wrote {args.out}. {verdict}")
