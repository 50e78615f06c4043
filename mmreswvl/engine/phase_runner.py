"""What both runners share."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from mmengine import Config
from mmengine.device import get_device
from mmengine.registry import init_default_scope
from torch import Tensor

from mmreswvl import progress
from mmreswvl.engine import records, starting_model
from mmreswvl.engine.data import RunData, Videos
from mmreswvl.engine.fitting import (
    Fitter,
)
from mmreswvl.engine.machine import join_process_group, on_first_rank
from mmreswvl.engine.outputs import Results, write_outputs
from mmreswvl.engine.plan import plan
from mmreswvl.engine.run_directory import RunDirectory
from mmreswvl.errors import InputError
from mmreswvl.log import logging_to, show_log
from mmreswvl.models.model_file import ModelFile
from mmreswvl.models.weights import weights_digest

Training = dict[str, Any] | None
"""A `training_record`, where it is known."""


class PhaseRunner:
    """What both runners have: a plan, its data, and a work_dir."""

    def __init__(self, cfg: Config) -> None:
        show_log()
        init_default_scope(cfg.get("default_scope", "mmaction"))
        self.given, self.start_from = cfg, None
        self.plan = plan(cfg, get_device())
        if source := self.plan.path("start_from"):
            self.start_from = ModelFile.load(source)
            self.plan = plan(starting_model.with_architecture(cfg, self.start_from), get_device())
        settings = self.plan.cfg
        join_process_group(settings.get("launcher", "none"), **settings.env_cfg.get("dist_cfg", {}))
        self.data = RunData(self.plan)
        flags = (settings.get("resume", False), settings.get("overwrite", False))
        self.run = RunDirectory(self.plan.work_dir, *flags)
        self.fitter = Fitter(self.data, self.run, self.start_from)

    @classmethod
    def from_cfg(cls, cfg: Config) -> "PhaseRunner":
        return cls(cfg)

    @contextmanager
    def working_on(self, *splits: str) -> Iterator[None]:
        """Clear the caches of what is hidden now, check the splits, then hold the work_dir."""
        self.data.purge_caches()
        self.data.check(*splits)
        # Under a stock script mmengine prints its log, which bars would garble.
        with self.run.locked(), logging_to(self.run.path), progress.shown(bars=False):
            on_first_rank(lambda: records.note_cache(self.run.path, self.plan.cache_dirs[0]))
            yield

    @property
    def all_splits(self) -> tuple[str, ...]:
        return (*self.data.training_splits, "test")

    def prepare(self) -> Videos:
        """Check the data and extract its frames."""
        with self.working_on(*self.all_splits):
            return self.data.videos(*self.all_splits)

    def training_videos(self) -> Videos:
        return self.with_tokens(self.data.videos(*self.data.training_splits))

    def with_tokens(self, videos: Videos) -> Videos:
        with progress.heading("Preparing the image encoder"):
            return self.fitter.with_tokens(videos)

    def new_results(self) -> Results:
        return Results(self.plan.phases, self.data.dataset.benchmark, self.plan.view.sample_rate)

    def report(
        self, folder: Path, results: Results, facts: Mapping[str, Any], note: str
    ) -> dict[str, Any]:
        """Write the outputs, saying where they come from and what had no picture."""
        missing_s = self.data.missing_s(results.labels)
        notes = [note]
        if missing_s:
            lost = ", ".join(f"{seconds:g} s of {name}" for name, seconds in missing_s.items())
            notes.append(f"Without a picture, so not scored: {lost}.")
        if assisted := self.data.began_as_predictions(results.labels):
            names = ", ".join(assisted)
            notes.append(f"These labels began as predictions, which raises the scores: {names}.")
        if self.start_from:
            notes.append("Training began from another model, whose own cases score too high here.")
        facts = {**facts, "missing_s": missing_s, "began_as_predictions": assisted}
        return write_outputs(folder, results, facts, notes)

    def test_names(self) -> list[str]:
        if names := self.data.names("test")["test"]:
            return names
        raise InputError("splits.test is empty: list the videos to score by number or name")

    def named_checkpoint(self) -> Path:
        if source := self.plan.path("load_from"):
            return source
        raise InputError("there is no checkpoint to test; set load_from")

    def folder_for_test(self, source: Path, checkpoint: dict[str, str]) -> Path:
        """The work_dir, unless that would replace a run's own scores with others."""
        recorded = records.read_json(self.run.path / records.SCORES)
        names = self.test_names()
        is_the_same = (recorded.get("checkpoint"), recorded.get("videos")) == (checkpoint, names)
        is_unscored = not recorded and source.resolve() == self.run.model.resolve()
        if is_the_same or is_unscored or not self.run.holds_a_run():
            return self.run.path
        return self.run.path / "tests" / f"{source.stem}-{checkpoint['weights']}"


def identity(path: Path, weights: Mapping[str, Tensor]) -> dict[str, str]:
    return {"file": path.name, "weights": weights_digest(weights)[:8]}
