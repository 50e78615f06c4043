"""A sheet of what the model will see. It shows patients, so it lies in the cache."""

import logging
from collections.abc import Sequence
from itertools import islice
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw

from mmreswvl.annotations import Case
from mmreswvl.errors import InputError
from mmreswvl.files import make_private_folder, open_private
from mmreswvl.video import FRAME_SIZE
from mmreswvl.video.cache import PREVIEW_NAME
from mmreswvl.video.view import View

MAX_CASES, COLUMNS, CAPTION_HEIGHT = 12, 4, 18
# The crop follows a recording from its start, so a later picture would take long to reach.
SETTLING_S, LATEST_S = 10, 300

logger = logging.getLogger("mmreswvl")


def write_preview(cases: Sequence[Case], view: View, cache_dir: Path) -> Path | None:
    """Draw an early labelled picture of each of some cases, if there is any."""
    some = cases[:: -(-len(cases) // MAX_CASES)]
    shown = [(case.name, picture) for case in some if (picture := _early_picture(case, view))]
    if not shown:
        return None
    height = FRAME_SIZE + CAPTION_HEIGHT
    size = (FRAME_SIZE * min(len(shown), COLUMNS), height * -(-len(shown) // COLUMNS))
    sheet = Image.new("RGB", size, "white")
    for index, (name, picture) in enumerate(shown):
        left, top = FRAME_SIZE * (index % COLUMNS), height * (index // COLUMNS)
        sheet.paste(picture, (left, top + CAPTION_HEIGHT))
        ImageDraw.Draw(sheet).text((left + 4, top + 3), name[:40], "black")
    make_private_folder(cache_dir)
    with open_private(cache_dir / PREVIEW_NAME) as file:
        sheet.save(file, "PNG")
    return cache_dir / PREVIEW_NAME


def _early_picture(case: Case, view: View) -> Image.Image | None:
    labelled = np.flatnonzero(case.labels[: round(LATEST_S * view.sample_rate)] >= 0)
    if not len(labelled):
        return None
    step = labelled[min(round(SETTLING_S * view.sample_rate), len(labelled) // 2)]
    try:
        picture = next(islice(view.pictures(case.recording, case.excluded_s), step, None), None)
    except InputError as error:
        logger.warning("%s", error)
        return None
    return Image.fromarray(picture.pixels) if picture else None
