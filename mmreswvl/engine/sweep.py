"""The paper's protocol: pick each stage's rate on validation, only then score the test split."""

import copy
import json
from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path
from statistics import mean, stdev
from typing import Any

from mmengine import Config
from mmengine.dist import is_main_process

from mmreswvl.engine.experiment import StageResult
from mmreswvl.engine.two_stage import TwoStageRunner
from mmreswvl.errors import DivergedError, InputError
from mmreswvl.log import logger
from mmreswvl.reports import write_json, write_table

_PHASE_METRICS = ("precision", "recall", "jaccard")


@dataclass
class Search:
    """One stage's validation score at each rate, None where it diverged, and the rate that won."""

    scores: dict[float, float | None] = field(default_factory=dict)
    rate: float | None = None

    def run(self, rates: Sequence[float], train: Callable[[float], Any]) -> tuple[float, Any]:
        results: dict[float, StageResult] = {}
        for rate in rates:
            try:
                results[rate] = train(rate)
                self.scores[rate] = results[rate].score
            except DivergedError as error:
                logger.warning("The rate %g diverged: %s", rate, error)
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
        TwoStageRunner(cfg).check_data()

    trials: dict[str, list[Trial]] = {}
    problems = []
    for name, cfg in configs.items():
        trials[name] = []
        rates = (stage1_rates, stage2_rates)
        for seed in seeds:
            trials[name].append(trial := Trial(seed))
            try:
                _run_trial(trial, cfg, work_dir / name / f"seed{seed}", *rates)
            except DivergedError as error:
                problems.append(f"{name}, seed {seed}: {error}")
                continue
            rates = ([trial.stage1.rate or 0], [trial.stage2.rate or 0])
        if is_main_process():
            _write_results(work_dir, trials)
    if problems:
        raise InputError(*problems)


def _run_trial(
    trial: Trial,
    base: Config,
    folder: Path,
    stage1_rates: Sequence[float],
    stage2_rates: Sequence[float],
) -> None:
    def runner(name: str, rate_key: str, rate: float) -> TwoStageRunner:
        cfg = copy.deepcopy(base)
        settings = {"work_dir": str(folder / name), "resume": True, "randomness.seed": trial.seed}
        cfg.merge_from_dict({**settings, rate_key: rate})
        return TwoStageRunner(cfg)

    def stage1(rate: float) -> TwoStageRunner:
        return runner(f"stage1_lr{rate:g}", "stage1.optim_wrapper.optimizer.lr", rate)

    def stage2(rate: float) -> TwoStageRunner:
        return runner(f"{after}stage2_lr{rate:g}", "optim_wrapper.optimizer.lr", rate)

    after = ""
    if base.get("stage1") and not base.stage1.get("checkpoint"):
        rate, encoder = trial.stage1.run(stage1_rates, lambda rate: stage1(rate).train_stage1())
        after = f"stage1_lr{rate:g}/"
    else:
        encoder = stage2(stage2_rates[0]).train_stage1()
    rate, _ = trial.stage2.run(stage2_rates, lambda rate: stage2(rate).train_stage2(encoder))
    winner = stage2(rate)
    winner.test(winner.model_path)
    trial.work_dir = str(winner.work_dir)


def _write_results(work_dir: Path, trials: Mapping[str, list[Trial]]) -> None:
    record = {name: [asdict(trial) for trial in own] for name, own in trials.items()}
    write_json(work_dir / "sweep.json", record)
    header = ["Config", "Accuracy", "Precision", "Recall", "Jaccard", "F1"]
    header += ["Stage 1 rate", "Stage 2 rate", "Test videos", "Seeds", "Accuracy SD over seeds"]
    rows = [[name, *_cells(own, len(header) - 1)] for name, own in trials.items()]
    caption = (
        "Test split, in percent, as means over seeds. Strict protocol at 1 fps, absent phases "
        "skipped; ± is over videos for accuracy and over phases for the others."
    )
    write_table(work_dir / "table", header, rows, caption)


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
        f"{stdev(each['mean'] for each in accuracies):.2f}" if len(runs) > 1 else "n/a",
    ]
