"""Cross-validation of one plan: every case guessed once, by a fit that has not seen its patient."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import cast

from mmreswvl.datasets.videos import EncodedVideo, FilmedVideo, LabelledVideo
from mmreswvl.engine.data import RunData
from mmreswvl.engine.finishing import tune
from mmreswvl.engine.fitting import Fit, Fitter
from mmreswvl.engine.outputs import Results
from mmreswvl.engine.watching import Fits
from mmreswvl.errors import InputError
from mmreswvl.inference.readout import Guess


@dataclass(frozen=True)
class Fold:
    train: list[LabelledVideo]
    guesses: list[Guess]


def divide(data: RunData, videos: Sequence[LabelledVideo], count: int) -> list[list[int]]:
    """The positions of each fold's videos. They depend on nothing but the cases' names."""
    patients = sorted(data.by_patient(videos), key=lambda group: min(videos[i].name for i in group))
    if len(patients) < 2:
        raise InputError("cross-validation needs the cases of at least two patients")
    count = min(count, len(patients))
    return [sorted(i for group in patients[start::count] for i in group) for start in range(count)]


def fit_folds(
    fitter: Fitter,
    folder: Path,
    videos: Sequence[LabelledVideo],
    division: Sequence[Sequence[int]],
    fits: Fits,
    on_fit: Callable[[Fit, Sequence[LabelledVideo]], None] | None = None,
) -> list[Fold]:
    """Train without each fold in turn, and guess it. No epoch is picked, so no case validates.

    `on_fit` gets each fit with its held-out videos, since the fits are not kept.
    """
    fitter = fitter.without_validation()
    folds = []
    for number, positions in enumerate(division, 1):
        held_out = [videos[position] for position in positions]
        train = [video for position, video in enumerate(videos) if position not in positions]
        with fits.next():
            fit = fitter.fit(folder / "folds" / str(number), {"train": train})
            encoded = cast(list[EncodedVideo], held_out)
            if fit.features is not None:
                encoded = fit.features.for_folds(cast(list[FilmedVideo], held_out))
            folds.append(Fold(train, list(map(fit.heads.guess, encoded))))
            if on_fit:
                on_fit(fit, held_out)
    return folds


def judge_folds(data: RunData, folds: Sequence[Fold]) -> Results:
    """Give each fold the temperature and the priors that the other folds' guesses choose."""
    judged = []
    for fold in folds:
        others = [guess for other in folds if other is not fold for guess in other.guesses]
        temperature, readout = tune(data.plan, fold.train, others)
        judged += [(guess.softened(temperature), readout, fold) for guess in fold.guesses]
    results = Results(data.plan.phases, data.dataset.benchmark, data.plan.view.sample_rate)
    for guess, readout, fold in sorted(judged, key=lambda entry: entry[0].name):
        results.add_guess(guess, readout)
        results.add_elapsed_time([guess.name], [video.labels for video in fold.train])
    return results
