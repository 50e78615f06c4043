import logging
import multiprocessing
import os
import signal
import threading
from concurrent.futures import ThreadPoolExecutor
from itertools import islice

import numpy as np
import pytest

from mmreswvl.errors import InputError
from mmreswvl.video import FrameCache, Recording
from tests.video.clips import numbers_in, write_clip


@pytest.fixture
def items(tmp_path):
    return [
        (Recording(name, (write_clip(tmp_path / f"{name}.mp4", 20, 5, first_number=first),)), ())
        for name, first in [("a", 100), ("b", 200), ("c", 300)]
    ]


@pytest.fixture
def cache(tmp_path):
    return FrameCache(tmp_path / "cache")


@pytest.fixture
def extracted(caplog, monkeypatch):
    """Returns the lines logged since it was last called."""
    logger = logging.getLogger("mmreswvl")
    monkeypatch.setattr(logger, "propagate", False)
    monkeypatch.setattr(logger, "handlers", [caplog.handler])
    caplog.set_level(logging.DEBUG, "mmreswvl")

    def take():
        lines = sorted(caplog.messages)
        caplog.clear()
        return lines

    return take


def numbers(cached):
    return numbers_in(map(cached.read, range(cached.count)))


def test_frames_are_extracted_once_in_the_rawframe_layout(cache, items, extracted, capsys):
    filled = cache.fill([*items, items[0]])
    assert [numbers(c) for c in filled] == [
        [n, n + 5, n + 10, n + 15] for n in (100, 200, 300, 100)
    ]
    assert (filled[0].folder / "img_00004.jpg").exists()
    assert extracted() == [f"Extracted {name}: 4 frames" for name in "abc"]
    assert capsys.readouterr().err == ""  # Only commands show progress.

    assert cache.fill(items) == filled[:3]
    assert extracted() == []


def test_real_frames_are_stored_nearly_without_loss(cache, real_data):
    recording = Recording("a", (real_data / "clips" / "cholec_a.mp4",))
    [cached] = cache.fill([(recording, ())])
    for second, frame in enumerate(islice(recording.frames(), 3)):
        assert np.abs(cached.read(second) - frame.astype(int)).mean() < 1.5


def test_excluded_seconds_are_black_in_a_folder_of_their_own(cache, items):
    [masked] = cache.fill([(items[0][0], np.array([1, 3]))])
    assert [masked.read(second).any() for second in range(4)] == [True, False, True, False]
    assert len(list(cache.root.rglob("*.jpg"))) == 4
    assert cache.fill(items[:1])[0].key != masked.key


def test_a_changed_source_or_a_thinned_cache_is_noticed(cache, items, extracted):
    before = cache.fill(items)
    extracted()
    write_clip(items[0][0].parts[0], 20, 5, first_number=900)
    before[1].path(3).unlink()
    after = cache.fill(items)
    assert extracted() == ["Extracted a: 4 frames", "Extracted b: 4 frames"]
    assert (numbers(after[0])[0], numbers(after[1])[3]) == (900, 215)
    assert after[0].key != before[0].key


def test_bad_videos_are_named_together_and_cost_the_others_nothing(
    cache, items, tmp_path, extracted
):
    damaged = write_clip(tmp_path / "damaged.mp4", 200)
    with damaged.open("r+b") as file:
        file.seek(damaged.stat().st_size // 3)
        file.write(bytes(damaged.stat().st_size // 5))
    (tmp_path / "empty.mp4").touch()
    bad = [(Recording(n, (tmp_path / f"{n}.mp4",)), ()) for n in ("gone", "empty", "damaged")]
    with pytest.raises(InputError, match=r"(?s)2 problems.*gone.mp4.*empty.mp4"):
        cache.fill(bad + items)
    assert sum(line.startswith("Extracted") for line in extracted()) == 4
    [mended] = cache.fill(bad[2:])
    kept = [step for step in range(mended.count) if step not in mended.missing]
    assert mended.missing and [numbers(mended)[step] for step in kept] == [25 * k for k in kept]


def test_callers_at_the_same_time_share_the_work(cache, items, extracted, monkeypatch):
    all_busy = threading.Barrier(3, timeout=30)
    frames = Recording.steps

    def together(recording, *settings):
        all_busy.wait()
        return frames(recording, *settings)

    monkeypatch.setattr(Recording, "steps", together)
    with ThreadPoolExecutor(3) as pool:
        results = list(pool.map(lambda _: cache.fill(items, workers=1), range(3)))
    assert results[0] == results[1] == results[2]
    assert extracted() == [f"Extracted {name}: 4 frames" for name in "abc"]


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_a_killed_run_is_finished_by_the_next(cache, items, extracted):
    def die_within_b():
        frames = Recording.steps

        def dying(recording, *settings):
            yield from islice(frames(recording, *settings), 2 if recording.name == "b" else None)
            if recording.name == "b":
                os.kill(os.getpid(), signal.SIGKILL)

        Recording.steps = dying
        cache.fill(items, workers=1)

    child = multiprocessing.get_context("fork").Process(target=die_within_b, daemon=True)
    child.start()
    child.join(60)
    assert child.exitcode == -signal.SIGKILL
    assert len(list(cache.root.glob("*.partial/*.jpg"))) == 2

    cache.fill(items[2:])
    assert not list(cache.root.glob("*.partial"))
    assert numbers(cache.fill(items)[1]) == [200, 205, 210, 215]
    assert extracted() == ["Extracted b: 4 frames", "Extracted c: 4 frames"]
