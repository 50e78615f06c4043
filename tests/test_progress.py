"""The progress display, on a real pseudo-terminal and in a pipe."""

import logging
import os
import pty
import re
import sys
import warnings
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from types import SimpleNamespace
from unittest import mock

import numpy as np
import pytest

from mmreswvl import chatter, progress
from mmreswvl.cli.live_view import LiveView
from mmreswvl.log import LOG_NAME, logging_to


@pytest.fixture
def clock(monkeypatch):
    clock = SimpleNamespace(now=1000)
    monkeypatch.setattr(progress, "monotonic", lambda: clock.now)
    return clock


@contextmanager
def terminal(columns=80):
    """Afterwards, what it yields has each line that was `drawn`, and those that are `left`."""
    ours, theirs = pty.openpty()
    seen = SimpleNamespace()

    def read():
        content = b""
        try:
            while chunk := os.read(ours, 4096):
                content += chunk
        except OSError:  # Linux ends a pseudo-terminal this way.
            pass
        return content.decode()

    with ThreadPoolExecutor(1) as pool:
        reading = pool.submit(read)
        with (
            os.fdopen(theirs, "w", encoding="utf-8", buffering=1) as stream,
            mock.patch.multiple(sys, stdout=stream, stderr=stream),
            mock.patch.dict(os.environ, TERM="xterm", COLUMNS=str(columns)),
        ):
            yield seen
    os.close(ours)
    lines, row, seen.drawn = {}, 0, []
    for piece in re.findall(r"\x1b\[[\d;?]*\w|\n|[^\x1b\r\n]+", reading.result()):
        if piece in ("\n", "\x1b[1A"):
            row += 1 if piece == "\n" else -1
        elif piece == "\x1b[2K":
            seen.drawn.append(lines.pop(row, ""))
        elif not piece.startswith("\x1b"):
            lines[row] = lines.get(row, "") + piece
    seen.left = [lines[row] for row in sorted(lines)]


def work(clock):
    with (
        progress.heading("Fit 2 of 6", lambda: 7500),
        progress.task("Image encoder", 4, "epochs") as task,
    ):
        for epoch in range(1, 5):
            task.describe(f"epoch {epoch}/4")
            for _ in range(20):
                clock.now += 3
                task(1 / 20)
            if epoch == 2:
                print("a [bold]message[/bold]")


def test_a_terminal_gets_one_display_and_keeps_only_the_messages(clock):
    with terminal() as seen, progress.shown():
        work(clock)
    assert "Fit 2 of 6 · about 2 h 05 min left in all" in seen.drawn
    assert any(re.match(r"Image encoder · epoch 2/4 .* 50 %  2 min left", x) for x in seen.drawn)
    assert seen.left == ["a [bold]message[/bold]", "Fit 2 of 6 · Image encoder: done in 4 min"]


@pytest.mark.parametrize("columns", [30, 80])
def test_no_name_is_too_wide_or_steers_the_terminal(clock, columns):
    name = "\x1b[2J\n[/x]\udcff" + "long" * 50
    with terminal(columns) as seen, progress.shown(), progress.task(name, 2, "frames"):
        pass
    (line,) = set(filter(None, seen.drawn))
    assert line.startswith("_[2J") and "0 %" in line and len(line) <= columns


def test_a_pipe_gets_a_few_plain_lines(clock, capsys):
    with progress.shown():
        work(clock)
    lines = capsys.readouterr().err.splitlines()
    assert lines[0] == "Fit 2 of 6 · Image encoder: 4 epochs"
    assert lines[2].endswith("epoch 3/4: 50 %, 2 min left, about 2 h 05 min left in all")
    assert lines[4:] == ["Fit 2 of 6 · Image encoder: done in 4 min"]
    assert all(line.isprintable() for line in lines)


def test_outside_a_command_nothing_shows(clock):
    with terminal() as seen:
        work(clock)
    assert seen.left == ["a [bold]message[/bold]"] and not seen.drawn


def test_threads_count_together_and_an_error_clears_the_display():
    with terminal() as seen, pytest.raises(KeyboardInterrupt), progress.shown():  # noqa: SIM117
        with progress.task("Extracting frames", 4000, "frames") as advance:
            with ThreadPoolExecutor(4) as pool:
                list(pool.map(advance, [1] * 4000))
            raise KeyboardInterrupt
    assert advance.done == 4000 and seen.drawn and not seen.left


def test_the_live_view_shows_each_phase_with_its_duration():
    steps = ["Access"] * 140 + [None] * 4 + ["Closure"] * 6
    with terminal() as seen:
        view = LiveView(0.5)
        for step, phase in enumerate(steps):
            flags = {"missing": phase is None, "unfamiliar": step == 149}
            scores = np.array([0.2, 0.8])
            moment = SimpleNamespace(time_s=step / 2, phase=phase, probabilities=scores, **flags)
            view.show(moment, behind_s=3 if step == 9 else 0)
        view.close()
    assert seen.left == [
        "00:00:00  Access  for 1:10",
        "00:01:10  No picture  for 0:02",
        "00:01:12  Closure  for 0:03",
    ]
    assert {"00:00:00  Access  for 0:05", "80 % sure · 3 s behind"} <= set(seen.drawn)
    assert any(line.startswith("unlike the training video") for line in seen.drawn)


def test_libraries_chatter_goes_to_the_log_and_what_matters_shows_once(tmp_path, capsys):
    mmengine = logging.Logger("mmengine")
    mmengine.addHandler(logging.StreamHandler(sys.stdout))
    with chatter.diverted(), logging_to(tmp_path), warnings.catch_warnings():
        warnings.simplefilter("always")
        chatter.divert(mmengine)
        mmengine.info("Epoch(train) [1]")
        logging.getLogger("timm").warning("Mapping a deprecated name")
        warnings.warn_explicit("pin_memory is unused", UserWarning, np.__file__, 1)
        warnings.warn_explicit("The NVIDIA driver is too old", UserWarning, np.__file__, 1)
        warnings.warn("my own head doubts", stacklevel=1)
        for _ in range(2):
            mmengine.warning("Classes [3] have no training samples.")
    assert capsys.readouterr().out.splitlines() == [
        "Warning: The NVIDIA driver is too old",
        "Warning: my own head doubts",
        "Warning: Classes [3] have no training samples.",
    ]
    logged = (tmp_path / LOG_NAME).read_text()
    assert "deprecated name" in logged and "pin_memory" in logged
