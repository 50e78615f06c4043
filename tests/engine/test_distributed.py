"""Two CPU processes on loopback."""

import os
import socket
import subprocess
import sys

import pytest

from tests.engine.processes import finish, start_training
from tests.runs import CONFIG, ROOT


@pytest.fixture
def loopback():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    return {
        "MASTER_ADDR": "127.0.0.1",
        "MASTER_PORT": str(port),
        "GLOO_SOCKET_IFNAME": "lo",
        "CUDA_VISIBLE_DEVICES": "",
    }


def assert_one_process_scores_alike(project):
    output = project.logged()
    assert (output.count("Extracted "), output.count("Encoded ")) == (4, 7)
    assert "2 x cpu" in output and "Epoch(train) [1][2/2]" in output  # 3 batches alone.
    alone = project.folder / "alone"
    assert project.test(project.model, f"cache_dir={alone}/cache", work_dir=alone) == 0
    assert project.scores(alone) == project.scores()
    assert project.scores()["videos"] == ["video05", "video06", "video07"]


def test_torchrun(project, loopback):
    torchrun = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node=2"]
    torchrun += ["--master-addr=127.0.0.1", f"--master-port={loopback['MASTER_PORT']}"]
    run = subprocess.run(
        [*torchrun, ROOT / "tools" / "train.py", CONFIG, *project.arguments()],
        env=os.environ | loopback,
        capture_output=True,
        text=True,
        timeout=600,
    )
    assert run.returncode == 0, run.stderr
    assert_one_process_scores_alike(project)


def test_slurms_launcher(project, loopback):
    logs = [project.folder / f"rank{rank}.txt" for rank in range(2)]
    slurm = {**loopback, "SLURM_NTASKS": "2", "SLURM_NODELIST": "localhost"}
    ranks = [
        start_training(
            project,
            log,
            ["--launcher", "slurm"],
            environment={**slurm, "SLURM_PROCID": str(rank), "SLURM_LOCALID": str(rank)},
        )
        for rank, log in enumerate(logs)
    ]
    assert [finish(rank) for rank in ranks] == [0, 0]
    assert_one_process_scores_alike(project)
    assert logs[0].read_text() and not logs[1].read_text()
