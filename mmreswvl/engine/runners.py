"""Our runners. MMAction2's scripts, and our commands, call `from_cfg`, then `train` or `test`."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any, cast

from mmaction.registry import RUNNERS
from mmengine import Config
from mmengine.device import get_device
from mmengine.registry import init_default_scope
from torch import Tensor

from mmreswvl import progress
from mmreswvl.datasets.videos import EncodedVideo, FilmedVideo, LabelledVideo
from mmreswvl.engine import configs, records, starting_model, training_facts
from mmreswvl.engine.data import RunData, Videos
from mmreswvl.engine.ending import end_run
from mmreswvl.engine.features import Features
from mmreswvl.engine.finishing import finish, held_out_summary
from mmreswvl.engine.fitting import (
    Fit,
    Fitter,
    Heads,
    config_text,
    read_frame_checkpoint,
    require_same_phases,
)
from mmreswvl.engine.folds import Fold, divide, fit_folds, judge_folds
from mmreswvl.engine.machine import join_process_group, on_first_rank
from mmreswvl.engine.outputs import Results, write_outputs
from mmreswvl.engine.plan import plan
from mmreswvl.engine.run_directory import RunDirectory
from mmreswvl.engine.stage import Stage, StageResult
from mmreswvl.engine.watching import Fits
from mmreswvl.errors import InputError
from mmreswvl.inference.readout import Readout
from mmreswvl.log import logger, logging_to, show_log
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

    def test_videos(self) -> list[LabelledVideo]:
        if videos := self.data.videos("test")["test"]:
            return videos
        raise InputError("splits.test is empty: list the videos to score by number or name")

    def named_checkpoint(self) -> Path:
        if source := self.plan.path("load_from"):
            return source
        raise InputError("there is no checkpoint to test; set load_from")

    def folder_for_test(self, source: Path, checkpoint: dict[str, str]) -> Path:
        """The work_dir, unless that would replace a run's own scores with others."""
        recorded = records.read_json(self.run.path / records.SCORES)
        names = [video.name for video in self.test_videos()]
        is_the_same = (recorded.get("checkpoint"), recorded.get("videos")) == (checkpoint, names)
        is_unscored = not recorded and source.resolve() == self.run.model.resolve()
        if is_the_same or is_unscored or not self.run.holds_a_run():
            return self.run.path
        return self.run.path / "tests" / f"{source.stem}-{checkpoint['weights']}"


def _identity(path: Path, weights: Mapping[str, Tensor]) -> dict[str, str]:
    return {"file": path.name, "weights": weights_digest(weights)[:8]}


@RUNNERS.register_module()
class FrameStageRunner(PhaseRunner):
    """Stage 1 alone. It leaves `best.pth`, which a headline config takes as `stage1.checkpoint`."""

    def train(self) -> dict[str, float]:
        with self.working_on(*self.all_splits):
            has_test = bool(self.data.videos(*self.all_splits)["test"])
            videos = self.training_videos()
            result = cast(StageResult, self.fitter.train_stage1(self.run.path, videos))
            if has_test:
                training = training_facts.of_run(self.plan, self.data.names(*self.all_splits))
                return self._score(result.checkpoint, self.run.path, training)
            end_run(self.data, result.checkpoint, self.run.path, None)
            return {}

    def test(self) -> dict[str, float]:
        with self.working_on("test"):
            return self._score(self.named_checkpoint())

    def _score(
        self, source: Path, folder: Path | None = None, training: Training = None
    ) -> dict[str, float]:
        weights = read_frame_checkpoint(source, self.plan.phases)
        checkpoint = _identity(source, weights)
        folder = folder or self.folder_for_test(source, checkpoint)
        training = training or training_facts.of_checkpoint(
            source, checkpoint, self.data.names("test")
        )
        stage = Stage(
            self.plan.stage1, folder / "test", self.plan.dataset, {"test": self.test_videos()}
        )
        logger.debug("Scoring %s", source)
        metrics, found = stage.test(weights, source)

        def report() -> None:
            results = self.new_results()
            for name, probabilities in found.probabilities.items():
                results.add("stage1", name, found.labels[name], probabilities)
            results.add_elapsed_time(results.labels, self.data.training_labels())
            facts = {"checkpoint": checkpoint, "training": training}
            record = self.report(folder, results, facts, f"Checkpoint: {source.name}.")
            end_run(self.data, source, folder, record)

        on_first_rank(report)
        return metrics


@RUNNERS.register_module()
class TwoStageRunner(PhaseRunner):
    """Runs a headline config: stage 2's, plus `stage1`. Without that the encoder is frozen."""

    def train(self) -> dict[str, float]:
        """Train what is not finished, write `model.pth`, and score it on cases it has not seen."""
        with self.working_on(*self.all_splits):
            self.run.refuse_a_foreign_model()
            has_test = bool(self.data.videos(*self.all_splits)["test"])
            train = self.data.videos("train")["train"]
            count = self.plan.cfg.get("folds")
            division = divide(self.data, train, count) if count else []

            videos = self.training_videos()
            fits = Fits(self.plan, [len(train), *(len(train) - len(fold) for fold in division)])
            with fits.next():
                fit = self.fitter.fit(self.run.path, videos)
            folds = fit_folds(self.fitter, self.run.path, videos["train"], division, fits)
            metrics: dict[str, float] = {}
            record = None
            with progress.heading("Finishing"):
                stored = self.publish(fit, folds)
                if has_test:
                    metrics, record = self.score_own_model(stored, len(folds))
                elif folds:
                    record = on_first_rank(lambda: self._record_folds(stored, folds))
            end_run(self.data, self.run.model, self.run.path, record)
            return metrics

    def test(self) -> dict[str, float]:
        """Score a `model.pth`, which brings its architecture, sample rate and field of view."""
        source = self.named_checkpoint()
        stored = ModelFile.load(source)
        require_same_phases(stored.phases, self.plan.phases, source)
        self.plan = plan(starting_model.for_testing(self.given, stored), get_device())
        self.data = RunData(self.plan)
        with self.working_on("test"):
            checkpoint = _identity(source, stored.state_dict)
            folder = self.folder_for_test(source, checkpoint)
            training = training_facts.of_checkpoint(
                source, checkpoint, self.data.names("test"), stored
            )
            with progress.heading("Testing"):
                metrics, record = self._score(stored, source, folder, training)
            end_run(self.data, source, folder, record)
            return metrics

    def publish(self, fit: Fit, folds: Sequence[Fold] = ()) -> ModelFile:
        """Tune the fit on the folds' guesses, or else on validation's, and write `model.pth`."""
        held_out = [guess for fold in folds for guess in fold.guesses]
        held_out = held_out or list(map(fit.heads.guess, fit.videos.get("val", [])))
        patients = self.data.by_patient(fit.videos["train"])
        stored = finish(self.plan, fit, held_out, patients, self.start_from)
        self.run.publish(stored, config_text(self.plan))
        logger.debug("Model: %s", self.run.model)
        return ModelFile.load(self.run.model)  # The first rank's, in case the ranks' differ.

    def score_own_model(
        self, stored: ModelFile, folds: int = 0
    ) -> tuple[dict[str, float], dict[str, Any]]:
        """Score the test split, and note the result in the model's card."""
        training = training_facts.of_run(self.plan, self.data.names(*self.all_splits), folds)
        metrics, record = self._score(stored, self.run.model, self.run.path, training)
        on_first_rank(lambda: self._note_in_card(stored, "the test split", record))
        return metrics, record

    def _record_folds(self, stored: ModelFile, folds: Sequence[Fold]) -> dict[str, Any]:
        how = f"{len(folds)}-fold cross-validation"
        facts = self.facts_of(folds, self.data.names(*self.all_splits))
        note = f"From {how}. {self.run.model.name} was then trained on all of these videos."
        record = self.report(self.run.path, judge_folds(self.data, folds), facts, note)
        self._note_in_card(stored, how, record)
        return record

    def facts_of(self, folds: Sequence[Fold], cases: Mapping[str, Sequence[str]]) -> dict[str, Any]:
        names = [[guess.name for guess in fold.guesses] for fold in folds]
        training = training_facts.of_run(self.plan, cases, len(folds))
        return {"checkpoint": None, "folds": names, "training": training}

    def _note_in_card(self, stored: ModelFile, how: str, record: Mapping[str, Any]) -> None:
        card = {**stored.card, "held_out": held_out_summary(how, record)}
        replace(stored, card=card).save(self.run.model)

    def _score(
        self, stored: ModelFile, source: Path, folder: Path, training: Training
    ) -> tuple[dict[str, float], dict[str, Any]]:
        model = stored.build()
        head = model.cls_head
        videos = cast(list[EncodedVideo], self.test_videos())
        if self.plan.encoder:
            features = Features(model.encoder, self.plan.cache_dirs[0], self.plan.view)
            videos = features.as_served(cast(list[FilmedVideo], videos))
        if videos[0].width != head.in_channels:
            raise InputError(
                f"{source} takes features of width {head.in_channels}, not {videos[0].width}"
            )
        cfg = configs.copy_of(self.plan.stage2)
        cfg.model.cls_head = stored.architecture["cls_head"]
        stage = Stage(cfg, folder / "test", self.plan.dataset, {"test": videos})
        metrics, found = stage.test(head.state_dict(prefix="cls_head."), source)

        def report() -> dict[str, Any]:
            heads = Heads(head, stored.build_reversed_head(head), stored.frame_classifier)
            readout, results = Readout.from_dicts(stored.prior, stored.readout), self.new_results()
            for video in videos:
                guess = replace(heads.guess(video), online=found.probabilities[video.name])
                results.add_guess(guess, readout)
            results.add_elapsed_time(results.labels, self.data.training_labels())
            facts = {"checkpoint": _identity(source, stored.state_dict), "training": training}
            return self.report(folder, results, facts, f"Checkpoint: {source.name}.")

        logger.debug("Scoring %s", source)
        return metrics, on_first_rank(report)
