"""`mmreswvl clips`."""

import argparse
from pathlib import Path


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "results", type=Path, metavar="RESULTS", help="the folder that `predict` wrote, or a case's"
    )
    add("--phase", required=True, metavar="NAME", help="an edited segments.csv says where it is")
    add("--out", type=Path, required=True, metavar="D", help="for <case>_<phase>.mp4")
    add(
        "--videos",
        type=Path,
        nargs="+",
        default=[],
        metavar="FOLDER",
        help="where the recordings are, if they or the results have moved",
    )


def run(args: argparse.Namespace) -> None:
    # Imported here, so that --help is quick.
    from mmreswvl.cli.terminal import say
    from mmreswvl.results.clips import write_clips

    for line in write_clips(args.results, args.phase, args.out, args.videos):
        say(line)
