"""`mmreswvl predict`."""

import argparse
import json
import math
import sys
from itertools import islice
from pathlib import Path

from tqdm import tqdm

from mmreswvl.errors import InputError
from mmreswvl.inference.predictor import PhasePredictor, agreement
from mmreswvl.reports import write_timeline
from mmreswvl.video import find_recordings, follow

CATCH_UP_BATCH = 8
CHECKED_S = 100


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", type=Path, help="a model.pth")
    parser.add_argument(
        "videos",
        nargs="+",
        metavar="VIDEO",
        help="files or folders; x_part1.mp4 and x_part2.mp4 are one case",
    )
    target = parser.add_mutually_exclusive_group(required=True)
    target.add_argument("--out", type=Path, help="write a folder for each recording here")
    target.add_argument(
        "--live",
        action="store_true",
        help="follow one pipe (-), capture device or stream URL; print a JSON line a second",
    )
    mode = parser.add_mutually_exclusive_group()
    mode.add_argument("--prior", action="store_true", help="apply the workflow prior, online")
    mode.add_argument(
        "--offline", action="store_true", help="apply it to the whole recording, future included"
    )
    parser.add_argument(
        "--case",
        nargs="+",
        default=[],
        metavar="NAME",
        help="cases whose parts are numbered NAME_1.mp4, NAME_2.mp4, or lie in a folder NAME",
    )
    parser.add_argument(
        "--precision",
        choices=["float32", "bfloat16", "float16"],
        default="float32",
        help="a reduced one is quicker, may pick other phases, and prints how often it did",
    )
    parser.add_argument("--device", help="such as cpu or cuda:1 (default: a GPU if there is one)")


def run(args: argparse.Namespace) -> None:
    if args.live and (args.offline or len(args.videos) > 1):
        raise InputError("--live follows one source, and cannot see the future as --offline does")
    if args.live and args.precision != "float32":
        raise InputError("--live runs in float32, as a feed leaves no time to check another")
    predictor = PhasePredictor.from_checkpoint(args.model, args.device)
    if args.live:
        _follow(predictor, args.videos[0], args.prior)
    else:
        _review(predictor, args)


def _review(predictor: PhasePredictor, args: argparse.Namespace) -> None:
    mode = "offline" if args.offline else "online with workflow prior" if args.prior else "online"
    args.out.mkdir(parents=True, exist_ok=True)
    exact = predictor
    if args.precision != "float32":
        predictor = exact.reduced(args.precision)
    problems: list[str] = []
    for recording in find_recordings(map(Path, args.videos), args.case):
        try:
            seconds = math.ceil(recording.duration_s())
            with tqdm(desc=ascii(recording.name), total=seconds, unit="frame") as bar:
                timeline = predictor.predict(recording, args.prior, args.offline, bar.update)
            if predictor is not exact:
                frames = list(islice(recording.frames(), CHECKED_S))
                share = agreement(exact.probabilities(frames), predictor.probabilities(frames))
                print(
                    f"{args.precision} agrees with float32 "
                    f"on {share:.1f} % of the first {len(frames)} s"
                )
        except InputError as error:
            problems += error.problems
            continue
        folder = args.out / recording.name
        write_timeline(folder, recording, timeline, mode)
        print(f"{folder / 'report.html'} ({mode})")
    if problems:
        raise InputError(*problems)


def _follow(predictor: PhasePredictor, source: str, prior: bool) -> None:
    stream = predictor.stream(prior)
    late = False
    with follow(source) as feed:
        while batch := feed.take(CATCH_UP_BATCH):
            moments = stream.catch_up([each.frame for each in batch])
            newest_s = batch[-1].second + feed.behind_s
            behind_s = newest_s - batch[0].second
            if late != (behind_s > 1):
                late = not late
                print(f"{behind_s} s behind; catching up" if late else "caught up", file=sys.stderr)
            for moment in moments:
                scores = (round(float(value), 5) for value in moment.probabilities)
                line = {
                    "time_s": moment.time_s,
                    "phase": moment.phase,
                    "probabilities": dict(zip(predictor.phases, scores, strict=True)),
                    "behind_s": newest_s - moment.time_s,
                }
                print(json.dumps(line), flush=True)
