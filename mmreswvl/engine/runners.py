"""Our runners. MMAction2's scripts, and our commands, call `from_cfg`, then `train` or `test`."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, cast

from mmaction.registry import RUNNERS
from mmengine.device import get_device

from mmreswvl import progress
from mmreswvl.datasets.videos import EncodedVideo
from mmreswvl.engine import configs, starting_model, training_facts
from mmreswvl.engine.data import RunData
from mmreswvl.engine.ending import end_run
from mmreswvl.engine.features import Features
from mmreswvl.engine.finishing import finish, held_out_summary
from mmreswvl.engine.fitting import (
    Fit,
    Heads,
    config_text,
    read_frame_checkpoint,
    require_same_phases,
)
from mmreswvl.engine.folds import Fold, divide, fit_folds, judge_folds
from mmreswvl.engine.machine import on_first_rank
from mmreswvl.engine.phase_runner import PhaseRunner, Training, identity
from mmreswvl.engine.plan import plan
from mmreswvl.engine.precision_trial import PrecisionTrial
from mmreswvl.engine.stage import Stage, StageResult
from mmreswvl.engine.watching import Fits
from mmreswvl.errors import InputError
from mmreswvl.inference.readout import Readout
from mmreswvl.log import logger
from mmreswvl.models.model_file import ModelFile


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
        checkpoint = identity(source, weights)
        folder = folder or self.folder_for_test(source, checkpoint)
        training = training or training_facts.of_checkpoint(
            source, checkpoint, self.data.names("test")
        )
        stage = Stage(
            self.plan.stage1, folder / "test", self.plan.dataset, self.data.videos("test")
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
            train = self.data.videos(*self.data.training_splits)["train"]
            count = self.plan.cfg.get("folds")
            division = divide(self.data, train, count) if count else []

            videos = self.training_videos()
            fits = Fits(self.plan, [len(train), *(len(train) - len(fold) for fold in division)])
            with fits.next():
                fit = self.fitter.fit(self.run.path, videos)
            trial = PrecisionTrial(videos["train"])
            folds = fit_folds(
                self.fitter, self.run.path, videos["train"], division, fits, trial.add
            )
            metrics: dict[str, float] = {}
            record = None
            with progress.heading("Finishing"):
                stored = self.publish(fit, folds, trial)
                if self.data.check("test"):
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
            checkpoint = identity(source, stored.state_dict)
            folder = self.folder_for_test(source, checkpoint)
            training = training_facts.of_checkpoint(
                source, checkpoint, self.data.names("test"), stored
            )
            with progress.heading("Testing"):
                metrics, record = self._score(stored, source, folder, training)
            end_run(self.data, source, folder, record)
            return metrics

    def publish(
        self, fit: Fit, folds: Sequence[Fold] = (), trial: PrecisionTrial | None = None
    ) -> ModelFile:
        """Tune the fit on the folds' guesses, or else on validation's, and write `model.pth`."""
        held_out = [guess for fold in folds for guess in fold.guesses]
        if not (folds and trial):
            held_out = list(map(fit.heads.guess, fit.videos.get("val", [])))
            trial = PrecisionTrial(fit.inputs.get("val", []))
            trial.add(fit, fit.inputs.get("val", []))
        patients = self.data.by_patient(fit.videos["train"])
        stored = finish(self.plan, fit, held_out, patients, self.start_from)
        self.run.publish(replace(stored, precision_trials=trial.trials), config_text(self.plan))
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
        self.test_names()  # Refuses an empty split.
        model = stored.build()
        head = model.cls_head
        if self.plan.encoder:
            features = Features(model.encoder, self.plan.cache_dirs[0], self.plan.view)
            videos = self.data.as_served("test", features)
        else:
            videos = cast(list[EncodedVideo], self.data.videos("test")["test"])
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
            facts = {"checkpoint": identity(source, stored.state_dict), "training": training}
            return self.report(folder, results, facts, f"Checkpoint: {source.name}.")

        logger.debug("Scoring %s", source)
        return metrics, on_first_rank(report)
