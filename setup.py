"""Puts the configs and scripts where `mim` and `mmreswvl train NAME` look for them."""

import shutil
from pathlib import Path

from setuptools import setup
from setuptools.command.build_py import build_py


class BuildWithMimFiles(build_py):
    def run(self):
        super().run()
        for folder in ("configs", "tools"):
            target = Path(self.build_lib, "mmreswvl", ".mim", folder)
            shutil.rmtree(target, ignore_errors=True)
            shutil.copytree(folder, target, ignore=shutil.ignore_patterns("__pycache__"))


setup(cmdclass={"build_py": BuildWithMimFiles})
