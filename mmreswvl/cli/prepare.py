"""`mmreswvl prepare`."""

import argparse

from mmreswvl import chatter
from mmreswvl.cli.config_options import CONFIG_HELP, add_config_options, configure


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("config", help=CONFIG_HELP)
    add_config_options(parser)


@chatter.diverted()
def run(args: argparse.Namespace) -> None:
    cfg = configure(args.config, args)
    from mmreswvl.engine.runners import PhaseRunner

    runner = PhaseRunner(cfg)
    for split, videos in runner.prepare().items():
        print(f"{split}: {sum(len(v.labels) for v in videos)} frames of {len(videos)} videos")
    print(f"The frames are in {runner.plan.cache_dirs[0]}")
