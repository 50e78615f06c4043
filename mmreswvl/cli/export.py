"""`mmreswvl export`."""

import argparse
from pathlib import Path

from mmreswvl.cli.model_options import add_model_options, prepare_process


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_model_options(parser)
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
    prepare_process(args)
    from mmreswvl.inference.export import export_onnx

    verdict = export_onnx(args.model, args.out, args.int8)
    print(f"Wrote {args.out}. {verdict}")
