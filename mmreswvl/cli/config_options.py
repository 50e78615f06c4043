"""The flags that all commands with a config share with MMAction2's scripts."""

import argparse
import os
import sys
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

from mmreswvl import chatter, progress
from mmreswvl.errors import InputError
from mmreswvl.memory import import_for_good, reuse_freed_memory

if TYPE_CHECKING:
    from mmengine import Config

CONFIG_HELP = "a config file, or a shipped config's name such as dinov2_cholec80"


def add_config_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--work-dir", help="where results go (default: under work_dirs/)")
    parser.add_argument(
        "--cfg-options",
        nargs="+",
        action="extend",
        default=[],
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


def add_trial_options(parser: argparse.ArgumentParser, work_dir: str) -> None:
    """The flags of commands that train several configs."""
    parser.add_argument("configs", nargs="+", metavar="CONFIG", help=CONFIG_HELP)
    add_config_options(parser)
    parser.set_defaults(work_dir=work_dir)
    parser.add_argument("--amp", action="store_true", help="train in mixed precision")
    parser.add_argument(
        "--overwrite", action="store_true", help="train again whatever has other settings now"
    )
    parser.epilog = "{dataset} in data_root stands for cholec80, autolaparo or m2cai16."


@cache
def _load_engine() -> None:
    """Import torch and MMAction2, which takes seconds."""
    with progress.heading("Starting"):
        import_for_good("mmreswvl.engine")
    from mmengine.logging import MMLogger

    chatter.divert(MMLogger.get_current_instance())


def configure(name: str, args: argparse.Namespace, **defaults: Any) -> "Config":
    """Load a config and apply the shared flags, which overrule the `defaults`."""
    _load_engine()
    from mmreswvl.engine.configs import load_config
    from mmreswvl.engine.machine import set_local_rank

    reuse_freed_memory()
    set_local_rank(args.launcher, args.local_rank)
    for folder in (Path(name).absolute().parent, Path.cwd()):  # For the config's custom_imports.
        if str(folder) not in sys.path:
            sys.path.append(str(folder))
    cfg = load_config(name, {**defaults, **_parse(args.cfg_options)})
    cfg.launcher = args.launcher
    cfg.work_dir = args.work_dir or cfg.get("work_dir") or str(Path("work_dirs", Path(name).stem))
    return cfg


def configure_trials(args: argparse.Namespace) -> dict[str, "Config"]:
    """Load the configs of `add_trial_options`, each under a name that serves as its folder."""
    paths = [Path(name).absolute() for name in args.configs]
    names = [path.stem for path in paths]
    if len(set(names)) < len(names):
        names = [f"{path.parent.name}_{path.stem}" for path in paths]
    if len(set(names)) < len(names):
        raise InputError("two configs have the same file name, and would share a folder")
    configs = {name: configure(file, args) for name, file in zip(names, args.configs, strict=True)}
    from mmreswvl.engine.configs import switch_on_amp

    for cfg in configs.values():
        if args.amp:
            switch_on_amp(cfg)
        if args.overwrite:
            cfg.update(overwrite=True, resume=True)
        if "{dataset}" in str(cfg.get("data_root")):
            benchmark = cfg.dataset.type.removesuffix("Dataset").lower()
            cfg.data_root = cfg.data_root.replace("{dataset}", benchmark)
    return configs


def build_runner(cfg: "Config") -> Any:
    """Build the runner that the config names; a stock config gets mmengine's."""
    from mmaction.registry import RUNNERS

    if "runner_type" in cfg and RUNNERS.get(str(cfg.runner_type)) is None:
        raise InputError(f"runner_type: there is no {cfg.runner_type!r}; ours is TwoStageRunner")
    return RUNNERS.build(cfg)


def _parse(options: Sequence[str]) -> dict[str, Any]:
    from mmengine import DictAction

    parsed = argparse.Namespace(options={})
    for option in options:
        try:
            DictAction([], "options")(None, parsed, [option])
        except (ValueError, AssertionError) as error:
            form = "KEY=VALUE, with its brackets closed and no space outside quotes"
            raise InputError(f"--cfg-options: {option!r} must be {form}") from error
        key, value = option.split("=", 1)
        if isinstance(parsed.options[key], str):  # mmengine drops the spaces in a path.
            parsed.options[key] = value.strip().strip("'\"")
    return parsed.options
