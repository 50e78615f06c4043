"""`predict` as a whole command, beside a decoder and the same encoder in float32."""

from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from benchmarks import plain_predict, study
from benchmarks.harness import alone, clip, command, in_turn, isolated, row
from benchmarks.recordings import long_recording
from mmreswvl import PhasePredictor
from mmreswvl.inference.precisions import quick_precisions

SECONDS, EXCERPT_S, CASES = 1200, 32, 10


def precisions_of(model: Path) -> tuple[str, dict[str, str]]:
    """A model's default precision, and a note for each that is worth timing."""
    predictor = PhasePredictor.from_checkpoint(model)
    notes = {"float32": ""}
    for precision, (agreed, steps) in predictor.trials.items():
        if precision in quick_precisions(predictor.device.type):
            notes[precision] = f"float32's phase on {agreed} of {steps} held-out steps"
    return predictor.quickest().precision, notes


def ours(model: Path, videos: Path, *flags: str) -> tuple[float, float]:
    with TemporaryDirectory() as out:
        return command(["-m", "mmreswvl", "predict", model, videos, "--out", out, *flags])


def compare(title: str, model: Path, library: str, source: Path, scratch: Path) -> Iterator[dict]:
    excerpt = long_recording(source, scratch / "excerpt.mp4", EXCERPT_S)
    way, _ = isolated(plain_predict.best_way, library, str(excerpt))
    video = long_recording(source, scratch / f"{library}_{source.stem}.mp4", SECONDS)
    plain = ["-m", "benchmarks.plain_predict", library, video, way]
    by_default, theirs = in_turn(lambda: ours(model, video), lambda: command(plain))
    assert abs(len(np.load(f"{video}.npy")) - SECONDS) <= 1

    (default, notes), _ = isolated(precisions_of, model)
    work, rival = f"`predict`, 20 minutes, {title}", f"{library}, {way}"
    note = "; ".join(filter(None, [f"by default in {default}", notes.pop(default)]))
    yield row(work, by_default, rival, theirs, note)
    for precision, note in notes.items():
        named = ours(model, video, "--precision", precision)
        yield row(f"{work}, `--precision {precision}`", named, rival, theirs, note)


def measure(scratch: Path) -> Iterator[dict]:
    dinov2, _ = study.init_and_train(study.sample(scratch.parent), "dinov2")
    rn50, _ = study.init_and_train(study.sample(scratch.parent), "clip_frozen")
    small, large = clip("cholec_b.mp4"), clip("autolaparo_1080p.mp4")
    yield from compare("480p, `dinov2`", dinov2, "timm", small, scratch)
    yield from compare("480p, RN50", rn50, "open_clip", small, scratch)
    yield from compare("1080p, RN50", rn50, "open_clip", large, scratch)

    (folder := scratch / "cases").mkdir()
    for number in range(CASES):
        long_recording(small, folder / f"case{number}.mp4", SECONDS / CASES)
    yield alone(f"`predict`, the same 20 minutes as {CASES} cases, 480p, RN50", ours(rn50, folder))
