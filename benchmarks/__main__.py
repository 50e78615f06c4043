"""Time each feature beside its rival, and print one Markdown table.

MMRESWVL_DATA=DIR python -m benchmarks [PART ...]
"""

import argparse
import os
import tempfile
from importlib import import_module
from pathlib import Path

PARTS = ("prepare", "training", "scale", "inference", "streaming", "scoring")


def figure(row: dict, who: str) -> str:
    if f"{who}_s" not in row:
        return ""
    memory = f", {row[f'{who}_mb']:.0f} MB" if f"{who}_mb" in row else ""
    return f"{row[f'{who}_s']:.3g} s{memory}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"any of {', '.join(PARTS)}")
    parts = parser.parse_args().parts or PARTS
    if "MMRESWVL_DATA" not in os.environ or set(parts) - set(PARTS):
        parser.error(f"set MMRESWVL_DATA to the folder of real samples; the parts are {PARTS}")
    print("| Work | Ours | Rival | Its time | Ratio | Goal | Note |\n" + "|---" * 7 + "|")
    for part in parts:
        with tempfile.TemporaryDirectory() as scratch:
            for row in import_module(f"benchmarks.{part}").measure(Path(scratch)):
                verdict = ["", ""]
                if "rival_s" in row:
                    ratio = float(row["rival_s"] / row["ours_s"])
                    verdict = [
                        f"{ratio:.2f}",
                        f"{row['goal']:g}" + ", missed" * (ratio < row["goal"]),
                    ]
                sides = [figure(row, "ours"), row.get("rival", ""), figure(row, "rival")]
                print(
                    "| " + " | ".join([row["work"], *sides, *verdict, row["note"]]) + " |",
                    flush=True,
                )


if __name__ == "__main__":
    main()
