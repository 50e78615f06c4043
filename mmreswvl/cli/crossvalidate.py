"""`mmreswvl crossvalidate`."""

import argparse
from pathlib import Path

from mmreswvl.cli.config_options import add_trial_options, configure_trials


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_trial_options(parser, "work_dirs/crossvalidate")
    parser.add_argument(
        "--folds", type=int, default=5, metavar="K", help="at most one a patient (default: 5)"
    )
    parser.add_argument("--seeds", nargs="+", type=int, default=[0], help="each repeats all folds")


def run(args: argparse.Namespace) -> None:
    from mmreswvl.engine.crossvalidation import crossvalidate

    work_dir = Path(args.work_dir)
    crossvalidate(configure_trials(args), work_dir, args.folds, list(dict.fromkeys(args.seeds)))
    print(f"\n{(work_dir / 'table.md').read_text('utf-8')}\nTable: {work_dir}/table.{{md,csv,tex}}")
    print(f"Report: {work_dir / 'report.html'}")
