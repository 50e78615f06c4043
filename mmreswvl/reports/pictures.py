"""Ribbons and confusion matrices as PNG and PDF."""

import textwrap
import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from mmreswvl.evaluation import find_runs
from mmreswvl.files import atomic_write
from mmreswvl.reports.formats import one_line
from mmreswvl.reports.palette import legend

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_ROW_INCHES = 0.2
_DPI = 130
_MAX_PIXELS = 30_000  # viewers refuse taller pictures


def draw_ribbons(
    paths: Sequence[Path],
    videos: Mapping[str, Mapping[str, np.ndarray]],
    phases: Sequence[str],
    sample_rate: float = 1,
    caption: str = "",
) -> None:
    """Draw every video's rows over one time axis, and save the picture to each of `paths`.

    `videos` maps a video's name to its rows, such as {"Labels": ..., "Ours": ...}, with one
    label a step. A video with a single row shows only its own name.
    """
    from matplotlib.collections import PolyCollection
    from matplotlib.patches import Patch

    key = legend(phases, (row for rows in videos.values() for row in rows.values()))
    boxes, colours, names = [], [], {}
    per_minute = 60 * sample_rate
    top = 0.0
    for video, rows in videos.items():
        for position, (name, row) in enumerate(rows.items()):
            title = video if len(rows) == 1 else name if position else f"{video}   {name}"
            names[top + 0.45] = one_line(title)
            for label, start, end in zip(*find_runs(row), strict=True):
                left, right, bottom = start / per_minute, end / per_minute, top + 0.9
                boxes.append([(left, top), (right, top), (right, bottom), (left, bottom)])
                colours.append(key[label][1])
            top += 1
        top += 0.6 if len(rows) > 1 else 0.1
    minutes = max(len(row) for rows in videos.values() for row in rows.values()) / per_minute
    with _figure(paths, 8, top * _ROW_INCHES) as figure:
        axes = figure.add_axes((0, 0, 1, 1), xlim=(0, minutes), ylim=(top, 0), yticks=[])
        axes.add_collection(PolyCollection(boxes, facecolors=colours, lw=0, antialiased=False))
        for middle, name in names.items():  # far quicker than as many ticks
            axes.text(
                -0.01, middle, name, transform=axes.get_yaxis_transform(), ha="right", va="center"
            )
        axes.set_xlabel("Minutes")
        axes.spines[["left", "top", "right"]].set_visible(False)
        axes.legend(
            [Patch(color=colour) for _, colour in key.values()],
            [one_line(name) for name, _ in key.values()],
            loc="lower left",
            bbox_to_anchor=(0, 1),
            ncols=4,
            frameon=False,
            title=caption or None,
        )


def draw_confusions(
    paths: Sequence[Path], shares: Mapping[str, np.ndarray], phases: Sequence[str], caption: str
) -> None:
    """Draw each method's (P, P) confusion matrix, given in percent of each row."""
    names = [one_line(phase) for phase in phases]
    side = max(2.0, 0.35 * len(phases))
    titles = [textwrap.fill(one_line(method), int(12 * side)) for method in shares]
    title_inches = 0.1 + 0.16 * max(title.count("\n") + 1 for title in titles)
    with _figure(paths, side * len(shares), side) as figure:
        for column, matrix in enumerate(shares.values()):
            axes = figure.add_axes((column / len(shares), 0, 0.94 / len(shares), 0.94))
            axes.pcolormesh(matrix, cmap="Blues", vmin=0, vmax=100)
            axes.set(title=titles[column], xlabel="Predicted", ylim=(len(names), 0), yticks=[])
            middles = np.arange(len(names)) + 0.5
            axes.set_xticks(middles, names, rotation=45, ha="right", rotation_mode="anchor")
            if column == 0:
                axes.set_yticks(middles, names)
                axes.set_ylabel("Labelled")
            for row, predicted in np.argwhere(matrix > 0.5):
                share = matrix[row, predicted]
                ink = "white" if share > 55 else "black"
                position = middles[predicted], middles[row]
                axes.text(*position, f"{share:.0f}", ha="center", va="center", color=ink)
        figure.text(0, 1 + title_inches / side, caption)


@contextmanager
def _figure(paths: Sequence[Path], width: float, height: float) -> Iterator["Figure"]:
    """A figure of that many inches, saved afterwards with whatever text lies around it."""
    import matplotlib
    from matplotlib.backends.backend_agg import FigureCanvasAgg
    from matplotlib.figure import Figure

    style: Any = {
        "text.parse_math": False,
        "text.usetex": False,
        "font.size": 8,
        "pdf.fonttype": 42,
    }
    with matplotlib.rc_context(style), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")  # the pages show every script
        figure = Figure((width, height), dpi=min(_DPI, _MAX_PIXELS / height))
        FigureCanvasAgg(figure)
        yield figure
        extent = figure.get_tightbbox().padded(0.1)
        for path in paths:
            with atomic_write(path) as partial:
                figure.savefig(partial, format=path.suffix[1:], bbox_inches=extent)
