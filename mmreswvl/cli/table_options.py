"""The flags with which `init` and `evaluate` read annotations."""

import argparse
from dataclasses import fields
from fractions import Fraction

from mmreswvl.annotations.options import (
    END_RULES,
    FORMATS,
    NO_COLUMN,
    OVERLAP_RULES,
    TIME_UNITS,
    TableOptions,
)
from mmreswvl.errors import InputError
from mmreswvl.steps import checked_rate


def add_table_options(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group(
        "reading annotations", "Needed only where a file does not say it plainly."
    )
    add = group.add_argument
    add("--format", choices=FORMATS, help="the tool or dataset that the files are from")
    add("--track", metavar="NAME", help="the tier, track or level that holds the phases")
    add("--rater", metavar="NAME", help="whose annotations to read, where a video has several")
    for role in ("video", "phase", "start"):
        add(f"--{role}-column", metavar="COLUMN", help=f"header or number of the {role} column")
    add(
        "--end-column",
        metavar="COLUMN",
        help=f"the same for the end; '{NO_COLUMN}' if each phase lasts until the next starts",
    )
    add("--time-unit", choices=TIME_UNITS, help="unit of times whose header names none")
    add("--fps", type=frame_rate, help="frames a second, for times in frames: 25, 30000/1001")
    add("--first-frame", type=int, choices=[0, 1], help="the number of a video's first frame")
    add("--ends", choices=END_RULES, help="whether an end's whole frame or second is included")
    for flag, job in {
        "--ignore-offset": "do not apply the time offset that a BORIS or ELAN file states",
        "--keep-upload-prefix": "keep what Label Studio put before an uploaded video's name",
    }.items():
        add(flag, action="store_true", default=None, help=job)
    add("--decimal", choices=[".", ","], metavar="MARK", help="the decimal mark: . or ,")
    add("--encoding", help="of text that is not UTF-8, UTF-16 or Windows-1252: cp1251, cp932")
    add("--sheet", help="the one sheet of a workbook to read")
    add("--first-phase", type=int, choices=[0, 1], help="the number of the first phase")
    add("--overlap", choices=OVERLAP_RULES, help="what holds where phases overlap by 1 s or more")
    for flag, job in {
        "--ignore": "labels that are not phases; their rows label nothing",
        "--exclude": "labels whose frames are never stored or scored, such as out_of_body",
    }.items():
        add(flag, nargs="+", action="extend", default=[], metavar="LABEL", help=job)
    add(
        "--accept-predictions",
        nargs="*",
        metavar="CASE",
        help="take these results of `predict` as labels though nobody edited them; no name: all",
    )
    add(
        "--rename",
        nargs=2,
        action="append",
        default=[],
        metavar=("OLD", "NEW"),
        help="read one label as another; may be repeated",
    )


def table_options(args: argparse.Namespace) -> TableOptions:
    given = {field.name: getattr(args, field.name, None) for field in fields(TableOptions)}
    if args.accept_predictions == []:
        given["accept_predictions"] = True
    return TableOptions.from_dict(given | {"rename": dict(args.rename)})


def frame_rate(text: str) -> float:
    try:
        return float(Fraction(text.replace(",", ".")))
    except ArithmeticError as error:
        raise ValueError(text) from error


def sample_rate(text: str) -> float:
    try:
        return checked_rate(frame_rate(text))
    except InputError as error:
        raise argparse.ArgumentTypeError(str(error)) from error
