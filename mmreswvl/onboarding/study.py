"""A study folder as `init` leaves it and training fills it, seen from outside a run."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from mmreswvl.annotations import EXCLUDED, OwnData
from mmreswvl.annotations.approved import OUT_OF_BODY
from mmreswvl.annotations.cases import resolve_splits
from mmreswvl.annotations.folders import paths_in_reach
from mmreswvl.annotations.problems import Problems
from mmreswvl.engine.configs import load_config
from mmreswvl.engine.plan import plan
from mmreswvl.errors import InputError
from mmreswvl.evaluation import find_runs
from mmreswvl.models.weights import read_checkpoint
from mmreswvl.onboarding.config_file import CONFIG_NAME
from mmreswvl.onboarding.versions import version_of
from mmreswvl.steps import time_of
from mmreswvl.video import Recording

_FINEST_RATE = 30


@dataclass(frozen=True)
class Cases:
    """The recordings and labels that a study has at one moment."""

    data: OwnData
    split_of: Mapping[str, str]
    sample_rate: float
    version: str
    """Of the user's own annotation files."""

    @property
    def recordings(self) -> dict[str, Recording]:
        return self.data.recordings

    def is_labelled(self, name: str) -> bool:
        """Whether a recording is in the user's table, or approved."""
        return name in self.data.tracks and name in self.recordings

    def segments(self, name: str) -> list[tuple[str, float, float]]:
        """A case's labels as training would take them now, with what is excluded."""
        if name in self.data.approvals:
            return list(self.data.approvals[name].segments)
        if not self.is_labelled(name):
            return []
        # At the model's own rate, boundaries would move when the case is approved unchanged.
        labels = self.data.load(name, _FINEST_RATE).labels
        for seconds in self.data.labels_of(name).excluded_s:  # Approving adds this margin again.
            last = slice((seconds.stop - 1) * _FINEST_RATE, seconds.stop * _FINEST_RATE)
            if len(seconds) > 1 and last.stop < len(labels):
                labels[last] = labels[last.stop]
        names = {EXCLUDED: OUT_OF_BODY, **dict(enumerate(self.data.phases))}
        return [
            (names[label], time_of(start, _FINEST_RATE), time_of(end, _FINEST_RATE))
            for label, start, end in np.column_stack(find_runs(labels)).tolist()
            if label in names
        ]

    def excluded_s(self, name: str) -> list[range]:
        """The seconds that the user's own table excludes. They may reach past the case's end."""
        return self.data.excluded_by_table(name)


class Study:
    """A folder with the config that `init` wrote."""

    def __init__(self, path: Path) -> None:
        self.config = (path / CONFIG_NAME if path.is_dir() else path).absolute()
        if not self.config.is_file():
            raise InputError(f"{path} is not a study: `mmreswvl init --out {path}` makes one")
        self.folder = self.config.parent
        cfg = load_config(self.config)
        cfg.setdefault("work_dir", str(Path("work_dirs", self.config.stem)))
        planned = plan(cfg)
        self._dataset = planned.dataset
        if "approved" not in self._dataset or self._dataset.get("data_root") is None:
            raise InputError(f"{self.config} must be a config for your own videos, as from `init`")
        self.phases, self.view = planned.phases, planned.view
        self.work_dir, self.cache_dir = planned.work_dir, planned.cache_dirs[0]
        self.model = self.work_dir / "model.pth"
        self.approved = Path(self._dataset["approved"])
        self._last_scan: Cases | None = None

    def scan(self) -> Cases:
        """Read the folder of recordings anew, and the tables if they have changed."""
        root = Path(str(self._dataset["data_root"])).expanduser()
        annotations, last = self._dataset["annotations"], self._last_scan
        path = annotations.get("path") if isinstance(annotations, Mapping) else None
        version = version_of(*paths_in_reach(Path(str(path)).expanduser())) if path else ""
        as_read = last.data.as_read if last and last.version == version else ()
        data = OwnData(root, self.phases, annotations, self.approved, as_read)
        splits = resolve_splits(
            data, data.with_approved(self._dataset.get("splits", {})), Problems()
        )
        split_of = {name: split for split, names in splits.items() for name in names}
        self._last_scan = Cases(data, split_of, self.view.sample_rate, version)
        return self._last_scan

    def rounds(self) -> list[dict[str, Any]]:
        """Each model that the study has had, oldest first, with its held-out scores."""
        earlier = self.work_dir.glob("previous/[0-9]*/model.pth")
        models = sorted(earlier, key=lambda path: (len(path.parent.name), path.parent.name))
        rounds = []
        for number, path in enumerate(filter(Path.exists, [*models, self.model]), 1):
            card = read_checkpoint(path, lazily=True).get("card", {})
            rounds.append({"number": number, **{k: card.get(k) for k in ("cases", "held_out")}})
        return rounds
