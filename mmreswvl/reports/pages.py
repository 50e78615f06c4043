"""What the HTML pages share: templates that escape every value, and ribbons as SVG paths."""

from pathlib import Path
from typing import Any

import numpy as np

from mmreswvl.evaluation import find_runs
from mmreswvl.reports.formats import write_text
from mmreswvl.reports.ribbons import strokes
from mmreswvl.steps import clock


def write_page(path: Path, template: str, **values: Any) -> Path:
    """Fill one of the templates and write it to `path`."""
    import jinja2

    templates = jinja2.Environment(
        loader=jinja2.PackageLoader("mmreswvl.reports"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters.update(clock=clock, outlines=_outlines, strokes=strokes)
    write_text(path, templates.get_template(template).render(values))
    return path


def _outlines(labels: np.ndarray) -> dict[int, str]:
    """For each label, an SVG path of height 1 that covers its steps."""
    boxes: dict[int, list[str]] = {}
    for label, start, end in zip(*(part.tolist() for part in find_runs(labels)), strict=True):
        boxes.setdefault(label, []).append(f"M{start} 0H{end}V1H{start}z")
    return {label: "".join(parts) for label, parts in boxes.items()}
