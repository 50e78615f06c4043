"""`mmreswvl crossvalidate`: several configs and seeds on the same folds, in one paired table."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from statistics import mean, stdev
from typing import Any

import numpy as np
from mmengine import Config

from mmreswvl.engine.configs import with_options
from mmreswvl.engine.folds import divide, fit_folds, judge_folds
from mmreswvl.engine.keys import SPLITS
from mmreswvl.engine.machine import on_first_rank
from mmreswvl.engine.outputs import OFFLINE, Results
from mmreswvl.engine.records import SCORES, replacing_outputs
from mmreswvl.engine.run_directory import RunDirectory
from mmreswvl.engine.runners import TwoStageRunner
from mmreswvl.errors import InputError
from mmreswvl.evaluation import combine, compare
from mmreswvl.evaluation.comparison import METRICS
from mmreswvl.reports import write_json, write_report, write_table

Trials = dict[str, dict[int, Results]]
"""By config and seed."""


def crossvalidate(
    configs: Mapping[str, Config], work_dir: Path, folds: int, seeds: Sequence[int]
) -> None:
    """Score every case of the configs' splits once a seed. The same call goes on where it was."""
    runners = {}
    for name, cfg in configs.items():
        if cfg.get("runner_type") != "TwoStageRunner":
            raise InputError(f"{name}: cross-validation needs a two-stage config")
        if (cfg.get("stage1") or {}).get("checkpoint"):
            raise InputError(f"{name}: stage1.checkpoint may have seen the cases that are held out")
        for seed in seeds:
            settings = {"work_dir": str(work_dir / name / f"seed{seed}"), "folds": folds}
            settings["randomness"] = {**(cfg.get("randomness") or {}), "seed": seed}
            runners[name, seed] = TwoStageRunner(with_options(cfg, settings))
    _require_the_same_cases({name: runners[name, seeds[0]] for name in configs})

    trials: Trials = {name: {} for name in configs}
    with RunDirectory(work_dir).locked():
        for (name, seed), runner in runners.items():
            trials[name][seed] = _run(runner, folds)
        on_first_rank(lambda: _write_comparison(work_dir, trials))


def _used_splits(runner: TwoStageRunner) -> list[str]:
    return [split for split in SPLITS if runner.data.splits.get(split)]


def _require_the_same_cases(runners: Mapping[str, TwoStageRunner]) -> None:
    cases = {}
    for name, runner in runners.items():
        runner.data.purge_caches()
        cases[name] = runner.data.check(*_used_splits(runner)), runner.plan.phases
    first, *others = cases
    for name in others:
        if cases[name] != cases[first]:
            raise InputError(f"{name} and {first} have other cases or phases, so do not compare")


def _run(runner: TwoStageRunner, count: int) -> Results:
    splits = _used_splits(runner)
    with runner.working_on(*splits):
        pooled = [video for listed in runner.data.videos(*splits).values() for video in listed]
        division = divide(runner.data, pooled, count)
        videos = runner.fitter.with_tokens({"train": pooled})["train"]
        folds = fit_folds(runner.fitter, runner.run.path, videos, division)
        results = judge_folds(runner.data, folds)
        facts = {"checkpoint": None, "folds": [[g.name for g in fold.guesses] for fold in folds]}
        note = f"From {len(folds)}-fold cross-validation."
        on_first_rank(lambda: runner.report(runner.run.path, results, facts, note))
    return results


def _write_comparison(work_dir: Path, trials: Trials) -> None:
    runs = {
        name if len(seeds) == 1 else f"{name}, seed {seed}": results
        for name, seeds in trials.items()
        for seed, results in seeds.items()
    }
    scores = {title: results.scores("stage2") for title, results in runs.items()}
    first = next(iter(runs.values()))
    # Ribbons need one time axis.
    shown = {
        t: r.predictions("stage2") for t, r in runs.items() if r.sample_rate == first.sample_rate
    }
    header = ["Config", "Accuracy", "Jaccard", "Confidence", "Accuracy with prior"]
    header += ["Accuracy offline", "Gain", "95 % interval", "p", "Cases", "Seeds", "SD over seeds"]
    caption = (
        "Every case scored once by a model that has not seen it; percent, as means over seeds; "
        "± is over cases. Strict protocol, absent phases skipped, online but for the offline "
        "column, which has seen the future. The gain is in accuracy over the first row, by case."
    )
    with replacing_outputs(work_dir) as fresh:
        write_json(fresh / SCORES, combine(scores))
        write_report(fresh, first.labels, shown, scores, first.phases)
        write_table(fresh / "table", header, _rows(trials), caption)


def _rows(trials: Trials) -> list[list[str]]:
    online = {name: [r.scores("stage2") for r in seeds.values()] for name, seeds in trials.items()}
    by_case = {name: _mean_over_seeds(runs) for name, runs in online.items()}
    gains = {
        pair["method"]: pair
        for pair in compare(by_case)
        if pair["metric"] == "accuracy" and pair["baseline"] == next(iter(trials))
    }
    rows = []
    for name, runs in online.items():
        cases = [case["accuracy"] for case in by_case[name]["per_video"].values()]
        accuracies = [run["accuracy"]["mean"] for run in runs]
        figures = [
            mean(run["absent_phases_skipped"]["jaccard"]["mean"] for run in runs),
            mean(run["mean_confidence"] for run in runs),
            *(
                mean(
                    results.scores(method)["accuracy"]["mean"] for results in trials[name].values()
                )
                for method in ("online_prior", OFFLINE)
            ),
        ]
        paired = ["", "", ""]
        if gain := gains.get(name):
            interval = "{:+.1f} to {:+.1f}".format(*gain["interval_95"])
            paired = [f"{gain['difference']:+.1f}", interval, f"{gain['wilcoxon_p']:.2g}"]
        spread = f"{stdev(accuracies):.1f}" if len(runs) > 1 else "n/a"
        accuracy = f"{mean(cases):.1f} ± {stdev(cases):.1f}"
        cells = [accuracy, *(f"{figure:.1f}" for figure in figures), *paired]
        rows.append([name, *cells, str(len(cases)), str(len(runs)), spread])
    return rows


def _mean_over_seeds(runs: Sequence[Mapping[str, Any]]) -> dict[str, Any]:
    """Each case's scores, in the form that `compare` takes."""
    return {
        "per_video": {
            case: {m: float(np.mean([run["per_video"][case][m] for run in runs])) for m in METRICS}
            for case in runs[0]["per_video"]
        }
    }
