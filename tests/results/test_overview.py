import numpy as np

from mmreswvl.results.overview import write_overview
from tests.results.folders import as_released, durations, edit, video, write_case


def test_all_cases_with_their_corrections_and_what_is_unusual(tmp_path):
    out = tmp_path / "results"

    def case(name, lengths, **flags):
        file = video(tmp_path / f"{name}.mp4", 1, len(list(tmp_path.iterdir())))
        return write_case(out, file, lengths, **flags)

    for number in (1, 2, 3, 10):
        case(f"usual{number}", (20 + number, 60 - number, 20))
    as_released(out / "usual1")
    case("long", (20, 300, 20))
    case("<b>no end", (20, 60, 0), mode="offline")
    case("strange", (20, 60, 20), unfamiliar=np.arange(100) < 40, missing=np.arange(100) >= 94)
    corrections = ["Access,0,20.25", "Work,20.25,80", "Bleeding,30,35", "out of body,50,52"]
    edit(case("edited", (1, 1, 98)), *corrections, "closure,80,100")
    edit(case("broken", (20, 60, 20)), "Work,9,3")
    edit(case("typo", (20, 60, 20)), "Work,0,1000")
    summary = "\n".join(write_overview(out))

    rows = durations(out)
    assert list(rows)[-4:] == ["usual1", "usual2", "usual3", "usual10"]
    phases = ("Access", "Work", "Closure", "Bleeding")
    assert [rows["edited"][phase] for phase in phases] == ["20.25", "51.75", "20", "5"]
    assert [rows["usual1"][phase] for phase in phases] == ["21", "59", "20", ""]
    assert {name: row["unusual"] for name, row in rows.items() if row["unusual"]} == {
        "<b>no end": "no Closure",
        "broken": "broken/segments.csv, line 2: the end lies before the start",
        "edited": "Bleeding is not one of the model's phases",
        "long": "Work lasts 5.1 times the median",
        "strange": "40 % is unlike the training video; 6 % has no picture",
        "typo": "typo/segments.csv: runs to 1000 s, but the recording lasts 100 s",
    }
    assert "10 cases" in summary and "1 edited, 6 unusual; 1 judged offline" in summary
    page = (out / "index.html").read_text()
    assert "&lt;b&gt;no end" in page and 'href="./%3Cb%3Eno%20end/report.html"' in page
    assert not any(text in page for text in ("<b>", str(tmp_path), "src=", "http", "url("))


def test_a_changed_overview_stays_and_the_new_one_lies_beside_it(tmp_path):
    out = tmp_path / "results"
    folder = write_case(out, video(tmp_path / "a.mp4"), (1, 2, 1))
    (out / "index.html").write_text("my site")
    write_overview(out)
    (out / "durations.csv").write_text("my figures")
    for work_s in (2, 3):
        edit(folder, f"Work,0,{work_s}")
        assert "durations.2.csv" in write_overview(out)[-1]
        assert durations(out, "durations.2.csv")["a"]["Work"] == str(work_s)
    assert (out / "index.html").read_text() == "my site"
    assert (out / "durations.csv").read_text() == "my figures"
    assert 'href="durations.2.csv"' in (out / "index.2.html").read_text()
