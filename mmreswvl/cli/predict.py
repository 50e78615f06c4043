"""`mmreswvl predict`."""

import argparse
import json
import math
import sys
from collections.abc import Iterator
from contextlib import closing
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING

from mmreswvl import progress
from mmreswvl.cli.model_options import (
    add_model_options,
    add_recording_options,
    prepare_process,
    search,
)
from mmreswvl.errors import InputError

if TYPE_CHECKING:
    from mmreswvl.inference.predictor import Moment, PhasePredictor
    from mmreswvl.inference.timeline import Timeline
    from mmreswvl.video import Recording

CATCH_UP_BATCH = 8
CHECKED_STEPS = 100


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_model_options(parser)
    add_recording_options(parser)
    target = parser.add_mutually_exclusive_group(required=True)
    target.add_argument("--out", type=Path, help="write a folder for each recording here")
    target.add_argument(
        "--live",
        action="store_true",
        help="follow one pipe (-), capture device or stream URL; show the phase on a terminal, "
        "and otherwise print a JSON line a step",
    )
    mode = parser.add_mutually_exclusive_group()
    mode.add_argument("--prior", action="store_true", help="apply the workflow prior, online")
    mode.add_argument(
        "--offline", action="store_true", help="judge from the whole recording, future included"
    )
    parser.add_argument(
        "--precision",
        choices=["auto", "float32", "int8", "bfloat16", "float16"],
        default="auto",
        help="auto: the quickest that kept the model's phases on its held-out video. "
        "Any other below float32 may pick other phases, and prints how often it did",
    )


def run(args: argparse.Namespace) -> None:
    if args.live and (args.offline or len(args.videos) > 1):
        raise InputError("--live follows one source, and cannot see the future as --offline does")
    if args.live and args.precision not in ("auto", "float32"):
        raise InputError("--live runs in float32, as a feed leaves no time to check another")
    prepare_process(args)
    from mmreswvl.inference.predictor import PhasePredictor

    predictor = PhasePredictor.from_checkpoint(args.model, args.device)
    if args.live:
        _follow(predictor, args.videos[0], args.prior)
    else:
        _write_results(predictor, args)


def _write_results(exact: "PhasePredictor", args: argparse.Namespace) -> None:
    from mmreswvl.annotations.prediction_record import OFFLINE, ONLINE, PAGE, WITH_PRIOR
    from mmreswvl.cli.terminal import say
    from mmreswvl.results.case_folders import CaseFolders, Place
    from mmreswvl.results.output_folder import noting_problems
    from mmreswvl.results.overview import write_overview

    mode = OFFLINE if args.offline else WITH_PRIOR if args.prior else ONLINE
    predictor = _in_precision(exact, args.precision)
    recordings, problems, *_ = search(args)
    folders = CaseFolders(args.out, recordings)

    def tell(recording: "Recording", place: Place, flags: str = "") -> None:
        line = f"{place.folder / PAGE} ({mode}){flags}"
        if place.changed:
            line = (
                f"{place.folder}: not predicted again, as {', '.join(place.changed)} was "
                "changed; for a new result, choose another --out"
            )
        if place.folder.name != recording.name:
            line += f"; it is {recording.parts[0]}, whose name is taken or unfit for a folder"
        say(line)

    steps: dict[Recording, int] = {}
    for recording in recordings:
        with noting_problems(problems, recording.parts[0]):
            count = predictor.view.count_steps(recording)
            if (place := folders.place_of(recording)).changed:
                tell(recording, place)
            else:
                steps[recording] = count

    if steps:
        title = "Predicting" if predictor is exact else f"Predicting in {predictor.precision}"
        with (
            progress.task(title, sum(steps.values()), "frames") as task,
            closing(predictor.predict_each(steps, args.prior, args.offline)) as under_way,
        ):
            for recording, finish in zip(steps, under_way, strict=True):
                with noting_problems(problems, recording.parts[0]):
                    task.describe(recording.name)
                    timeline = finish(task)
                    place = folders.write(recording, timeline, mode, predictor.view.blank)
                    tell(recording, place, _flags(timeline))
    if predictor is not exact and args.precision != "auto":
        for recording in steps:
            with noting_problems([], recording.parts[0]):  # They are known by now.
                say(f"{recording.name}: {_agreement(exact, predictor, recording)}")
    with noting_problems(problems, args.out):
        for line in write_overview(args.out):
            say(line)
    if problems:
        raise InputError(*problems)


def _in_precision(exact: "PhasePredictor", precision: str) -> "PhasePredictor":
    from mmreswvl.inference.precisions import quick_precisions

    if precision == "auto":
        return exact.quickest()
    if precision == "float32":
        return exact
    is_emulated = exact.device.type == "cpu" and precision not in quick_precisions("cpu")
    if is_emulated and precision != "int8":
        print(f"This CPU is quicker in float32 than in {precision}, so uses that.", file=sys.stderr)
        return exact
    return exact.reduced(precision)


def _agreement(exact: "PhasePredictor", reduced: "PhasePredictor", recording: "Recording") -> str:
    from mmreswvl.inference.precisions import agreement

    frames = list(islice(recording.steps(exact.fps, exact.view.source_size), CHECKED_STEPS))
    share = agreement(*(model.predict_frames(frames).probabilities for model in (exact, reduced)))
    seconds = len(frames) / exact.fps
    return f"{reduced.precision} agrees with float32 on {share:.1f} % of the first {seconds:g} s"


def _flags(timeline: "Timeline") -> str:
    text = ""
    if timeline.unfamiliar.any():
        share = math.ceil(100 * timeline.unfamiliar.mean())
        text += f"; {share} % of it is unlike the training video"
    if timeline.missing.any():
        text += f"; {timeline.seconds(timeline.missing.sum()):g} s had no picture"
    return text


def _follow(predictor: "PhasePredictor", source: str, prior: bool) -> None:
    from mmreswvl.cli.live_view import LiveView

    if progress.can_redraw(sys.stdout):
        with closing(LiveView(1 / predictor.fps)) as view:
            for moments, newest_s in _batches(predictor, source, prior):
                for moment in moments:
                    view.show(moment, newest_s - moment.time_s)
        return
    late = False
    for moments, newest_s in _batches(predictor, source, prior):
        behind_s = round(newest_s - moments[0].time_s, 3)
        if late != (behind_s > 1):
            late = not late
            print(f"{behind_s} s behind; catching up" if late else "caught up", file=sys.stderr)
        for moment in moments:
            print(_json_line(moment, predictor.phases, newest_s), flush=True)


def _batches(
    predictor: "PhasePredictor", source: str, prior: bool
) -> Iterator[tuple[list["Moment"], float]]:
    """The feed's moments, as many at once as are waiting, with the time of its newest picture."""
    from mmreswvl.video import follow

    stream = predictor.stream(prior)
    with follow(source, predictor.fps, predictor.view.source_size) as feed:
        while batch := feed.take(CATCH_UP_BATCH):
            moments = stream.catch_up([step.frame for step in batch])
            yield moments, batch[-1].second + feed.behind_s


def _json_line(moment: "Moment", phases: tuple[str, ...], newest_s: float) -> str:
    scores = (round(float(value), 5) for value in moment.probabilities)
    line = {
        "time_s": moment.time_s,
        "phase": moment.phase,
        "probabilities": None if moment.missing else dict(zip(phases, scores, strict=True)),
        "unfamiliar": moment.unfamiliar,
        "missing": moment.missing,
        "behind_s": round(newest_s - moment.time_s, 3),
    }
    return json.dumps(line)
