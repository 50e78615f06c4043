"""For each format, the script that a user would write for that one alone. It checks nothing.

Each takes a file, and yields (label, start_s, end_s).
"""

import csv
import json
from collections.abc import Iterator
from itertools import groupby
from pathlib import Path
from xml.etree import ElementTree

import openpyxl

FPS = 25
Intervals = Iterator[tuple[str, float, float]]


def _rows(path: Path, delimiter: str, skip: int) -> list[list[str]]:
    return list(csv.reader(path.read_text().splitlines()[skip:], delimiter=delimiter))


def _runs(labels: list[str], fps: float) -> Intervals:
    end = 0
    for label, run in groupby(labels):
        start, end = end, end + len(list(run))
        yield label, start / fps, end / fps


def _ranges(values: list[dict]) -> Intervals:
    for value in values:
        frames = value["ranges"][0]
        yield value["timelinelabels"][0], (frames["start"] - 1) / FPS, frames["end"] / FPS


def table(path: Path) -> Intervals:
    for label, start, end in _rows(path, ",", 1):
        yield label, float(start), float(end)


def workbook(path: Path) -> Intervals:
    return openpyxl.load_workbook(path, read_only=True).active.iter_rows(2, values_only=True)


def anvil(path: Path) -> Intervals:
    for element in ElementTree.parse(path).iter("el"):
        yield element[0].text, float(element.get("start")), float(element.get("end"))


def boris_project(path: Path) -> Intervals:
    for observation in json.loads(path.read_bytes())["observations"].values():
        events, offset = observation["events"], observation["time offset"]
        for start, stop in zip(events[::2], events[1::2], strict=True):
            yield start[2], start[0] - offset, stop[0] - offset


def boris_aggregated(path: Path) -> Intervals:
    for _, _, offset, label, start, stop in _rows(path, "\t", 1):
        yield label, float(start) - float(offset), float(stop) - float(offset)


def boris_tabular(path: Path) -> Intervals:
    rows = _rows(path, ",", 0)
    offset = float(rows[3][1])
    for start, stop in zip(rows[6::2], rows[7::2], strict=True):
        yield start[4], float(start[0]) - offset, float(stop[0]) - offset


def elan(path: Path) -> Intervals:
    root = ElementTree.parse(path)
    times = {s.get("TIME_SLOT_ID"): int(s.get("TIME_VALUE")) / 1000 for s in root.iter("TIME_SLOT")}
    timed = {element.get("ANNOTATION_ID"): element for element in root.iter("ALIGNABLE_ANNOTATION")}
    for element in root.iter("REF_ANNOTATION"):
        slots = timed[element.get("ANNOTATION_REF")].attrib
        yield element[0].text, times[slots["TIME_SLOT_REF1"]], times[slots["TIME_SLOT_REF2"]]


def elan_export(path: Path) -> Intervals:
    for row in _rows(path, "\t", 2):
        yield row[-1], float(row[3]), float(row[6])


def label_studio(path: Path) -> Intervals:
    results = json.loads(path.read_bytes())[0]["annotations"][-1]["result"]
    return _ranges([result["value"] for result in results])


def label_studio_csv(path: Path) -> Intervals:
    return _ranges(json.loads(_rows(path, ",", 1)[0][3]))


def via(path: Path) -> Intervals:
    project = json.loads(path.read_bytes())
    for entry in project["metadata"].values():
        yield project["attribute"]["3"]["options"][entry["av"]["3"]], *entry["z"]


def via_csv(path: Path) -> Intervals:
    for _, _, start, end, values in _rows(path, ",", 2):
        yield json.loads(values)["stage"], float(start), float(end)


def jigsaws(path: Path) -> Intervals:
    for first, last, label, _ in _rows(path, " ", 0):
        yield label, (int(first) - 1) / FPS, int(last) / FPS


def multibypass(path: Path) -> Intervals:
    for step in json.loads(path.read_bytes())["steps"]:
        yield step["label_name"], step["start"] / 1000, step["end"] / 1000


def mstcn(path: Path) -> Intervals:
    return _runs(path.read_text().split()[::FPS], 1)


def cholect50(path: Path) -> Intervals:
    content = json.loads(path.read_bytes())
    names = content["categories"]["phase"]
    return _runs([names[str(vectors[0][-1])] for vectors in content["annotations"].values()], 1)


def cvat_project(path: Path) -> Intervals:
    root = ElementTree.parse(path)
    offset = int(root.findtext("meta/project/tasks/task/size"))
    for track in root.iter("track"):
        start, end = (int(track[box].get("frame")) - offset for box in (0, -1))
        yield track.get("label"), start / FPS, end / FPS


def cvat_tags(path: Path) -> Intervals:
    return _runs([tag.get("label") for tag in ElementTree.parse(path).iter("tag")][::FPS], 1)
