"""A run's cases: checked together, cleared of what is hidden now, and extracted once."""

from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from mmaction.registry import DATASETS

from mmreswvl import progress
from mmreswvl.annotations import Case, CaseSource, OwnData, load_splits
from mmreswvl.annotations.cases import resolve_splits
from mmreswvl.annotations.problems import Problems
from mmreswvl.datasets.phase_dataset import require_outside
from mmreswvl.datasets.videos import EncodedVideo, LabelledVideo, extract_frames
from mmreswvl.engine import records
from mmreswvl.engine.features import Features
from mmreswvl.engine.given_features import load_given_features
from mmreswvl.engine.machine import on_first_rank
from mmreswvl.engine.plan import Plan
from mmreswvl.engine.served_features import served_videos
from mmreswvl.errors import InputError
from mmreswvl.files import digest
from mmreswvl.steps import exact_rate, seconds_of
from mmreswvl.video import FrameCache

Videos = dict[str, list[LabelledVideo]]
"""By split."""


class RunData:
    """The videos that a plan names."""

    def __init__(self, plan: Plan) -> None:
        self.plan = plan
        self.dataset = DATASETS.build({**plan.dataset, "lazy_init": True})
        self.training_splits = ("train", "val") if plan.validates else ("train",)
        self._checked: dict[str, list[Any]] = {}
        self._videos: Videos = {}
        self._missing_steps: dict[str, int] = {}
        require_outside(self.dataset.root, work_dir=plan.work_dir)

    @property
    def source(self) -> CaseSource:
        return self.dataset.source if self.plan.encoder else self.dataset.labels_alone

    @cached_property
    def splits(self) -> Mapping[str, Any]:
        if isinstance(self.source, OwnData):
            return self.source.with_approved(self.dataset.splits)
        return self.dataset.splits

    @cached_property
    def approvals(self) -> str:
        """A digest of the approved labels; empty if there are none."""
        approved = self.source.approvals if isinstance(self.source, OwnData) else {}
        return digest({name: a.segments for name, a in approved.items()}) if approved else ""

    def began_as_predictions(self, names: Collection[str]) -> list[str]:
        source = self.source
        return [n for n in names if isinstance(source, OwnData) and source.began_as_prediction(n)]

    def purge_caches(self) -> None:
        """Remove excluded frames and blanked areas from every cache that we know of."""

        def purge() -> None:
            known = [*self.plan.cache_dirs, *records.caches_used(self.plan.work_dir)]
            for cache_dir in dict.fromkeys(folder.resolve() for folder in known):
                if cache_dir.is_dir():
                    self.dataset.purge(cache_dir)

        if self.plan.encoder:
            on_first_rank(purge)

    def check(self, *splits: str) -> set[str]:
        """Find all that is wrong with these splits' labels and headers; return the cases' names."""
        if (
            "train" in splits
            and "annotations" in self.plan.dataset
            and not self.splits.get("train")
        ):
            raise InputError("splits.train is empty: list cases there, or approve some in `review`")
        new = [split for split in splits if split not in self._checked]
        arguments = (self.source, self.splits, new, self.plan.view.sample_rate)
        if new and (folder := self.plan.path("features_dir")):
            self._videos.update(load_given_features(folder, *arguments))
            self._checked.update(self._videos)
        elif new:
            with progress.heading("Checking the cases"):
                self._checked.update(load_splits(*arguments))
        return {case.name for split in splits for case in self._checked[split]}

    def videos(self, *splits: str) -> Videos:
        """These splits' videos, with their frames in the cache."""
        self.check(*splits)
        if new := [split for split in splits if split not in self._videos]:
            cases = [case for split in new for case in self._checked[split]]
            cache = FrameCache(self.dataset.cache_dir, self.plan.view)
            extracted = extract_frames(cases, cache)
            self._missing_steps |= {video.name: len(video.frames.missing) for video in extracted}
            filmed = iter(extracted)
            for split in new:
                self._videos[split] = [next(filmed) for _ in self._checked[split]]
        return {split: self._videos[split] for split in splits}

    def as_served(self, split: str, features: Features) -> list[EncodedVideo]:
        """A split's videos as `predict` would encode them. No frame is stored."""
        self.check(split)
        videos, missing_steps = served_videos(features, self._checked[split])
        self._missing_steps |= missing_steps
        return videos

    def names(self, *splits: str) -> dict[str, list[str]]:
        self.check(*splits)
        return {split: [case.name for case in self._checked[split]] for split in splits}

    def training_labels(self) -> list[np.ndarray]:
        """The train split's labels, or none if any is lacking. No video is decoded for them."""
        with suppress(InputError):
            self.check("train")
            return [case.labels for case in self._checked["train"]]
        with suppress(InputError):  # Whoever only tests may have the labels without the videos.
            source, rate = self.dataset.labels_alone, self.plan.view.sample_rate
            names = resolve_splits(source, self.splits, problems := Problems())
            problems.raise_if_any()
            found = [source.labels_of(name, rate) for name in names.get("train", [])]
            if all(annotated.afterwards < 0 for annotated in found):  # Each has its end.
                return [annotated.labels for annotated in found]
        return []

    def example_video(self) -> Path | None:
        """A recording to try a model on: a short one in one piece, if possible of the test."""
        cases = [
            (bool(case.excluded_s), split != "test", len(case.labels), case.recording)
            for split, listed in self._checked.items()
            for case in listed
            if isinstance(case, Case) and len(case.recording.parts) == 1
        ]
        return min(cases, key=lambda case: case[:3])[3].parts[0] if cases else None

    def missing_s(self, names: Collection[str]) -> dict[str, float]:
        """How long each of these videos has no picture, where that happens."""
        rate = exact_rate(self.plan.view.sample_rate)
        steps = {name: self._missing_steps.get(name, 0) for name in names}
        return {name: seconds_of(count, rate) for name, count in steps.items() if count}

    def by_patient(self, videos: Sequence[LabelledVideo]) -> list[list[int]]:
        """The positions of the videos that must stay together."""
        groups: dict[str, list[int]] = {}
        for position, video in enumerate(videos):
            groups.setdefault(self.source.patient_of(video.name), []).append(position)
        return list(groups.values())
