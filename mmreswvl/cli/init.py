"""`mmreswvl init`."""

import argparse
import shlex
from pathlib import Path

from mmreswvl.cli.table_options import add_table_options, sample_rate, table_options
from mmreswvl.errors import InputError
from mmreswvl.onboarding.recipes import DEFAULT, RECIPES

_SPLITS = ("train", "val", "test")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("videos", type=Path, metavar="VIDEOS", help="folder of videos, or of folders of frames")
    add(
        "annotations",
        type=Path,
        nargs="?",
        metavar="ANNOTATIONS",
        help="a table or a tool's file, or a folder; with no labels yet, give --phases instead",
    )
    add("--out", type=Path, required=True, metavar="D", help="folder for config.py and the run")
    add("--force", action="store_true", help="replace config.py, and keep the old one beside it")
    add("--recipe", choices=list(RECIPES), default=DEFAULT, help=f"default: {DEFAULT}")
    add("--phases", nargs="+", metavar="PHASE", help="in order; default: by their usual time")
    add(
        "--sample-rate",
        type=sample_rate,
        default=1,
        metavar="N",
        help="frames a second that the model sees, from 0.1 to 30 (default: 1)",
    )
    add(
        "--keep-out-of-body",
        action="store_true",
        help="store and learn frames labelled as out of body, which may show faces",
    )
    add(
        "--crop",
        action=argparse.BooleanOptionalAction,
        help=f"cut each recording to the endoscope's picture (default: with {DEFAULT})",
    )
    add(
        "--blank",
        nargs=4,
        type=float,
        action="append",
        default=[],
        metavar=("LEFT", "TOP", "RIGHT", "BOTTOM"),
        help="black out an area, such as a name, in shares of the frame; may be repeated",
    )
    group = parser.add_argument_group(
        "splitting", "What is not given is drawn; few cases are cross-validated instead."
    )
    for split in _SPLITS:
        group.add_argument(
            f"--{split}", nargs="+", metavar="CASE", help="names, numbers or ranges: 1-40"
        )
    group.add_argument("--patient-column", metavar="COLUMN", help="keeps a patient in one split")
    group.add_argument("--seed", type=int, default=0, help="of the draw (default: 0)")
    add_table_options(parser)


def run(args: argparse.Namespace) -> None:
    # Imported here, so that --help is quick.
    from mmreswvl.onboarding.config_file import CACHE_NAME, CONFIG_NAME, PICTURE_NAME, write_project
    from mmreswvl.onboarding.preview import write_preview
    from mmreswvl.onboarding.summary import describe
    from mmreswvl.onboarding.survey import choose_view, survey, survey_unlabelled

    config = args.out / CONFIG_NAME
    if config.exists() and not args.force:
        raise InputError(f"{config} exists; add --force to replace it, or choose another --out")
    if args.out.resolve().is_relative_to(args.videos.resolve()):
        raise InputError(f"--out lies in {args.videos}, which is never written to; choose another")
    splits = {split: names for split in _SPLITS if (names := getattr(args, split))}
    view = choose_view(args.recipe, args.sample_rate, args.crop, args.blank)
    options = table_options(args)
    if args.annotations is not None:
        choices = (args.phases, splits, args.recipe, view, args.seed, args.keep_out_of_body)
        found = survey(args.videos, args.annotations, options, *choices)
    elif splits or options.to_dict():
        raise InputError("without ANNOTATIONS, there is no table to read and no case to split")
    else:
        found = survey_unlabelled(args.videos, args.phases or (), args.recipe, view)
    if backup := write_project(found, args.out):
        print(f"The config that was there is now {backup}.")
    if not found.cases:
        print(f"Recordings: {len(found.data.recordings)}. To label the first ones, run:")
        print(f"  mmreswvl review {shlex.quote(str(args.out))}")
        return
    print(describe(found))
    if preview := write_preview(found.cases, found.view, args.out / CACHE_NAME):
        print(f"What the model will see: {preview}")
    print(f"\nCheck the labels in {args.out / PICTURE_NAME}, then run:")
    print(f"  mmreswvl train {shlex.quote(str(config))}")
