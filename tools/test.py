"""The same as `mmreswvl test`."""

import runpy
import sys

if __name__ == "__main__":
    sys.argv[:1] = ["mmreswvl", "test"]
    runpy.run_module("mmreswvl", run_name="__main__")
