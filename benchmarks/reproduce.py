"""Run all that needs a GPU, unattended, and print each result as it comes.

    python -m benchmarks.reproduce DATA [--work runs/reproduce] [--only NAME ...] [options of training]

DATA holds whichever of `busi`, `ddti`, `uclm` and `acdc` you have, each with its lists. First come the checks
and timings, then the default recipe, and last the papers' schedules. A failure stops nothing else. The same
command resumes.
"""

import argparse
import json
import random
import shutil
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

_SONOSWITCH = [sys.executable, "-c", "from sonoswitch.scripts.commands.launcher import main; main()"]
_READING = {"uclm": ["--patient_pattern", "^(....)_"], "acdc": ["--empty_frames", "background"]}
_FIGURES = ("dice", "false_alarms", "missed", "found", "withheld", "presence_auroc")


class Trial(NamedTuple):
    """A run, and the split that scores it. A `draw` above 0 shuffles which images are outlined."""

    data: str
    recipe: str
    labeled_ratio: float
    split: str
    draw: int = 0

    @property
    def name(self) -> str:
        return f"{self.data}-{self.recipe}-{self.labeled_ratio}-{self.draw}"


_TRIALS = [
    Trial("uclm", "switch", 0.147, "val"),
    Trial("uclm", "switch", 0.105, "val"),
    *(Trial(data, "switch", 0.05, "hidden", draw) for draw in (0, 1) for data in ("busi", "ddti")),
    *(Trial("busi", recipe, 0.05, "hidden") for recipe in ("supervised", "supervised-unet", "switch-unet")),
    *(Trial("acdc", recipe, 0.2, "test") for recipe in ("supervised-vit", "3d-vit")),
]


def _folder(trial: Trial, data: Path, work: Path) -> Path:
    if not trial.draw:
        return data / trial.data
    drawn = shutil.copytree(data / trial.data, work / f"{trial.data}-{trial.draw}", dirs_exist_ok=True)
    lines = (drawn / "train.txt").read_text(encoding="utf-8").splitlines()
    random.Random(trial.draw).shuffle(lines)
    (drawn / "train.txt").write_text("\n".join(lines), encoding="utf-8")
    return drawn


def _figures(trial: Trial, folder: Path, run: Path, training_options: list[str]) -> dict[str, object]:
    common = ["--dataset_dir", folder, "--tracking_uri", "none", *_READING.get(trial.data, ())]
    scores, log = run.with_name(f"{run.name}-scores"), run.with_name(f"{run.name}.log")
    training = ["--recipe", trial.recipe, "--labeled_ratio", str(trial.labeled_ratio), *training_options]
    commands = (
        ["training", *training, "--output_dir", run],
        ["evaluation", "--model", run, "--split", trial.split, "--output_dir", scores],
    )
    with log.open("a") as stream:
        if any(
            subprocess.call([*_SONOSWITCH, *own, *common], stdout=stream, stderr=stream) for own in commands
        ):
            return {"failed": str(log)}
    metrics = json.loads((scores / "metrics.json").read_bytes())
    return {name: metrics[name] for name in _FIGURES}


def main() -> None:
    """Print a line of JSON for each result. The exit status is 1 if anything failed."""
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0], allow_abbrev=False)
    parser.add_argument("data", type=Path)
    parser.add_argument("--work", type=Path, default=Path("runs/reproduce"))
    parser.add_argument("--only", nargs="+", default=[""], help="parts of the names, or gpu, or stills")
    options, training_options = parser.parse_known_args()
    options.work.mkdir(parents=True, exist_ok=True)

    def is_wanted(name: str) -> bool:
        return any(part in name for part in options.only)

    def benchmark(name: str, *words: Path) -> bool:
        return is_wanted(name) and subprocess.call([sys.executable, "-m", f"benchmarks.{name}", *words]) != 0

    failed, is_timed = benchmark("gpu"), False
    for trial in (own for own in _TRIALS if is_wanted(own.name) and (options.data / own.data).is_dir()):
        run = options.work / trial.name
        figures = _figures(trial, _folder(trial, options.data, options.work), run, training_options)
        print(json.dumps({"trial": trial.name, "split": trial.split, **figures}), flush=True)
        failed |= "failed" in figures
        if not is_timed and "failed" not in figures:
            failed, is_timed = benchmark("stills", run) or failed, True
    raise SystemExit(failed)


if __name__ == "__main__":
    main()
