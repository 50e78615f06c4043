"""`mmreswvl sweep`."""

import argparse
from pathlib import Path

from mmreswvl.cli.config_options import CONFIG_HELP, add_config_options, configure
from mmreswvl.engine.config import switch_on_amp
from mmreswvl.engine.sweep import sweep
from mmreswvl.errors import InputError

RATES = [5e-6, 1e-5, 5e-5, 1e-4, 5e-4]


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("configs", nargs="+", metavar="CONFIG", help=CONFIG_HELP)
    add_config_options(parser)
    parser.set_defaults(work_dir="work_dirs/sweep")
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
    parser.add_argument("--amp", action="store_true", help="train in mixed precision")
    parser.epilog = "{dataset} in data_root stands for cholec80, autolaparo or m2cai16."


def run(args: argparse.Namespace) -> None:
    configs = {Path(name).stem: configure(name, args) for name in args.configs}
    if len(configs) < len(args.configs):
        raise InputError("two configs have the same file name, and would share a folder")
    for cfg in configs.values():
        if args.amp:
            switch_on_amp(cfg)
        if "{dataset}" in str(cfg.get("data_root")):
            benchmark = cfg.dataset.type.removesuffix("Dataset").lower()
            cfg.data_root = cfg.data_root.replace("{dataset}", benchmark)
    work_dir = Path(args.work_dir)
    sweep(configs, work_dir, list(dict.fromkeys(args.seeds)), args.stage1_rates, args.stage2_rates)
    print(f"\n{(work_dir / 'table.md').read_text('utf-8')}\nTable: {work_dir}/table.{{md,csv,tex}}")
