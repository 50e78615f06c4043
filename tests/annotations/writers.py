"""A timeline of (label, start, end) in frames at 25 fps, as each format holds it.

A writer returns the file's name, its content, and the options that it needs. The video is `op1`.
"""

import json
from xml.sax.saxutils import escape, quoteattr

FPS = 25


def clock(frame):
    minutes, seconds = divmod(frame / FPS, 60)
    return f"{int(minutes) // 60:02d}:{int(minutes) % 60:02d}:{seconds:06.3f}"


def lines(rows, delimiter="\t"):
    return "".join(delimiter.join(map(str, row)) + "\n" for row in rows)


def anvil(rows):
    elements = "".join(
        f'<el index="{n}" start="{a / FPS}" end="{b / FPS}">'
        f'<attribute name="stage">{escape(label)}</attribute></el>'
        for n, (label, a, b) in enumerate(rows)
    )
    head = r'<head><video src="C:\videos\op1.mp4"/></head>'
    body = f'<body><track name="stages" type="primary">{elements}</track></body>'
    return "first.anvil", f"<annotation>{head}{body}</annotation>", {}


def boris_project(rows, files=("/videos/op1.mp4",)):
    events = [[7 + frame / FPS, "", label, "", "", 0] for label, *ends in rows for frame in ends]
    codes = {label: {"code": label, "type": "State event"} for label, _, _ in rows}
    observation = {"file": {"1": list(files)}, "time offset": 7, "events": events}
    project = {"behaviors_conf": codes, "observations": {"Monday": observation}}
    return "study.boris", json.dumps(project), {}


def boris_aggregated(rows):
    header = ["Observation id", "Source", "Time offset (s)", "Behavior", "Start (s)", "Stop (s)"]
    source = "player #1:op1.mp4|player #2:room.mp4"
    cells = [["x", source, 3, label, 3 + a / FPS, 3 + b / FPS] for label, a, b in rows]
    return "events.tsv", lines([header, *cells]), {}


def boris_tabular(rows):
    above = [["Observation id", "x"], [], ["Player #1", "op1.mp4"], ["Time offset (s)", 2.5], []]
    header = ["Time", "Media file path", "FPS", "Subject", "Behavior", "Status"]
    cells = [
        [f"{2.5 + frame / FPS:.3f}", "op1.mp4", FPS, "", label, status]
        for label, a, b in rows
        for frame, status in ((a, "START"), (b, "STOP"))
    ]
    return "x.csv", lines([*above, header, *cells], ","), {}


def elan(rows):
    slots = "".join(
        f'<TIME_SLOT TIME_SLOT_ID="t{frame}" TIME_VALUE="{40 * frame}"/>'
        for frame in sorted({frame for _, *ends in rows for frame in ends})
    )
    timed = "".join(
        f'<ANNOTATION><ALIGNABLE_ANNOTATION ANNOTATION_ID="a{a}" TIME_SLOT_REF1="t{a}" '
        f'TIME_SLOT_REF2="t{b}"><ANNOTATION_VALUE/></ALIGNABLE_ANNOTATION></ANNOTATION>'
        for _, a, b in rows
    )
    named = "".join(
        f'<ANNOTATION><REF_ANNOTATION ANNOTATION_ID="r{a}" ANNOTATION_REF="a{a}">'
        f"<ANNOTATION_VALUE>{escape(label)}</ANNOTATION_VALUE></REF_ANNOTATION></ANNOTATION>"
        for label, a, _ in rows
    )
    header = (
        '<HEADER><MEDIA_DESCRIPTOR MEDIA_URL="file:///a%20b/sound.wav" MIME_TYPE="audio/x-wav"/>'
        '<MEDIA_DESCRIPTOR MEDIA_URL="file:///a%20b/op1.mp4" MIME_TYPE="video/mp4"/></HEADER>'
    )
    tiers = f'<TIER TIER_ID="names">{named}</TIER><TIER TIER_ID="cuts">{timed}</TIER>'
    content = f"{header}<TIME_ORDER>{slots}</TIME_ORDER>{tiers}"
    return "x.eaf", f"<ANNOTATION_DOCUMENT>{content}</ANNOTATION_DOCUMENT>", {}


NOTATIONS = {"hh:mm:ss.ms": clock, "ss.msec": lambda n: n / FPS, "msec": lambda n: 40 * n}


def elan_export(rows, notations=tuple(NOTATIONS), duration=True, by_tier=False):
    groups = ["Begin Time", "End Time", "Duration"][: 3 if duration else 2]
    cells = []
    for label, a, b in rows:
        frames = (a, b, b - a)[: len(groups)]
        times = [NOTATIONS[notation](frame) for frame in frames for notation in notations]
        cells.append([*times, "", label] if by_tier else ["stages", "", *times, label])
    if by_tier:
        titles = [f"{group} - {notation}" for group in groups for notation in notations]
        cells.insert(0, [*titles, "tools", "stages"])
    return "op1.txt", lines([['"#file:///videos/op1.mp4 -- offset: 0"'], [], *cells]), {}


def _ranges(rows):
    return [{"ranges": [{"start": a + 1, "end": b}], "timelinelabels": [x]} for x, a, b in rows]


def label_studio(rows):
    results = [{"from_name": "stages", "value": value} for value in _ranges(rows)]
    annotations = [{"id": 1, "result": [], "was_cancelled": True}, {"id": 2, "result": results}]
    task = {"data": {"video": "/data/local-files/?d=all/op1.mp4"}, "annotations": annotations}
    return "project.json", json.dumps([task]), {"fps": FPS}


def label_studio_min(rows):
    task = {"video": "s3://bucket/op1.mp4", "annotation_id": 4, "stages": _ranges(rows)}
    return "project.json", json.dumps([task]), {"fps": FPS}


def label_studio_csv(rows):
    cell = '"' + json.dumps(_ranges(rows)).replace('"', '""') + '"'
    header = ["annotation_id", "annotator", "lead_time", "stages", "video"]
    row = [1, 1, 9.5, cell, "/data/upload/3/0123abcd-op1.mp4"]
    return "project.csv", lines([header, row], ","), {"fps": FPS}


def label_studio_sound(rows):
    values = [{"start": a / FPS, "end": b / FPS, "labels": [label]} for label, a, b in rows]
    results = [{"from_name": "stages", "value": value} for value in values]
    task = {"data": {"video_url": "op1.mp4"}, "annotations": [{"result": results}]}
    return "project.json", json.dumps([task]), {}


def cvat_project(rows):
    """The second task of a project, whose frames are counted on from the first's 100."""
    tasks = "".join(
        f"<task><id>{n}</id><size>{size}</size><start_frame>0</start_frame>"
        f"<subset>default</subset><source>{name}.mp4</source></task>"
        for n, (name, size) in enumerate([("op0", 100), ("op1", 9000)])
    )
    tracks = "".join(
        f'<track label={quoteattr(label)} task_id="1">'
        + "".join(f'<box frame="{100 + n}" outside="{int(n == b)}"/>' for n in range(a, b + 1))
        + "</track>"
        for label, a, b in rows
    )
    meta = f"<meta><project><tasks>{tasks}</tasks></project></meta>"
    return "annotations.xml", f"<annotations>{meta}{tracks}</annotations>", {"fps": FPS}


def cvat_tags(rows):
    images = "".join(
        f'<image id="{n}" name="frame_{n:06d}"><tag label={quoteattr(label)}/></image>'
        for label, a, b in rows
        for n in range(a, b)
    )
    meta = "<meta><task><source>op1.mp4</source></task></meta>"
    return "annotations.xml", f"<annotations>{meta}{images}</annotations>", {"fps": FPS}


def via(rows):
    labels = sorted({label for label, _, _ in rows})
    project = {
        "attribute": {"3": {"aname": "stage", "type": 4, "options": dict(enumerate(labels))}},
        "file": {"8": {"fname": "op1.mp4"}},
        "view": {"5": {"fid_list": [8]}},
        "metadata": {
            f"5_{a}": {"vid": "5", "z": [a / FPS, b / FPS], "av": {"3": str(labels.index(label))}}
            for label, a, b in rows
        },
    }
    return "project.json", json.dumps(project), {}


def via_csv(rows):
    titles = "metadata_id,file_list,temporal_segment_start,temporal_segment_end,metadata"
    cells = [
        [a, '"[""op1.mp4""]"', a / FPS, b / FPS, f'"{{""stage"":""{label}""}}"']
        for label, a, b in rows
    ]
    return "x.csv", f"# Exported using VIA\n# CSV_HEADER = {titles}\n" + lines(cells, ","), {}


def jigsaws(rows):
    return "op1.txt", lines([(a + 1, b, label, "") for label, a, b in rows], " "), {"fps": FPS}


def _frames(rows):
    labels = ["background"] * rows[-1][2]
    for label, a, b in rows:
        labels[a:b] = [label] * (b - a)
    return labels


def mstcn(rows):
    return "op1.txt", "\n".join(_frames(rows)) + "\n", {"fps": FPS, "ignore": "background"}


def mstcn_result(rows):
    labels = " ".join(label.replace(" ", "_") for label in _frames(rows))
    options = {"fps": FPS, "ignore": "background"}
    return "op1", f"### Frame level recognition: ###\n{labels}", options


def cholect50(rows):
    labels = sorted({label for label, _, _ in rows})
    frames = {n: [[-1, 0.5, labels.index(x)]] * 2 for x, a, b in rows[::-1] for n in range(a, b)}
    content = {"fps": FPS, "categories": {"phase": dict(enumerate(labels))}, "annotations": frames}
    return "op1.json", json.dumps(content), {}


def multibypass(rows):
    entries = [{"start": 40 * a, "end": 40 * b, "label_name": label} for label, a, b in rows]
    content = {"phases": entries[:1], "steps": entries}
    return "op1.mp4.json", json.dumps(content), {"track": "steps"}


WRITERS = [
    *(anvil, boris_project, boris_aggregated, boris_tabular, elan, elan_export),
    *(label_studio, label_studio_min, label_studio_csv, label_studio_sound),
    *(cvat_project, cvat_tags, via, via_csv, jigsaws, mstcn, mstcn_result, cholect50, multibypass),
]
