"""`mmreswvl crossvalidate`."""

import argparse
from pathlib import Path

from mmreswvl import chatter
from mmreswvl.cli.config_options import add_trial_options, configure_trials


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_trial_options(parser, "work_dirs/crossvalidate")
    parser.add_argument(
        "--folds", type=int, default=5, metavar="K", help="at most one a patient (default: 5)"
    )
    parser.add_argument("--seeds", nargs="+", type=int, default=[0], help="each repeats all folds")


@chatter.diverted()
def run(args: argparse.Namespace) -> None:
    configs = configure_trials(args)
    from mmreswvl.engine.crossvalidation import crossvalidate

    commands = {
        name: _train_command(args, file, cfg.get("data_root"))
        for file, (name, cfg) in zip(args.configs, configs.items(), strict=True)
    }
    seeds = list(dict.fromkeys(args.seeds))
    crossvalidate(configs, Path(args.work_dir), args.folds, seeds, commands)


def _train_command(args: argparse.Namespace, config: str, data_root: str | None) -> list[str]:
    """What trains the model that this config's folds stand for."""
    command = ["train", config]
    if args.amp:
        command.append("--amp")
    # Only here does `{dataset}` stand for something.
    options = [f"data_root={data_root}" if "{dataset}" in o else o for o in args.cfg_options]
    return [*command, "--cfg-options", *options] if options else command
