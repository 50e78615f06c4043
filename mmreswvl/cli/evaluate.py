"""`mmreswvl evaluate`."""

import argparse
from collections.abc import Sequence
from pathlib import Path

from mmreswvl.cli.table_options import add_table_options, sample_rate, table_options
from mmreswvl.errors import InputError

DATASETS = ("cholec80", "autolaparo", "m2cai16")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("labels", type=Path, metavar="LABELS", help="a folder of files, a table or a dataset root")
    add("predictions", type=Path, nargs="+", metavar="PREDICTIONS", help="the same, one a method")
    add("--out", type=Path, help="write scores.json, report.html, tables and pictures here")
    add("--names", nargs="+", metavar="NAME", help="the methods' names (default: their folders')")
    kind = parser.add_mutually_exclusive_group(required=True)
    kind.add_argument("--dataset", type=str.lower, choices=DATASETS)
    kind.add_argument("--phases", nargs="+", metavar="PHASE", help="of other data, in order")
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
    add_table_options(parser)


def run(args: argparse.Namespace) -> None:
    # Imported here, so that --help is quick.
    from mmreswvl.annotations import BENCHMARKS
    from mmreswvl.evaluation import combine, score
    from mmreswvl.evaluation.matching import rate_of_runs, read_matched
    from mmreswvl.reports import summary_table, write_json, write_report

    benchmark = BENCHMARKS.get(args.dataset)
    phases = benchmark.phases if benchmark else _phases(args.phases)
    names = args.names or _default_names(args.predictions)
    if len(set(names)) != len(names) or len(names) != len(args.predictions):
        raise InputError("each of PREDICTIONS needs a name of its own; give them with --names")
    paths = dict(zip(names, args.predictions, strict=True))
    if args.split and not benchmark:
        raise InputError("--split needs --dataset; name other data's videos with --videos")
    videos = benchmark.splits[args.split] if benchmark and args.split else args.videos
    rate = args.sample_rate or rate_of_runs(args.predictions)
    options = table_options(args)
    matched = read_matched(args.labels, paths, phases, benchmark, options, videos, rate)
    scores = {
        method: score(matched.labels, predictions, phases, args.dataset, rate)
        | {"notes": matched.notes}
        for method, predictions in matched.methods.items()
    }
    summary = summary_table(scores)
    if args.out:
        write_json(args.out / "scores.json", combine(scores))
        page = write_report(args.out, matched.labels, matched.methods, scores, phases)
        summary += f"\n\nReport: {page}"
    print(summary)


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
