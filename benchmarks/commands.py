"""Time every command through each interface, on a small folder and on a large one.

    python -m benchmarks.commands [--files 10 10000] [--forms sonoswitch monai api]

The folders are phantoms, a tenth of them outlined and at least eight. The model is the demo's small U-Net
after 20 steps, so the times show what SonoSwitch adds to a network's own. `api` is already imported.
"""

import argparse
import contextlib
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from sonoswitch import api
from sonoswitch.scripts.config.options import WORKFLOWS
from sonoswitch.scripts.dataset.phantoms import Phantoms
from sonoswitch.scripts.files import BUNDLE_ROOT

_SHORT = {"max_iters": 20, "image_size": 64}
_OPTIONS: dict[str, dict[str, Any]] = {
    "promote": {"force": True},
    "inference": {"output_dir": "results"},
    "training": {"recipe": "switch-unet", **_SHORT},
    "compare": {"recipes": "supervised-unet,switch-unet", **_SHORT},
}
_ORDER = ("check", "training", "promote", "inference", "status", "evaluation", "suggest", "export", "compare")


def _run(form: str, name: str, options: dict[str, Any]) -> None:
    if form == "api":
        api.run(name, **options)
        return
    words = [Path(sys.executable).with_name("sonoswitch"), name]
    if form == "monai":
        config = BUNDLE_ROOT / "configs" / WORKFLOWS[name].config
        words = [sys.executable, "-m", "monai.bundle", "run", name, "--config_file", config]
    words += [word for id, value in options.items() for word in (f"--{id}", value)]
    subprocess.run(list(map(str, words)), check=True, stdout=subprocess.DEVNULL)


def _seconds(form: str, name: str, scans: Path) -> float:
    started = time.perf_counter()
    _run(
        form, name, _OPTIONS.get(name, {}) | ({} if name in ("promote", "status") else {"dataset_dir": scans})
    )
    return time.perf_counter() - started


def main() -> None:
    """Print a line of seconds for each size and interface."""
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--files", type=int, nargs="+", default=[10, 10_000])
    parser.add_argument("--forms", nargs="+", default=["sonoswitch", "monai", "api"])
    options = parser.parse_args()
    print(f"{'':18}", *(f"{name:>10}" for name in _ORDER))
    for files in options.files:
        phantoms = Phantoms(count=files, outlined=max(8, files // 10), seed=1)
        scans = phantoms.write()
        for form in options.forms:
            with TemporaryDirectory() as home, contextlib.chdir(home):
                times = [f"{_seconds(form, name, scans):10.1f}" for name in _ORDER]
            print(f"{files:6} {form:11}", *times, flush=True)


if __name__ == "__main__":
    main()
