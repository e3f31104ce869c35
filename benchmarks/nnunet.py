"""Give nnU-Net v2 the outlines and the minutes that `switch` had, and write its masks for scoring.

    python benchmarks/nnunet.py busi nnunet-work [--outlines 25] [--minutes 30]
    sonoswitch evaluation --dataset_dir busi --pred_dir nnunet-work/masks --split test

Run the first in an environment with `nnunetv2==2.6.0` and `dynamic-network-architectures<0.4`. The
folder needs lists, and each mask beside its picture. nnU-Net plans its own 2D network and trains on all
the outlines. Only the length of its schedule changes: the rate decays over the steps that fit.
"""

import argparse
import glob
import json
import os
import time
from pathlib import Path
from typing import Any

import numpy as np
import torch
from PIL import Image

DATASET = "Dataset001_Outlines"
_EPOCHS, _WARM_UP_STEPS, _TIMED_STEPS = 50, 3, 15


def _listed(folder: Path, side: str) -> list[Path]:
    return [folder / line for line in (folder / f"{side}.txt").read_text(encoding="utf-8").splitlines()]


def _convert(pictures: list[Path], raw: Path) -> None:
    for name in ("imagesTr", "labelsTr"):
        (raw / name).mkdir(parents=True, exist_ok=True)
    for number, path in enumerate(pictures):
        masks = path.parent.glob(f"{glob.escape(path.stem)}_mask*")
        lesion = np.any([np.asarray(Image.open(mask).convert("L")) > 127 for mask in masks], axis=0)
        Image.open(path).convert("L").save(raw / f"imagesTr/case{number}_0000.png")
        Image.fromarray(lesion.astype(np.uint8)).save(raw / f"labelsTr/case{number}.png")
    description = {"channel_names": {"0": "ultrasound"}, "labels": {"background": 0, "lesion": 1}}
    description |= {"numTraining": len(pictures), "file_ending": ".png"}
    (raw / "dataset.json").write_text(json.dumps(description))


def _trainer() -> Any:
    from nnunetv2.run.run_training import get_trainer_from_args

    return get_trainer_from_args(DATASET, "2d", "all", device=torch.device("cpu"))


def _steps_within(minutes: float) -> int:
    trainer, marks = _trainer(), []
    trainer.on_train_start()
    for _ in range(_WARM_UP_STEPS + _TIMED_STEPS):
        trainer.train_step(next(trainer.dataloader_train))
        marks.append(time.perf_counter())
    return round(60 * minutes / np.median(np.diff(marks[_WARM_UP_STEPS:])))


def _train(steps: int) -> str:
    trainer = _trainer()
    trainer.num_epochs, trainer.num_iterations_per_epoch = _EPOCHS, -(-steps // _EPOCHS)
    trainer.num_val_iterations_per_epoch = 1  # With the fold `all`, validation chooses nothing.
    trainer.run_training()
    return trainer.output_folder_base


def _segment(model: str, folder: Path, output: Path) -> None:
    from nnunetv2.inference.predict_from_raw_data import nnUNetPredictor

    pictures = _listed(folder, "test") + _listed(folder, "train")
    masks = [output / path.relative_to(folder).with_suffix("") for path in pictures]
    for mask in masks:
        mask.parent.mkdir(parents=True, exist_ok=True)
    predictor = nnUNetPredictor(device=torch.device("cpu"), allow_tqdm=False)
    predictor.initialize_from_trained_model_folder(model, ["all"])
    predictor.predict_from_files(
        [[str(path)] for path in pictures],
        list(map(str, masks)),
        num_processes_preprocessing=1,
        num_processes_segmentation_export=1,
    )


def main() -> None:
    """Convert, plan, train and segment."""
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("dataset_dir", type=Path)
    parser.add_argument("work_dir", type=Path)
    parser.add_argument("--outlines", type=int, default=25, help="how many lines of train.txt")
    parser.add_argument("--minutes", type=float, default=30)
    parser.add_argument("--steps", type=int, help="in place of --minutes")
    options = parser.parse_args()
    work = options.work_dir.resolve()
    os.environ.update({f"nnUNet_{name}": str(work / name) for name in ("raw", "preprocessed", "results")})
    os.environ["nnUNet_n_proc_DA"] = "1"  # noqa: SIM112
    from nnunetv2.experiment_planning import plan_and_preprocess_api as planning  # It reads those names.

    _convert(_listed(options.dataset_dir, "train")[: options.outlines], work / "raw" / DATASET)
    planning.extract_fingerprints([1], num_processes=1)
    planning.preprocess([1], planning.plan_experiments([1]), ["2d"], [1])
    steps = options.steps or _steps_within(options.minutes)
    print(f"Training for {steps} steps.", flush=True)
    _segment(_train(steps), options.dataset_dir, work / "masks")


if __name__ == "__main__":
    main()
