"""Timing in a process of its own, so that neither side inherits the other's memory or settings."""

import os
import re
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from operator import itemgetter
from pathlib import Path
from statistics import median
from typing import Any

# What our commands set for themselves, so that the rivals have it too.
ALLOCATOR = {"MALLOC_MMAP_MAX_": "0", "MALLOC_TRIM_THRESHOLD_": str(2**40)}
ROUNDS = 2


def clip(name: str) -> Path:
    return Path(os.environ["MMRESWVL_DATA"], "clips", name).resolve()


def median_seconds(work: Callable[[], object], repeats: int) -> float:
    """Run `work` once to warm up, then time it."""
    work()
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return median(times)


def in_turn(*sides: Callable[[], tuple]) -> list[tuple]:
    """Run the sides alternately; keep each one's quickest, as a shared machine only adds time."""
    rounds = [[side() for side in sides] for _ in range(ROUNDS)]
    return [min(runs, key=itemgetter(0)) for runs in zip(*rounds, strict=True)]


def isolated(function: Callable[..., Any], *arguments: object) -> tuple[Any, float]:
    """Return the function's result, and its process's peak memory in MB."""
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        return pool.submit(_quietly, function, *arguments).result()


def command(arguments: Sequence[object]) -> tuple[float, float]:
    """Run `python ARGUMENTS` from start to exit; return its seconds and its peak memory in MB."""
    argv = [sys.executable, "-m", "benchmarks.stopwatch", sys.executable, *map(str, arguments)]
    done = subprocess.run(argv, capture_output=True, text=True, env=os.environ | ALLOCATOR)
    if done.returncode:
        raise RuntimeError(f"{argv} failed:\n{done.stderr[-3000:]}")
    seconds, memory = map(float, done.stdout.split())
    return seconds, memory


def row(work: str, ours: tuple, rival: str, theirs: tuple, note: str = "") -> dict:
    """Make a table row from two pairs of seconds and MB."""
    figures = zip(("ours_s", "ours_mb", "rival_s", "rival_mb"), (*ours, *theirs), strict=True)
    return {"work": work, "rival": rival, "note": note, **dict(figures)}


def alone(work: str, ours: tuple, note: str = "") -> dict:
    """Make a row that has no rival."""
    return {"work": work, "ours_s": ours[0], "ours_mb": ours[1], "note": note}


def _quietly(function: Callable[..., Any], *arguments: object) -> tuple[Any, float]:
    os.dup2(2, 1)  # Standard output is for the table.
    result = function(*arguments)
    peak_kb = re.findall(r"VmHWM:\s+(\d+)", Path("/proc/self/status").read_text())[0]
    return result, int(peak_kb) / 1024
