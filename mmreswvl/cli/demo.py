"""`mmreswvl demo`."""

import argparse
from pathlib import Path

from mmreswvl import chatter, progress
from mmreswvl.cli.config_options import add_config_options, build_runner, configure

OPERATIONS = 7
OPTIONS = {"reswvl_o": ["stage1.train_cfg.max_epochs=3"], "dinov2": []}
NOTICE = "The demo's videos are synthetic: its scores say nothing about real operations."


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_config_options(parser)
    parser.add_argument(
        "--recipe", choices=list(OPTIONS), default="reswvl_o", help="default: the paper's"
    )
    parser.set_defaults(work_dir="work_dirs/demo")


@chatter.diverted()
def run(args: argparse.Namespace) -> None:
    print(NOTICE)
    data_root = Path(args.work_dir, "synthetic_cholec80")
    folders = {"data_root": str(data_root), "cache_dir": str(Path(args.work_dir, "cache"))}
    options = ["splits.train=1-4", "splits.val=5", "splits.test=6-7", "randomness.seed=0"]
    options += [f"overwrite={data_root.exists()}"]  # An earlier demo's model, but nobody else's.
    args.cfg_options = [*options, *OPTIONS[args.recipe], *args.cfg_options]
    runner = build_runner(configure(f"{args.recipe}_cholec80", args, **folders))
    from mmreswvl.datasets.synthetic import write_operation

    runner.run.refuse_a_foreign_model()
    with progress.task("Generating videos", OPERATIONS, "videos") as advance:
        for number in range(1, OPERATIONS + 1):
            write_operation(data_root, number)
            advance(1)
    runner.train()
    print(f"\n{NOTICE}")
