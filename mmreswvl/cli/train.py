"""`mmreswvl train`, with the flags of MMAction2's train script."""

import argparse

from mmreswvl import chatter
from mmreswvl.cli.config_options import CONFIG_HELP, add_config_options, build_runner, configure
from mmreswvl.errors import InputError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("config", help=CONFIG_HELP)
    add_config_options(parser)
    parser.add_argument(
        "--resume",
        nargs="?",
        const="auto",
        metavar="CHECKPOINT",
        help="also go on to more epochs, or from a stage's last.pth",
    )
    parser.add_argument(
        "--overwrite", action="store_true", help="start anew; a finished model is kept aside"
    )
    parser.add_argument(
        "--from", dest="start_from", metavar="MODEL", help="start from a finished model.pth"
    )
    parser.add_argument("--amp", action="store_true", help="train in mixed precision")
    parser.add_argument("--no-validate", action="store_true", help="keep each stage's last epoch")
    parser.add_argument(
        "--auto-scale-lr", action="store_true", help="scale the rates with the total batch size"
    )
    parser.add_argument("--seed", type=int, help="the random seed (default: a new one)")
    parser.add_argument("--diff-rank-seed", action="store_true", help="a seed for each rank")
    parser.add_argument("--deterministic", action="store_true", help="deterministic GPU kernels")


@chatter.diverted()
def run(args: argparse.Namespace) -> None:
    cfg = configure(args.config, args)
    from mmreswvl.engine.configs import switch_off_validation, switch_on_amp

    if args.resume:
        cfg.resume, cfg.load_from = True, None if args.resume == "auto" else args.resume
    if args.overwrite:
        cfg.overwrite = True
    if args.start_from:
        cfg.start_from = args.start_from
    if args.amp:
        switch_on_amp(cfg)
    if args.no_validate:
        switch_off_validation(cfg)
    if args.auto_scale_lr:
        cfg.auto_scale_lr.enable = True
    if not isinstance(cfg.get("randomness") or {}, dict):
        raise InputError(f"randomness is {cfg.randomness!r}; did you mean randomness.seed?")
    cfg.randomness = {"seed": None, **(cfg.get("randomness") or {})}
    if args.seed is not None:
        cfg.randomness.seed = args.seed
    for flag in ("diff_rank_seed", "deterministic"):
        if getattr(args, flag):
            cfg.randomness[flag] = True
    build_runner(cfg).train()
