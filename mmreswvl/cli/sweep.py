"""`mmreswvl sweep`."""

import argparse
from pathlib import Path

from mmreswvl import chatter
from mmreswvl.cli.config_options import add_trial_options, configure_trials

RATES = [5e-6, 1e-5, 5e-5, 1e-4, 5e-4]


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_trial_options(parser, "work_dirs/sweep")
    for stage in (1, 2):
        parser.add_argument(
            f"--stage{stage}-rates",
            nargs="+",
            type=float,
            default=RATES,
            metavar="RATE",
            help=f"stage {stage}'s learning rates to try (default: %(default)s)",
        )
    parser.add_argument(
        "--seeds", nargs="+", type=int, default=[0], help="the first searches, the others repeat"
    )


@chatter.diverted()
def run(args: argparse.Namespace) -> None:
    configs = configure_trials(args)
    from mmreswvl.engine.sweep import sweep

    seeds = list(dict.fromkeys(args.seeds))
    sweep(configs, Path(args.work_dir), seeds, args.stage1_rates, args.stage2_rates)
