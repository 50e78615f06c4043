"""Time each feature beside its rival, and print one Markdown table.

MMRESWVL_DATA=DIR python -m benchmarks [PART ...]
"""

import argparse
import os
import tempfile
import traceback
from importlib import import_module
from pathlib import Path

from benchmarks.harness import ALLOCATOR

PARTS = (
    *("study", "predict", "prepare", "features", "training"),
    *("scale", "streaming", "scoring", "readers", "review"),
)


def figure(row: dict, who: str) -> str:
    if (seconds := row.get(f"{who}_s")) is None:
        return ""
    if seconds < 0.1:
        time = f"{1000 * seconds:.3g} ms"
    else:
        time = f"{seconds:.3g} s" if seconds < 600 else f"{seconds / 60:.1f} min"
    return f"{time}, {row[f'{who}_mb']:.0f} MB" if f"{who}_mb" in row else time


def as_markdown(row: dict) -> str:
    ratio = f"{row['rival_s'] / row['ours_s']:.2f}" if "rival_s" in row else ""
    sides = [figure(row, "ours"), row.get("rival", ""), figure(row, "rival")]
    return f"| {' | '.join([row['work'], *sides, ratio, row['note']])} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"any of {', '.join(PARTS)}")
    parts = parser.parse_args().parts or PARTS
    if "MMRESWVL_DATA" not in os.environ or set(parts) - set(PARTS):
        parser.error(f"set MMRESWVL_DATA to the folder of real samples; the parts are {PARTS}")
    os.environ.update(ALLOCATOR)  # For every process that is timed.
    print("| Work | Ours | Rival | Its time | Ratio | Note |\n" + "|---" * 6 + "|")
    failed = []
    with tempfile.TemporaryDirectory() as scratch:
        for part in parts:
            (folder := Path(scratch, part)).mkdir()
            try:
                for row in import_module(f"benchmarks.{part}").measure(folder):
                    print(as_markdown(row), flush=True)
            except Exception:  # The other parts are still worth having.
                traceback.print_exc()
                failed.append(part)
    if failed:
        raise SystemExit(f"These parts failed: {', '.join(failed)}")


if __name__ == "__main__":
    main()
