"""`mmreswvl prepare`."""

import argparse

from mmreswvl.cli.config_options import CONFIG_HELP, add_config_options, configure


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("config", help=CONFIG_HELP)
    add_config_options(parser)


def run(args: argparse.Namespace) -> None:
    from mmreswvl.engine.runners import PhaseRunner

    runner = PhaseRunner(configure(args.config, args))
    for split, videos in runner.prepare().items():
        print(f"{split}: {sum(len(v.labels) for v in videos)} frames of {len(videos)} videos")
    print(f"The frames are in {runner.plan.cache_dirs[0]}")
