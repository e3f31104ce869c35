"""Time `inference` from file to file, against a U-Net's literal forward pass or against nnU-Net.

    python -m benchmarks.inference MODEL FOLDER [--nnunet WORK_DIR --nnunet_bin DIR] [--amp]

SonoSwitch's time is that of `api.run` on the whole folder, with loading the model, the masks, the tables
and the report. nnU-Net's is that of `nnUNetv2_predict` at its defaults on a sample, less that on one image,
so it does not pay for its start.
"""

import argparse
import csv
import json
import os
import statistics
import subprocess
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path
from tempfile import TemporaryDirectory

import torch
from PIL import Image

from tests.literal import PlainUNet

_NNUNET_IMAGES = 33


def _seconds(work: Callable[[], object]) -> float:
    started = time.perf_counter()
    work()
    return time.perf_counter() - started


@torch.no_grad()
def _literal_seconds() -> float:
    """Give it the batch size that suits it best."""
    network, times = PlainUNet(2).eval(), []
    for images in (torch.rand(size, 1, 256, 256) for size in (1, 4, 8)):
        times.append(statistics.median(_seconds(lambda x=images: network(x)) for _ in range(9)) / len(images))
    return min(times)


def _own_seconds(options: argparse.Namespace) -> tuple[float, list[Path]]:
    from sonoswitch import api

    values = {"model": options.model, "dataset_dir": options.folder, "amp": options.amp, "device": "cpu"}
    with TemporaryDirectory() as output:
        seconds = _seconds(lambda: api.run("inference", output_dir=output, tracking_uri="none", **values))
        with Path(output, "results.csv").open(encoding="utf-8") as table:
            done = [options.folder / row["input"] for row in csv.DictReader(table) if row["status"] == "ok"]
    return seconds / len(done), done


def _nnunet_seconds(options: argparse.Namespace, pictures: list[Path], *flags: str) -> float:
    names = {f"nnUNet_{name}": str(options.nnunet / name) for name in ("raw", "preprocessed", "results")}
    times = []
    for sample in (pictures[:1], pictures):
        with TemporaryDirectory() as folder:
            for number, path in enumerate(sample):
                Image.open(path).convert("L").save(f"{folder}/case{number}_0000.png")
            words = [options.nnunet_bin / "nnUNetv2_predict", "-i", folder, "-o", f"{folder}/masks", *flags]
            words += ["-d", "1", "-c", "2d", "-f", "all", "-device", "cpu"]
            started = time.perf_counter()
            subprocess.run(words, env=os.environ | names, check=True, capture_output=True)
            times.append(time.perf_counter() - started)
    return (times[1] - times[0]) / (len(pictures) - 1)


def main() -> None:
    """Print the seconds per image, and how many times as fast SonoSwitch is, as JSON."""
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("model")
    parser.add_argument("folder", type=Path)
    parser.add_argument("--amp", action="store_true")
    parser.add_argument("--nnunet", type=Path, help="the work folder of benchmarks/nnunet.py")
    parser.add_argument("--nnunet_bin", type=Path, help="the bin/ of nnU-Net's environment")
    options = parser.parse_args()
    own, done = _own_seconds(options)
    if options.nnunet:
        sample = done[:: max(1, len(done) // _NNUNET_IMAGES)]
        peers = {"nnunet": _nnunet_seconds(options, sample)}
        peers["nnunet_without_mirroring"] = _nnunet_seconds(options, sample, "--disable_tta")
    else:
        with ProcessPoolExecutor(1, get_context("spawn")) as apart:  # Away from our allocator settings.
            peers = {"literal_forward": apart.submit(_literal_seconds).result()}
    speedups = {name: seconds / own for name, seconds in peers.items()}
    print(json.dumps({"images": len(done), "seconds": {"sonoswitch": own, **peers}, "speedup": speedups}))


if __name__ == "__main__":
    main()
