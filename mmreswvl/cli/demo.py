"""`mmreswvl demo`."""

import argparse
from pathlib import Path

from mmreswvl.cli.config_options import add_config_options, build_runner, configure
from mmreswvl.datasets.synthetic import write_operation

SPLITS = {"train": [1, 2, 3, 4], "val": [5], "test": [6, 7]}
NOTICE = "The demo's videos are synthetic: its scores say nothing about real operations."


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_config_options(parser)
    parser.set_defaults(work_dir="work_dirs/demo")


def run(args: argparse.Namespace) -> None:
    print(NOTICE)
    data_root = Path(args.work_dir, "synthetic_cholec80")
    args.cfg_options = {
        "data_root": str(data_root),
        "cache_dir": str(Path(args.work_dir, "cache")),
        "splits": SPLITS,
        "stage1.train_cfg.max_epochs": 3,
        "randomness.seed": 0,
        "overwrite": data_root.exists(),  # An earlier demo's model, but nobody else's.
        **args.cfg_options,
    }
    runner = build_runner(configure("reswvl_o_cholec80", args))
    if runner.model_path.exists() and not data_root.exists():
        runner.refuse_to_overwrite(runner.model_path)
    for numbers in SPLITS.values():
        for number in numbers:
            write_operation(data_root, number)
    runner.train()
    print(f"{NOTICE} Guessing would score 14 %.")
