"""`mmreswvl prepare`."""

import argparse

from mmreswvl.cli.config_options import CONFIG_HELP, add_config_options, configure
from mmreswvl.engine.experiment import Experiment


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("config", help=CONFIG_HELP)
    add_config_options(parser)


def run(args: argparse.Namespace) -> None:
    cfg = configure(args.config, args)
    for split, videos in Experiment(cfg).prepare().items():
        print(
            f"{split}: {sum(video.frames.count for video in videos)} frames of {len(videos)} videos"
        )
    print(f"The frames are in {cfg.cache_dir}")
