"""`mmreswvl test`, with the flags of MMAction2's test script."""

import argparse

from mmreswvl import chatter
from mmreswvl.cli.config_options import CONFIG_HELP, add_config_options, build_runner, configure
from mmreswvl.errors import InputError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("config", help=CONFIG_HELP)
    parser.add_argument("checkpoint", help="a model.pth; for a stage-1 config, its best.pth")
    add_config_options(parser)
    parser.add_argument("--dump", metavar="FILE.pkl", help="also pickle every sample's prediction")
    shown = parser.add_argument_group("for stock configs with a VisualizationHook")
    shown.add_argument("--show", action="store_true", help="show predictions in a window")
    shown.add_argument("--show-dir", help="save pictures of predictions here")
    shown.add_argument("--interval", type=int, default=1, help="show one sample in so many")
    shown.add_argument("--wait-time", type=float, default=2, help="seconds to show each")


@chatter.diverted()
def run(args: argparse.Namespace) -> None:
    cfg = configure(args.config, args)
    cfg.load_from = args.checkpoint
    if args.dump:
        if not args.dump.endswith((".pkl", ".pickle")):
            raise InputError(f"--dump {args.dump}: the name must end in .pkl")
        metrics = cfg.test_evaluator
        metrics = list(metrics) if isinstance(metrics, list | tuple) else [metrics]
        cfg.test_evaluator = [*metrics, {"type": "DumpResults", "out_file_path": args.dump}]
    if args.show or args.show_dir:
        if "visualization" not in cfg.default_hooks:
            raise InputError(
                "this config has no VisualizationHook; its pictures are in report.html"
            )
        cfg.default_hooks.visualization.update(
            enable=True,
            show=args.show,
            out_dir=args.show_dir,
            interval=args.interval,
            wait_time=args.wait_time,
        )
    build_runner(cfg).test()
