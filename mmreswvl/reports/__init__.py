"""Tables, pictures and pages."""

from mmreswvl.reports.formats import write_json, write_predictions, write_table
from mmreswvl.reports.pictures import draw_ribbons
from mmreswvl.reports.report import write_report
from mmreswvl.reports.review import write_timeline
from mmreswvl.reports.tables import summary_table

__all__ = [
    "draw_ribbons",
    "summary_table",
    "write_json",
    "write_predictions",
    "write_report",
    "write_table",
    "write_timeline",
]
