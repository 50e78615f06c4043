import json
from http.client import HTTPConnection
from urllib.parse import urlsplit

import pytest

from mmreswvl.cli import main

LABELS = {"segments": [["open", 0, 60]], "began_as": "nothing"}


@pytest.fixture
def ask(address):
    """A request to the test's own server, with its path sent as written."""
    url = urlsplit(address)

    def ask(path, sent=None, root=url.path, **headers):
        connection = HTTPConnection(url.netloc)
        body = None if sent is None else json.dumps(sent)
        headers = {"Content-Type": "application/json", **headers}
        connection.request("POST" if body else "GET", root + path, body, headers)
        response = connection.getresponse()
        response.body = response.read()
        connection.close()
        return response

    ask.case = "cases/" + json.loads(ask("cases").body)["cases"][0]["id"]
    return ask


def test_strangers_are_refused_everywhere(ask, address, study):
    url = urlsplit(address)
    assert url.hostname == "127.0.0.1"
    change = {"revision": 0, "labels": LABELS, "by": "x"}
    requests = [(path, None) for path in ("", "main.js", "cases", ask.case)]
    requests += [(f"{ask.case}/pictures/3", None), (f"{ask.case}/approval", change)]
    strangers = [{"root": root} for root in ("/", url.path[:-2] + "/", "/%C3%BC/")]
    strangers += [
        {"Origin": origin} for origin in ("http://other.test", "http://127.0.0.1", "null")
    ]
    strangers += [{"Host": host} for host in ("other.test", "localhost.other.test")]
    for stranger in strangers:
        for request in requests:
            response = ask(*request, **stranger)
            assert response.status == 403, (stranger, request)
            assert url.path[1:-1].encode() not in response.body
    assert not (study / "approved").exists()
    for request in requests:
        response = ask(*request, Origin=f"http://{url.netloc}")
        assert (response.status, response.getheader("Cache-Control")) == (200, "no-store")


def test_no_other_file_is_served(ask, study):
    video = study.parent / "videos" / "one.mp4"
    paths = ["config.py", "server.py", "../server.py", "..%2Fserver.py", "review.html"]
    paths += [str(video), "cases/one", "cases/..%2Fvideos%2Fone.mp4/pictures/0", "static/main.js"]
    for path in paths:
        assert ask(path).status == 404, path


def test_bad_changes_are_refused_and_leave_nothing(ask, study):
    def approval(**changes):
        return {"revision": 0, "by": "x", "labels": LABELS | changes}

    wrong = [[["open", 5, 2]], [["open", 0, 9], ["close", 8, 12]], [["open", 0, float("nan")]]]
    wrong += [[["open", 0, 999]], [["other", 0, 9]], [["out of body", 0, 9]], [], [1], None]
    changes = [approval(segments=segments) for segments in wrong]
    changes += [approval(began_as="?"), approval() | {"by": " "}, {"revision": 0}, [1]]
    for change in changes:
        assert ask(f"{ask.case}/approval", change).status == 400, change
    assert ask(f"{ask.case}/approval", approval() | {"revision": 3}).status == 409
    assert ask(f"{ask.case}/pictures/1?rate=0").status == 400
    assert not (study / "approved").exists()


def test_the_command_names_what_is_wrong(address, study, tmp_path, capsys):
    assert main(["review", str(tmp_path)]) == 1
    assert main(["review", str(study), "--port", str(urlsplit(address).port)]) == 1
    errors = capsys.readouterr().err
    assert "is not a study" in errors and "cannot be used" in errors
