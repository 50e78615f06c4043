"""The paper's protocol: pick each stage's rate on validation, only then score the test split."""

import json
from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path
from statistics import mean, stdev
from typing import Any

from mmengine import Config

from mmreswvl import progress
from mmreswvl.engine import verdict
from mmreswvl.engine.configs import with_options
from mmreswvl.engine.machine import on_first_rank
from mmreswvl.engine.run_directory import RunDirectory
from mmreswvl.engine.runners import TwoStageRunner
from mmreswvl.engine.stage import StageResult
from mmreswvl.errors import DivergedError, InputError
from mmreswvl.log import logger
from mmreswvl.models.model_file import ModelFile
from mmreswvl.reports import write_json, write_table

_RATE = "optim_wrapper.optimizer.lr"
_PHASE_METRICS = ("precision", "recall", "jaccard")
_HEADER = ["Config", "Accuracy", "Precision", "Recall", "Jaccard", "F1"]
_HEADER += ["Stage 1 rate", "Stage 2 rate", "Test videos", "Seeds", "Accuracy SD over seeds"]
_CAPTION = (
    "Test split, in percent, as means over seeds. Strict protocol, absent phases "
    "skipped; ± is over videos for accuracy and over phases for the others."
)


@dataclass
class Search:
    """One stage's validation score at each rate, None where it diverged, and the rate that won."""

    scores: dict[float, float | None] = field(default_factory=dict)
    rate: float | None = None

    def run(
        self, rates: Sequence[float], train: Callable[[float], Any]
    ) -> tuple[float, StageResult]:
        results: dict[float, StageResult] = {}
        for number, rate in enumerate(rates, 1):
            try:
                with progress.heading(f"rate {rate:g} ({number} of {len(rates)})"):
                    results[rate] = train(rate)
                self.scores[rate] = results[rate].score
            except DivergedError as error:
                logger.warning("The rate %g diverged, and is passed over.", rate)
                logger.debug("%s", error)
                self.scores[rate] = None
        if not results:
            raise DivergedError(f"every rate diverged ({', '.join(f'{r:g}' for r in rates)})")
        self.rate = max(results, key=lambda rate: results[rate].score or 0)
        return self.rate, results[self.rate]


@dataclass
class Trial:
    """One config with one seed."""

    seed: int
    stage1: Search = field(default_factory=Search)
    stage2: Search = field(default_factory=Search)
    work_dir: str | None = None


def sweep(
    configs: Mapping[str, Config],
    work_dir: Path,
    seeds: Sequence[int],
    stage1_rates: Sequence[float],
    stage2_rates: Sequence[float],
) -> None:
    """Search with the first seed, repeat the winning rates with the others, and write the table.

    Each trial resumes from its own folder, so the same call goes on after an interruption.
    """
    for name, cfg in configs.items():
        if cfg.get("runner_type") != "TwoStageRunner" or cfg.get("val_cfg") is None:
            raise InputError(f"{name}: a sweep needs a two-stage config with validation")
        if cfg.get("folds") or not cfg.get("splits", {}).get("test"):
            raise InputError(f"{name}: a sweep needs validation and test splits, and no folds")
        TwoStageRunner(cfg).data.check("train", "val")

    trials: dict[str, list[Trial]] = {}
    problems = []
    with RunDirectory(work_dir).locked():
        for name, cfg in configs.items():
            trials[name] = []
            rates = (stage1_rates, stage2_rates)
            for seed in seeds:
                trials[name].append(trial := Trial(seed))
                place = f"{sum(map(len, trials.values()))} of {len(configs) * len(seeds)}"
                try:
                    with progress.heading(f"{name}, seed {seed} ({place})"):
                        _run_trial(trial, cfg, work_dir / name / f"seed{seed}", *rates)
                except DivergedError as error:
                    problems.append(f"{name}, seed {seed}: {error}")
                    continue
                rates = ([trial.stage1.rate or 0], [trial.stage2.rate or 0])
            rows = on_first_rank(lambda: _write_results(work_dir, trials))
    verdict.print_table(_HEADER, rows, _HEADER[: _HEADER.index("F1") + 1])
    verdict.conclude([_CAPTION], {"Table": work_dir / "table.md"}, [])
    if problems:
        raise InputError(*problems)


def _run_trial(
    trial: Trial,
    base: Config,
    folder: Path,
    stage1_rates: Sequence[float],
    stage2_rates: Sequence[float],
) -> None:
    settings: dict[str, Any] = {
        "randomness": {**(base.get("randomness") or {}), "seed": trial.seed}
    }

    def runner_in(work_dir: Path, rate: Mapping[str, float]) -> TwoStageRunner:
        return TwoStageRunner(with_options(base, {**settings, **rate, "work_dir": str(work_dir)}))

    def at_stage1_rate(rate: float) -> StageResult | None:
        runner = runner_in(folder / f"stage1_lr{rate:g}", {f"stage1.{_RATE}": rate})
        with runner.working_on("train", "val"):
            return runner.fitter.train_stage1(runner.run.path / "stage1", runner.training_videos())

    def at_stage2_rate(rate: float) -> StageResult:
        runner = runner_in(folder / f"stage2_lr{rate:g}", {_RATE: rate})
        with runner.working_on("train", "val"):
            fit = runner.fitter.train_stage2(runner.run.path, runner.training_videos(), encoder)
            runner.publish(fit)
        return fit.result

    encoder: StageResult | None = None
    if given := (base.get("stage1") or {}).get("checkpoint"):
        encoder = StageResult(Path(given))
    elif base.get("stage1") and base.get("features_dir") is None:
        rate, encoder = trial.stage1.run(stage1_rates, at_stage1_rate)
        folder /= f"stage1_lr{rate:g}"
        settings[f"stage1.{_RATE}"] = rate
    rate, _ = trial.stage2.run(stage2_rates, at_stage2_rate)
    winner = runner_in(folder / f"stage2_lr{rate:g}", {_RATE: rate})
    with winner.working_on("test"):
        winner.score_own_model(ModelFile.load(winner.run.model))
    trial.work_dir = str(winner.run.path)


def _write_results(work_dir: Path, trials: Mapping[str, list[Trial]]) -> list[list[str]]:
    record = {name: [asdict(trial) for trial in runs] for name, runs in trials.items()}
    write_json(work_dir / "sweep.json", record)
    rows = [[name, *_cells(runs, len(_HEADER) - 1)] for name, runs in trials.items()]
    write_table(work_dir / "table", _HEADER, rows, _CAPTION)
    return rows


def _cells(trials: list[Trial], count: int) -> list[str]:
    finished = [trial for trial in trials if trial.work_dir]
    if not finished:
        return ["diverged"] * count
    runs = [json.loads(Path(str(t.work_dir), "scores.json").read_bytes()) for t in finished]
    blocks = [run["absent_phases_skipped"] for run in runs]

    def averaged(entries: list[dict[str, Any]], *keys: str) -> str:
        columns = ([entry[key] for entry in entries] for key in keys)
        return (
            " ± ".join(f"{mean(column):.2f}" for column in columns if None not in column) or "n/a"
        )

    accuracies = [run["accuracy"] for run in runs]
    rates = (finished[0].stage1.rate, finished[0].stage2.rate)
    return [
        averaged(accuracies, "mean", "std_over_videos"),
        *(
            averaged([b[name] for b in blocks], "mean", "std_over_phases")
            for name in _PHASE_METRICS
        ),
        averaged(blocks, "f1"),
        *("n/a" if rate is None else f"{rate:g}" for rate in rates),
        str(len(runs[0]["videos"])),
        str(len(runs)),
        f"{stdev(run['mean'] for run in accuracies):.2f}" if len(runs) > 1 else "n/a",
    ]
