"""`mmreswvl features`."""

import argparse
from pathlib import Path

from mmreswvl.cli.model_options import add_model_options, add_recording_options, prepare_process


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_model_options(parser)
    add_recording_options(parser)
    parser.add_argument("--out", type=Path, required=True, metavar="D", help="for <video>.npy")


def run(args: argparse.Namespace) -> None:
    prepare_process(args)
    from mmreswvl.inference.feature_files import write_features
    from mmreswvl.inference.predictor import PhasePredictor
    from mmreswvl.video import find_recordings

    predictor = PhasePredictor.from_checkpoint(args.model, args.device)
    for path in write_features(
        predictor, find_recordings(map(Path, args.videos), args.case), args.out
    ):
        print(path)
