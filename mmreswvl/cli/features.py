"""`mmreswvl features`."""

import argparse
from pathlib import Path

from mmreswvl import progress
from mmreswvl.cli.model_options import (
    add_model_options,
    add_recording_options,
    prepare_process,
    search,
)
from mmreswvl.errors import InputError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_model_options(parser)
    add_recording_options(parser)
    parser.add_argument("--out", type=Path, required=True, metavar="D", help="for <video>.npy")


def run(args: argparse.Namespace) -> None:
    prepare_process(args)
    from mmreswvl.cli.terminal import say
    from mmreswvl.inference.feature_files import describe_features
    from mmreswvl.inference.predictor import PhasePredictor
    from mmreswvl.results.feature_folder import FeatureFolder
    from mmreswvl.results.output_folder import noting_problems

    predictor = PhasePredictor.from_checkpoint(args.model, args.device)
    recordings, problems, *_ = search(args)
    folder = FeatureFolder(args.out, describe_features(predictor), recordings)
    for recording in recordings:
        with noting_problems(problems, recording.parts[0]):
            steps = predictor.view.count_steps(recording)
            with progress.task(recording.name, steps, "frames") as advance:
                features = predictor.features(recording, advance)
            path = folder.write(recording, features)
            source = "" if path.stem == recording.name else f" (from {recording.parts[0]})"
            say(f"{path}{source}")
    if problems:
        raise InputError(*problems)
