"""`mmreswvl evaluate`."""

import argparse
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from mmreswvl.cli.table_options import add_table_options, frame_rate, sample_rate, table_options
from mmreswvl.errors import InputError

if TYPE_CHECKING:
    from mmreswvl.evaluation.matching import Matched

DATASETS = ("cholec80", "autolaparo", "m2cai16")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("labels", type=Path, metavar="LABELS", help="a folder of files, a table or a dataset root")
    add("predictions", type=Path, nargs="+", metavar="PREDICTIONS", help="the same, one a method")
    add("--out", type=Path, help="write scores.json, report.html, tables and pictures here")
    add("--names", nargs="+", metavar="NAME", help="the methods' names (default: their folders')")
    kind = parser.add_mutually_exclusive_group()
    kind.add_argument(
        "--dataset", type=str.lower, choices=DATASETS, help="use its phases and relaxed rules"
    )
    kind.add_argument(
        "--phases", nargs="+", metavar="PHASE", help="default: a run's, or the labels'"
    )
    chosen = parser.add_mutually_exclusive_group()
    chosen.add_argument("--split", choices=["train", "val", "test"], help="score only this split")
    chosen.add_argument(
        "--videos",
        nargs="+",
        metavar="VIDEO",
        help="score only these: names, numbers, or ranges such as 49-80",
    )
    add(
        "--sample-rate",
        type=sample_rate,
        metavar="N",
        help="score this many frames a second (default: as a run was scored, else 1)",
    )
    add("--label-fps", type=frame_rate, metavar="FPS", help="for LABELS, if --fps is not theirs")
    raters = parser.add_argument_group("comparing two people")
    add = raters.add_argument
    add("--raters", action="store_true", help="allow gaps on both sides, also in per-frame files")
    add("--other-track", metavar="NAME", help="--track for PREDICTIONS, if it differs")
    add("--other-rater", metavar="NAME", help="--rater for PREDICTIONS, if it differs")
    add_table_options(parser)


def run(args: argparse.Namespace) -> None:
    # Imported here and below, so that --help is quick.
    from mmreswvl.evaluation import combine, score
    from mmreswvl.evaluation.agreement import agreement
    from mmreswvl.reports import summary_table, write_json, write_report
    from mmreswvl.reports.formats import write_differences

    matched = _read(args)
    labels, phases, rate = matched.scored_labels(), matched.phases, matched.sample_rate
    scores = {}
    for method, predictions in matched.methods.items():
        scores[method] = score(labels, predictions, phases, args.dataset, rate)
        scores[method]["notes"] = matched.notes
        if matched.are_raters:
            scores[method]["agreement"] = agreement(matched.labels, predictions, phases, rate)
        scores[method] |= matched.origins[method].facts()
    if all(origin.offline for origin in matched.origins.values()):
        for result in scores.values():
            result["protocol"] += "; offline, from the whole recording"

    titles = {method: origin.title(method) for method, origin in matched.origins.items()}
    if len(set(titles.values())) < len(titles):
        raise InputError(
            "two of PREDICTIONS would be shown under one name; give others with --names"
        )
    titled = {titles[method]: result for method, result in scores.items()}
    summary = summary_table(titled)
    if args.out:
        write_json(args.out / "scores.json", combine(scores))
        differences = {titles[method]: rows for method, rows in matched.differences().items()}
        write_differences(args.out / "differences.csv", differences)
        shown = {titles[method]: videos for method, videos in matched.methods.items()}
        page = write_report(args.out, matched.labels, shown, titled, phases)
        summary += f"\n\nReport: {page}"
    print(summary)


def _read(args: argparse.Namespace) -> "Matched":
    from mmreswvl.annotations import BENCHMARKS
    from mmreswvl.evaluation.matching import read_matched
    from mmreswvl.evaluation.runs import find_run, shared_rate

    names = args.names or _default_names(args.predictions)
    if len(set(names)) != len(names) or len(names) != len(args.predictions):
        raise InputError("each of PREDICTIONS needs a name of its own; give them with --names")
    benchmark = BENCHMARKS.get(args.dataset)
    if args.split and not benchmark:
        raise InputError("--split needs --dataset; name other data's videos with --videos")
    runs = list(filter(None, map(find_run, args.predictions)))
    phases: Sequence[str] | None = benchmark.phases if benchmark else None
    if args.phases:
        phases = _phases(args.phases)
    elif not benchmark and runs and all(run.phases == runs[0].phases for run in runs):
        phases = runs[0].phases or None

    options = table_options(args)
    label_options = replace(options, fps=args.label_fps or options.fps)
    if runs and not benchmark:
        label_options = label_options.over(runs[0].label_options(args.labels))
    track, rater = args.other_track or options.track, args.other_rater or options.rater
    return read_matched(
        args.labels,
        dict(zip(names, args.predictions, strict=True)),
        phases,
        benchmark,
        replace(options, track=track, rater=rater),
        benchmark.splits[args.split] if benchmark and args.split else args.videos,
        args.sample_rate or shared_rate(runs),
        label_options=label_options,
        are_raters=args.raters,
        as_predicted=not benchmark and len(runs) == len(names),
    )


def _phases(given: list[str]) -> list[str]:
    """Several arguments, or one with commas."""
    phases = [phase.strip() for phase in (given[0].split(",") if len(given) == 1 else given)]
    if not all(phases):
        raise InputError("--phases holds an empty name")
    return phases


def _default_names(paths: Sequence[Path]) -> list[str]:
    """The shortest ends of the paths that tell them apart."""
    parts = [path.absolute().parts for path in paths]
    for depth in range(1, max(map(len, parts)) + 1):
        names = ["/".join(each[-depth:]) for each in parts]
        if len(set(names)) == len(set(parts)):
            break
    return [
        name if names.index(name) == index else f"{name} ({index + 1})"
        for index, name in enumerate(names)
    ]
