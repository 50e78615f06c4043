"""The same as `mmreswvl train`."""

import runpy
import sys

if __name__ == "__main__":
    sys.argv[:1] = ["mmreswvl", "train"]
    runpy.run_module("mmreswvl", run_name="__main__")
