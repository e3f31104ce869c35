"""Time every command through each interface, on a small folder and on a large one.

    python -m benchmarks.commands [folder] [pacs] [--files 10 10000] [--forms sonoswitch monai api]

The scans are phantoms, a tenth of them outlined and at least eight. The model is a U-Net at 64 px, so the
times show what SonoSwitch adds to a network's own. `folder` has them as PNG. `pacs` has them as DICOM in
Orthanc, and a model that marks what is dark and withholds nothing. `api` is already imported.
The overlays of 10,000 scans need 25 GB.
"""

import argparse
import json
import logging
import os
import re
import sqlite3
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import chdir, closing, contextmanager
from multiprocessing import get_context
from multiprocessing.process import BaseProcess
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import requests

from benchmarks.node import write_dicom_stills
from sonoswitch import api
from sonoswitch.scripts.config.options import WORKFLOWS
from sonoswitch.scripts.dataset.phantoms import Phantoms
from sonoswitch.scripts.files import BUNDLE_ROOT
from tests.helpers import SHORT_FORM, STOCK_FORM, flags, free_port
from tests.known_model import known, withholding_nothing
from tests.peers import Orthanc, is_listening, storescu_words, wait_until

Seconds = dict[str, float]

_SHORT = {"max_iters": 20, "image_size": 64}
_LESION_BRIGHTNESS = 0.15
_LOG, _PATIENCE_SECONDS = Path("command.log"), 3600


def _become(form: str, name: str, options: dict[str, Any]) -> None:
    with _LOG.open("w") as log:
        os.dup2(log.fileno(), sys.stdout.fileno())
    if form == "api":
        logging.basicConfig(stream=sys.stdout)
        logging.getLogger("sonoswitch").setLevel("INFO")
        api.run(name, **options)
        return
    config = str(BUNDLE_ROOT / "configs" / WORKFLOWS[name].config)
    words = [*STOCK_FORM, name, "--config_file", config] if form == "monai" else [*SHORT_FORM, name]
    os.execv(words[0], words + flags(**options))


@contextmanager
def _started(form: str, name: str, options: dict[str, Any]) -> Iterator[BaseProcess]:
    _LOG.write_text("")
    (process := get_context("fork").Process(target=_become, args=(form, name, options))).start()
    try:
        yield process
    finally:
        process.terminate()
        process.join()


def _seconds(form: str, name: str, **options: Any) -> float:
    """Time a command from its start to its exit."""
    started = time.perf_counter()
    with _started(form, name, options) as process:
        process.join()
    if process.exitcode:
        raise RuntimeError(f"{name} failed through {form}.")
    return time.perf_counter() - started


def _wait(server: BaseProcess, condition: Callable[[], object], pause_seconds: float = 0.05) -> None:
    wait_until(lambda: condition() or not server.is_alive(), _PATIENCE_SECONDS, pause_seconds)
    if not server.is_alive():
        raise RuntimeError("The server has ended.")


def _studio_seconds(form: str, scans: Path) -> float:
    """Time it until it has listed the scans."""
    started = time.perf_counter()
    with _started(form, "studio", {"dataset_dir": scans, "labels_dir": Path("drawn").absolute()}) as studio:
        _wait(studio, lambda: re.search(r"Open (\S+)\n", _LOG.read_text()))
        (address,) = re.findall(r"Open (\S+)\n", _LOG.read_text())
        requests.get(f"{address}api/scans", timeout=_PATIENCE_SECONDS).raise_for_status()
        return time.perf_counter() - started


def _listen_seconds(form: str, stills: list[Path], model: Path) -> float:
    """Time it until each still has been received and has its result."""

    def results() -> int:
        with closing(sqlite3.connect("node/index.sqlite", timeout=_PATIENCE_SECONDS)) as index:
            return index.execute("SELECT count(*) FROM results").fetchone()[0]

    started, port = time.perf_counter(), free_port()
    options = {"model": model, "port": port, "allow": "SCANNER", "output_dir": "node"}
    with _started(form, "listen", options) as node:
        _wait(node, lambda: is_listening(port))
        subprocess.run(storescu_words(port, *stills), check=True, capture_output=True)
        _wait(node, lambda: results() == len(stills), pause_seconds=0.2)
        return time.perf_counter() - started


def _in_a_folder(forms: list[str], scans: Path) -> Iterator[Seconds]:
    given = {"dataset_dir": scans}
    commands = {
        "check": given,
        "training": given | _SHORT | {"recipe": "switch-unet"},
        "promote": {"force": True},
        "inference": given,
        "evaluation": given,
        "suggest": given,
        "export": given,
        "compare": given | _SHORT | {"recipes": "supervised-unet,switch-unet"},
    }
    for form in forms:
        with TemporaryDirectory() as home, chdir(home):
            seconds = {name: _seconds(form, name, **options) for name, options in commands.items()}
            yield seconds | {"studio": _studio_seconds(form, scans)}


def _with_a_pacs(forms: list[str], scans: Path) -> Iterator[Seconds]:
    model, count = Path("model").absolute(), len(list(scans.glob("*[0-9].png")))
    _seconds(
        "api", "training", recipe="supervised-unet", output_dir=model, **_SHORT | known(_LESION_BRIGHTNESS)
    )
    withholding_nothing(model)
    stills = [still.absolute() for still in write_dicom_stills(scans, count)]
    for form in forms:
        with TemporaryDirectory() as home, chdir(home), Orthanc("pacs") as pacs:
            pacs.add(*stills)
            commands = {
                "pull": {"pacs": pacs.address, "output_dir": "pulled"},
                "inference": {"model": model, "dataset_dir": "pulled", "output_dir": "results"},
                "send": {"pacs": pacs.address, "results_dir": "results", "unreviewed": True},
                "status": {"results_dir": "results"},
            }
            seconds = {name: _seconds(form, name, **options) for name, options in commands.items()}
            sent = pacs.ask("/statistics").json()["CountInstances"] - count
        with TemporaryDirectory() as home, chdir(home):  # The first results have left the disk.
            yield seconds | {"listen": _listen_seconds(form, stills, model), "objects_sent": sent}


def main() -> None:
    """Print a line of JSON for each size, setting and interface."""
    settings = {"folder": _in_a_folder, "pacs": _with_a_pacs}
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("settings", nargs="*", choices=list(settings))
    parser.add_argument("--files", type=int, nargs="+", default=[10, 10_000])
    parser.add_argument("--forms", nargs="+", default=["sonoswitch", "monai", "api"])
    options = parser.parse_args()
    os.environ["TCP_NODELAY"] = "1"  # Without it, DCMTK and not the receiver would set the rate.
    for files in options.files:
        with TemporaryDirectory() as work, chdir(work):
            scans = Phantoms(count=files, outlined=max(8, files // 10), seed=1).write(Path(work, "scans"))
            for setting in options.settings or settings:
                for seconds, form in zip(settings[setting](options.forms, scans), options.forms, strict=True):
                    rounded = {name: round(own, 1) for name, own in seconds.items()}
                    print(json.dumps({"files": files, "through": form, **rounded}), flush=True)


if __name__ == "__main__":
    main()
