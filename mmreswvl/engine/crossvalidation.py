"""`mmreswvl crossvalidate`: several configs and seeds on the same folds, in one paired table."""

from collections.abc import Mapping, Sequence, Sized
from pathlib import Path
from statistics import mean, stdev
from typing import Any

import numpy as np
from mmengine import Config

from mmreswvl import progress
from mmreswvl.engine import verdict
from mmreswvl.engine.configs import with_options
from mmreswvl.engine.folds import divide, fit_folds, judge_folds
from mmreswvl.engine.keys import SPLITS
from mmreswvl.engine.machine import on_first_rank
from mmreswvl.engine.outputs import METHODS, OFFLINE, Results
from mmreswvl.engine.records import SCORES, replacing_outputs
from mmreswvl.engine.run_directory import RunDirectory
from mmreswvl.engine.runners import TwoStageRunner
from mmreswvl.engine.verdict import ELAPSED_TIME, Record
from mmreswvl.engine.watching import Fits
from mmreswvl.errors import InputError
from mmreswvl.evaluation import combine, compare
from mmreswvl.evaluation.comparison import METRICS
from mmreswvl.reports import write_json, write_report, write_table

Trials = dict[str, dict[int, Results]]
"""By config and seed."""
HEADER = ["Config", "Accuracy", "Jaccard", "Confidence", "Accuracy with prior"]
HEADER += ["Accuracy offline", "Gain", "95 % interval", "p", "Cases", "Seeds", "SD over seeds"]


def crossvalidate(
    configs: Mapping[str, Config],
    work_dir: Path,
    folds: int,
    seeds: Sequence[int],
    next_commands: Mapping[str, Sequence[str]],
) -> None:
    """Score every case of the configs' splits once a seed. The same call goes on where it was.

    Of `next_commands`, the best config's is shown at the end.
    """
    runners = {}
    for name, cfg in configs.items():
        if cfg.get("runner_type") != "TwoStageRunner":
            raise InputError(f"{name}: cross-validation needs a two-stage config")
        if (cfg.get("stage1") or {}).get("checkpoint"):
            raise InputError(f"{name}: stage1.checkpoint may have seen the cases that are held out")
        for seed in seeds:
            settings = {"work_dir": str(work_dir / _folder(name, seed)), "folds": folds}
            settings["randomness"] = {**(cfg.get("randomness") or {}), "seed": seed}
            runners[name, seed] = TwoStageRunner(with_options(cfg, settings))
    firsts = {name: runners[name, seeds[0]] for name in configs}
    _require_the_same_cases(firsts)
    counts = [min(folds, _count_patients(runner)) * len(seeds) for runner in firsts.values()]

    trials: Trials = {name: {} for name in configs}
    records: dict[str, list[Record]] = {name: [] for name in configs}
    with RunDirectory(work_dir).locked():
        for place, name in enumerate(configs):
            before, after = sum(counts[:place]), sum(counts[place + 1 :])
            fits = Fits(firsts[name].plan, [1] * counts[place], before, after)
            for seed in seeds:
                with progress.heading(_title(name, seed, seeds)):
                    trials[name][seed], record = _run(runners[name, seed], folds, fits)
                records[name].append(record)
        rows = on_first_rank(lambda: _write_comparison(work_dir, trials, records))

    best = max(records, key=lambda name: mean(run["accuracy"]["mean"] for run in records[name]))
    runs, who = records[best], "The model"
    if len(configs) > 1:
        verdict.print_table(
            HEADER, rows, ["Config", "Accuracy", "Jaccard", "Gain", "95 % interval"]
        )
        who = f"The best, {best},"
    which = f"that it had not seen ({len(runs[0]['folds'])}-fold cross-validation)"
    sentences = verdict.judge(runs, firsts[best].data.source.patient_of, which, who)
    places = {"Report": work_dir / "report.html", "Table": work_dir / "table.md"}
    verdict.conclude([*sentences, *runs[0]["notes"][1:]], places, next_commands[best])


def _folder(name: str, seed: int) -> str:
    return f"{name}/seed{seed}"


def _title(name: str, seed: int, seeds: Sized) -> str:
    return name if len(seeds) == 1 else f"{name}, seed {seed}"


def _count_patients(runner: TwoStageRunner) -> int:
    return len(set(map(runner.data.source.patient_of, runner.data.check(*_used_splits(runner)))))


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


def _run(runner: TwoStageRunner, count: int, fits: Fits) -> tuple[Results, Record]:
    splits = _used_splits(runner)
    with runner.working_on(*splits):
        pooled = [video for listed in runner.data.videos(*splits).values() for video in listed]
        division = divide(runner.data, pooled, count)
        videos = runner.with_tokens({"train": pooled})["train"]
        folds = fit_folds(runner.fitter, runner.run.path, videos, division, fits)
        results = judge_folds(runner.data, folds)
        facts = runner.facts_of(folds, {"train": [video.name for video in pooled]})
        note = f"From {len(folds)}-fold cross-validation."
        record = on_first_rank(lambda: runner.report(runner.run.path, results, facts, note))
    return results, record


def _write_comparison(
    work_dir: Path, trials: Trials, records: Mapping[str, list[Record]]
) -> list[list[str]]:
    runs = {
        _title(name, seed, seeds): results
        for name, seeds in trials.items()
        for seed, results in seeds.items()
    }
    scores = {title: results.scores("stage2") for title, results in runs.items()}
    first = next(iter(runs.values()))
    # Ribbons need one time axis.
    shown = {
        t: r.predictions("stage2") for t, r in runs.items() if r.sample_rate == first.sample_rate
    }
    guessing, guessed = METHODS[ELAPSED_TIME][0], first.scores(ELAPSED_TIME)
    shown[guessing] = first.predictions(ELAPSED_TIME)
    training = None  # Of several runs, each has it in its own report.
    if len(runs) == 1:
        ((name, (seed,)),) = trials.items()
        training = _seen_from_above(records[name][0]["training"], _folder(name, seed))
    caption = (
        "Every case scored once by a model that has not seen it; percent, as means over seeds; "
        "± is over cases. Strict protocol, absent phases skipped, online but for the offline "
        "column, which has seen the future. The gain is in accuracy over the first row, by case."
    )
    rows = _rows(trials)
    with replacing_outputs(work_dir) as fresh:
        write_json(fresh / SCORES, {**combine(scores), ELAPSED_TIME: guessed, "training": training})
        scores[guessing] = guessed
        write_report(fresh, first.labels, shown, scores, first.phases, training)
        write_table(fresh / "table", HEADER, rows, caption)
    return rows


def _seen_from_above(training: Record, folder: str) -> Record:
    stages = [{**stage, "folder": f"{folder}/{stage['folder']}"} for stage in training["stages"]]
    return {**training, "stages": stages}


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
