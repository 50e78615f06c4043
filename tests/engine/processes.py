"""Training in processes of their own, forked from a server that has imported everything once."""

import io
import itertools
import multiprocessing
import os
import signal
import sys

import numpy as np
import torch
from mmengine.fileio import LocalBackend

from mmreswvl.models import CLIPPromptHead, TemporalHead
from mmreswvl.models.model_file import ModelFile
from mmreswvl.video import Recording
from tests.runs import without_ornaments

_context = multiprocessing.get_context("forkserver")
_context.set_forkserver_preload(["mmreswvl.engine", "mmreswvl.reports.report", "scipy.stats"])


def start_training(project, log, flags=(), options=(), die_in=None, environment=None, **where):
    settings = (project, log, flags, options, die_in, environment or {}, where)
    process = _context.Process(target=_train, args=(torch.get_num_threads(), *settings))
    process.start()
    return process


def finish(process):
    process.join(300)
    process.kill()
    return process.exitcode


def _train(threads, project, log, flags, options, die_in, environment, where):
    os.environ.update(environment)
    os.chdir(project.folder)
    torch.set_num_threads(threads)
    with log.open("w", buffering=1) as sys.stdout, without_ornaments():
        if die_in:
            _arm(die_in)
        sys.exit(project.train(*options, flags=flags, **where))


def _die_at(call, owner, name, last_act=lambda *args: None):
    original, calls = getattr(owner, name), itertools.count(1)

    def replacement(*args, **kwargs):
        if next(calls) == call:
            last_act(*args)
            os.kill(os.getpid(), signal.SIGKILL)
        return original(*args, **kwargs)

    setattr(owner, name, replacement)


def _arm(moment):
    def half_of(content, file):
        file.write(content[: len(content) // 2])
        file.flush()

    if moment == "extraction":
        frames = Recording.steps

        def die_in_video_3(recording, *settings):
            for second, frame in enumerate(frames(recording, *settings)):
                if recording.name == "video03" and second == 5:
                    os.kill(os.getpid(), signal.SIGKILL)
                yield frame

        Recording.steps = die_in_video_3
        os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])  # One video at a time.
    elif moment == "stage 1":
        _die_at(5, CLIPPromptHead, "loss_by_feat")  # In the second epoch.
    elif moment == "checkpoint":
        _die_at(1, LocalBackend, "put", lambda _, data, path: half_of(data, io.FileIO(path, "wb")))
    elif moment == "features":
        _die_at(3, np, "save", lambda file, array: half_of(array.tobytes(), file))
    elif moment == "stage 2":
        _die_at(5, TemporalHead, "loss")
    else:
        _die_at(1, ModelFile, "save")
