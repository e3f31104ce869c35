"""Time `inference` from file to file, against a U-Net's literal forward pass or against nnU-Net.

    python -m benchmarks.inference MODEL FOLDER [--nnunet WORK_DIR --nnunet_bin DIR] [--amp]

A command's time for an image is that on many, less that on one, so that neither side pays for its start.
SonoSwitch segments all the PNG images in the folder, with masks, tables and report; `nnUNetv2_predict`, at
its defaults, a sample.
"""

import argparse
import json
import os
import shutil
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import torch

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


def _command_seconds(pictures: list[Path], words: list[object], **environment: str) -> float:
    """`words` is a command line with {} for its input, and {}/out for its output."""
    times = []
    for sample in (pictures[:1], pictures):
        with TemporaryDirectory() as folder:
            for number, path in enumerate(sample):
                shutil.copy(path, f"{folder}/case{number}_0000.png")
            line = [str(word).replace("{}", folder) for word in words]
            run = partial(subprocess.run, line, env=os.environ | environment, check=True, capture_output=True)
            times.append(_seconds(run))
    return (times[1] - times[0]) / (len(pictures) - 1)


def _nnunet_seconds(options: argparse.Namespace, pictures: list[Path], *flags: str) -> float:
    names = {f"nnUNet_{name}": str(options.nnunet / name) for name in ("raw", "preprocessed", "results")}
    words = [options.nnunet_bin / "nnUNetv2_predict", "-i", "{}", "-o", "{}/out", "-d", 1, "-c", "2d"]
    return _command_seconds(pictures, [*words, "-f", "all", "-device", "cpu", *flags], **names)


def main() -> None:
    """Print the seconds per image, and how many times as fast SonoSwitch is, as JSON."""
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("model")
    parser.add_argument("folder", type=Path)
    parser.add_argument("--amp", action="store_true")
    parser.add_argument("--nnunet", type=Path, help="the work folder of benchmarks/nnunet.py")
    parser.add_argument("--nnunet_bin", type=Path, help="the bin/ of nnU-Net's environment")
    options = parser.parse_args()
    done = [path for path in sorted(options.folder.rglob("*.png")) if "_mask" not in path.name]
    words = [
        Path(sys.executable).with_name("sonoswitch"),
        "inference",
        "--dataset_dir",
        "{}",
        "--device",
        "cpu",
    ]
    own = _command_seconds(
        done, [*words, "--output_dir", "{}/out", "--model", options.model, "--amp", options.amp]
    )
    if options.nnunet:
        sample = done[:: max(1, len(done) // _NNUNET_IMAGES)]
        peers = {"nnunet": _nnunet_seconds(options, sample)}
        peers["nnunet_without_mirroring"] = _nnunet_seconds(options, sample, "--disable_tta")
    else:
        peers = {"literal_forward": _literal_seconds()}
    speedups = {name: seconds / own for name, seconds in peers.items()}
    print(json.dumps({"images": len(done), "seconds": {"sonoswitch": own, **peers}, "speedup": speedups}))


if __name__ == "__main__":
    main()
