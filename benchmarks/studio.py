"""Measure how long the studio keeps a person waiting, in Chromium.

    python -m benchmarks.studio WORK_DIR [--scans 20000] [--outlines 30] [--pause_seconds 1]

The folder holds that many DICOM stills of 800 x 600 px, none outlined. On each scan a simulated person draws
a box, clicks twice and goes on, and pauses before each deed. The page's own clock times a deed, from the
mouse or key until the outline is saved and shown, or the next scan is. The outliner learns meanwhile.
"""

import argparse
import json
import os
import re
import shutil
import subprocess
import time
from collections import defaultdict
from contextlib import chdir
from pathlib import Path

import numpy as np
from PIL import Image
from selenium.webdriver import Keys

from tests import dicoms
from tests.browsers import Person, chromium
from tests.helpers import PHANTOM, SHORT_FORM

_PICTURES = 200
_STOPWATCH = """
    const start = (event) => (window.began = event.timeStamp);
    for (const name of ["pointerup", "keydown"]) addEventListener(name, start, true);
    const stop = () => (window.tookMs = performance.now() - window.began);
    new MutationObserver(stop).observe(document.body, { attributeFilter: ["aria-busy"] });"""
_DEEDS = {
    "box": lambda person: person.draw((150, 200), (400, 550)),
    "first click": lambda person: person.draw((300, 570)),
    "second click": lambda person: person.draw((420, 400)),
    "next scan": lambda person: person.press(Keys.ENTER),
}


def _write_scans(count: int) -> None:
    """Beyond the first few hundred they are hard links, to spare the disk."""
    pixels = np.asarray(Image.fromarray(PHANTOM).resize((800, 600), Image.Resampling.BICUBIC))
    for number in range(count):
        path = Path(f"scans/{number // 20}/IM_{number}")
        path.parent.mkdir(parents=True, exist_ok=True)
        if number < _PICTURES:
            dicoms.write(path, dicoms.ultrasound(np.roll(pixels, number, 1), PatientID=f"P{number}"))
        else:
            path.hardlink_to(f"scans/{number % _PICTURES // 20}/IM_{number % _PICTURES}")


def _waits_ms(person: Person, *, outlines: int, pause_seconds: float) -> dict[str, dict[str, float]]:
    person.until(lambda: "The outliner is ready" in person.text()).press(Keys.RIGHT)
    person.browser.execute_script(_STOPWATCH)
    waits = defaultdict(list)
    for _ in range(outlines):
        for name, deed in _DEEDS.items():
            time.sleep(pause_seconds)
            deed(person)
            waits["click" if "click" in name else name].append(person.browser.execute_script("return tookMs"))
    return {
        name: {"median": round(np.median(own)), "95th": round(np.percentile(own, 95))}
        for name, own in waits.items()
    }


def main() -> None:
    """Print the figures as JSON."""
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("work_dir", type=Path)
    parser.add_argument("--scans", type=int, default=20_000)
    parser.add_argument("--outlines", type=int, default=30)
    parser.add_argument("--pause_seconds", type=float, default=1)
    options = parser.parse_args()
    (home := options.work_dir / str(options.scans)).mkdir(parents=True, exist_ok=True)
    words = [*SHORT_FORM, "studio", "--dataset_dir", "scans", "--labels_dir", "drawn", "--model", "none"]
    with chdir(home), chromium() as browser:
        if not Path("scans").exists():
            _write_scans(options.scans)
        shutil.rmtree("drawn", ignore_errors=True)
        browser.set_window_size(1366, 860)
        started = time.perf_counter()
        with subprocess.Popen(words, stdout=subprocess.PIPE, text=True) as process:
            try:
                address, served = re.findall(r"http\S+", process.stdout.readline())[0], time.perf_counter()
                person = Person(browser).open(address)
                seconds = {"to_address": served - started, "then_to_first_scan": time.perf_counter() - served}
                waits = _waits_ms(person, outlines=options.outlines, pause_seconds=options.pause_seconds)
            finally:
                process.kill()
    seconds = {name: round(own, 1) for name, own in seconds.items()}
    print(json.dumps({"seconds": seconds, "waits_ms": waits, "load": round(os.getloadavg()[0], 1)}, indent=2))


if __name__ == "__main__":
    main()
