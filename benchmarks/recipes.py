"""Cross-validate recipes by operation on a small dataset in Cholec80's layout.

python -m benchmarks.recipes DATA_ROOT [RECIPE ...]

Each operation is scored once. The next one validates, and the others train, so nothing is chosen
on the scored fold. Finished folds are kept in the work_dir and not run again.
"""

import argparse
import json
import resource
import subprocess
import sys
from pathlib import Path
from statistics import mean, stdev

# The paper's 50 epochs are for 70,000 frames and a GPU.
RECIPES = {
    "reswvl_o": ["reswvl_o_cholec80", "stage1.train_cfg.max_epochs=3"],
    "reswvl_plus": ["reswvl_plus_cholec80", "stage1.train_cfg.max_epochs=3"],
    "clip_frozen": ["clip_frozen_cholec80"],
}


def run_fold(recipe: str, fold: int, numbers: list[int], args: argparse.Namespace) -> dict:
    folder = args.work_dir / recipe / f"fold{fold}"
    if not (folder / "cpu_s.txt").exists():
        test, val, *train = numbers[fold:] + numbers[:fold]
        config, *options = RECIPES[recipe]
        options += [f"data_root={args.data_root}", f"cache_dir={args.work_dir / 'cache'}"]
        options += [
            f"splits.train={train}".replace(" ", ""),
            f"splits.val={val}",
            f"splits.test={test}",
        ]
        flags = ["--seed", "0", "--overwrite", "--work-dir", str(folder), *["--amp"] * args.amp]
        shared = args.work_dir / "reswvl_o" / f"fold{fold}"
        if recipe == "reswvl_plus" and (shared / "cpu_s.txt").exists():  # Stage 1 is the same.
            options.append(f"stage1.checkpoint={shared / 'stage1' / 'best.pth'}")
        start = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
        command = [sys.executable, "-m", "mmreswvl", "train", config, *flags]
        subprocess.run([*command, "--cfg-options", *options], check=True, stdout=sys.stderr)
        spent = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - start
        (folder / "cpu_s.txt").write_text(str(spent))
    scores = json.loads((folder / "scores.json").read_text())
    return {
        "accuracy": scores["accuracy"]["mean"],
        "jaccard": scores["absent_phases_skipped"]["jaccard"]["mean"],
        "with_prior": scores["online_prior"]["accuracy"]["mean"],
        "cpu_s": float((folder / "cpu_s.txt").read_text()),
    }


def spread(values: list[float]) -> str:
    return f"{mean(values):.1f} ± {stdev(values):.1f}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data_root", type=Path)
    parser.add_argument(
        "recipes", nargs="*", default=list(RECIPES), help="the first is the baseline"
    )
    parser.add_argument("--work-dir", type=Path, default=Path("work_dirs/recipes"))
    parser.add_argument("--amp", action="store_true")
    args = parser.parse_args()
    numbers = sorted(int(path.stem[5:]) for path in args.data_root.glob("videos/video*.mp4"))

    print("| Recipe | Accuracy | By fold | Gain | Jaccard | With prior, online | CPU minutes |")
    print("|---" * 7 + "|")
    baseline = None
    for recipe in args.recipes:
        folds = [run_fold(recipe, fold, numbers, args) for fold in range(len(numbers))]
        column = {key: [fold[key] for fold in folds] for key in folds[0]}
        accuracies = column["accuracy"]
        gain = (
            spread([a - b for a, b in zip(accuracies, baseline, strict=True)]) if baseline else ""
        )
        baseline = baseline or accuracies
        cells = [f"`{recipe}`", spread(accuracies), ", ".join(f"{a:.0f}" for a in accuracies), gain]
        cells += [spread(column["jaccard"]), spread(column["with_prior"])]
        print(f"| {' | '.join(cells)} | {sum(column['cpu_s']) / 60:.0f} |", flush=True)


if __name__ == "__main__":
    main()
