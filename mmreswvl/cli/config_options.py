"""The flags that all commands with a config share with MMAction2's scripts."""

import argparse
import os
from pathlib import Path
from typing import Any

from mmreswvl import compat  # noqa: F401  # isort: skip

from mmaction.registry import RUNNERS
from mmengine import Config, DictAction

from mmreswvl.engine.config import load_config
from mmreswvl.errors import InputError

CONFIG_HELP = "a config file, or a shipped config's name such as reswvl_o_cholec80"


def add_config_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--work-dir", help="where results go (default: under work_dirs/)")
    parser.add_argument(
        "--cfg-options",
        nargs="+",
        action=DictAction,
        default={},
        metavar="KEY=VALUE",
        help="settings to override, such as data_root=DIR or stage1.train_cfg.max_epochs=2",
    )
    parser.add_argument(
        "--launcher",
        choices=["none", "pytorch", "slurm", "mpi"],
        default="pytorch" if "TORCHELASTIC_RUN_ID" in os.environ else "none",
        help="what started the processes (default: pytorch under torchrun, else none)",
    )
    parser.add_argument("--local_rank", "--local-rank", type=int, default=0, help=argparse.SUPPRESS)


def configure(name: str, args: argparse.Namespace) -> Config:
    """Load a config and apply the shared flags."""
    os.environ.setdefault("LOCAL_RANK", str(args.local_rank))
    cfg = load_config(name)
    try:
        cfg.merge_from_dict(args.cfg_options)
    except (KeyError, TypeError) as error:
        raise InputError(f"--cfg-options do not fit {name}: {error}") from error
    cfg.launcher = args.launcher
    cfg.work_dir = args.work_dir or cfg.get("work_dir") or str(Path("work_dirs", Path(name).stem))
    return cfg


def build_runner(cfg: Config) -> Any:
    """Build the runner that the config names; a stock config gets mmengine's."""
    return RUNNERS.build(cfg)
