"""Measure `listen`: its rate against pynetdicom's storescp, its delay, and what it loses when it is killed.

    python -m benchmarks.node speed MODEL FOLDER [--stills 300]
    python -m benchmarks.node trial MODEL FOLDER [--stills 1000]

The stills are the folder's PNG images, as uncompressed DICOM. DCMTK sends them, and Orthanc is the PACS.
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
import time
from contextlib import chdir
from itertools import cycle, islice
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from PIL import Image

from tests import dicoms
from tests.helpers import SHORT_FORM, flags, free_port
from tests.peers import Node, Orthanc, is_listening, storescu_words, wait_until
from tests.trial import run_trial

_ROUNDS, _SINGLE_STILLS, _STILLS_IN_A_STUDY = 5, 20, 5


class CommandNode(Node):
    """The command itself, as an operator starts it."""

    def launch(self) -> int:
        words = [*SHORT_FORM, "listen", *flags(**self.options)]
        log = [(os.POSIX_SPAWN_OPEN, 1, "node.log", os.O_WRONLY | os.O_APPEND | os.O_CREAT, 0o600)]
        return os.posix_spawn(words[0], words, os.environ, file_actions=log)


def write_dicom_stills(folder: Path, count: int) -> list[Path]:
    """Write a folder's pictures into `stills/`, as often as it takes, five to a study."""
    pictures = [path for path in sorted(folder.rglob("*.png")) if "mask" not in str(path.relative_to(folder))]
    files = []
    for number, path in enumerate(islice(cycle(pictures), count)):
        pixels = np.asarray(Image.open(path).convert("L"))
        region = dicoms.region(0, 0, pixels.shape[1] - 1, pixels.shape[0] - 1, 0.008, 0.008)
        study = number // _STILLS_IN_A_STUDY
        tags = {"PatientID": str(study), "StudyInstanceUID": f"2.25.{study + 1}"}
        still = dicoms.ultrasound(pixels, SequenceOfUltrasoundRegions=[region], **tags)
        files.append(dicoms.write(f"stills/{number}.dcm", still))
    return files


def _rate(port: int, files: list[Path], senders: int) -> float:
    """Return the stills acknowledged in a second."""
    started = time.perf_counter()
    commands = (storescu_words(port, *files[n::senders]) for n in range(senders))
    running = [subprocess.Popen(own, stdout=subprocess.DEVNULL, stderr=subprocess.STDOUT) for own in commands]
    if any([sender.wait() for sender in running]):  # noqa: C419  Each must end.
        raise RuntimeError("A still was not acknowledged.")
    return len(files) / (time.perf_counter() - started)


def _storescp_rate(files: list[Path], senders: int) -> float:
    port = free_port()
    with TemporaryDirectory(dir=".") as folder:
        words = ["-m", "pynetdicom", "storescp", str(port), "-ba", "127.0.0.1", "-od", folder, "-q"]
        with subprocess.Popen([sys.executable, *words]) as server:
            try:
                wait_until(lambda: is_listening(port))
                return _rate(port, files, senders)
            finally:
                server.kill()


def _listen_rate(model: str, files: list[Path], senders: int) -> float:
    with TemporaryDirectory(dir=".") as folder, CommandNode(model=model, output_dir=folder) as node:
        return _rate(node.port, files, senders)


def _delays(model: str, files: list[Path]) -> list[float]:
    """Return the seconds from starting to send a still until it has its row, which is written last."""
    delays = []
    with CommandNode(model=model) as node:
        for count, file in enumerate(files, 1):
            time.sleep(1)
            started = time.perf_counter()
            _rate(node.port, [file], 1)
            wait_until(lambda n=count: Path("out/results.csv").exists() and _rows_done() == n)
            delays.append(time.perf_counter() - started)
    return delays


def _rows_done() -> int:
    return Path("out/results.csv").read_bytes().count(b",ok,")


def _speed(model: str, files: list[Path]) -> dict[str, object]:
    found: dict[str, object] = {"megabytes_a_still": round(files[0].stat().st_size / 1e6, 2)}
    for senders in (1, 4):
        rates = [
            (_listen_rate(model, files, senders), _storescp_rate(files, senders)) for _ in range(_ROUNDS)
        ]
        found[f"{senders}_senders"] = {
            "listen_and_storescp_per_second": np.round(rates, 1).tolist(),
            "median_ratio": round(statistics.median(own / theirs for own, theirs in rates), 2),
        }
    delays = _delays(model, files[:: -(-len(files) // _SINGLE_STILLS)])
    return found | {
        "delay_seconds": {"median": round(statistics.median(delays), 2), "longest": round(max(delays), 2)}
    }


def _trial(model: str, files: list[Path]) -> dict[str, object]:
    with Orthanc("pacs") as pacs:
        node = CommandNode(model=model, pacs=pacs.address, unreviewed=True)
        return run_trial(files, node, pacs, kills=10, outage_seconds=60, seed=0, patience_seconds=3600)


def main() -> None:
    """Print the figures as JSON."""
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("what", choices=["speed", "trial"])
    parser.add_argument("model", type=Path)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--stills", type=int)
    options = parser.parse_args()
    measure, count = {"speed": (_speed, 300), "trial": (_trial, 1000)}[options.what]
    model, folder = str(options.model.resolve()), options.folder.resolve()
    os.environ["TCP_NODELAY"] = "1"  # Without it, DCMTK and not the receiver would set the rate.
    with TemporaryDirectory() as work, chdir(work):
        print(json.dumps(measure(model, write_dicom_stills(folder, options.stills or count)), indent=2))


if __name__ == "__main__":
    main()
