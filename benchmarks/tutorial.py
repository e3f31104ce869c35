"""Follow the manual's tutorial with Orthanc and Chromium, timing each step and taking its screenshots.

    python -m benchmarks.tutorial WORK [--pictures FOLDER] [--minutes 3]

The scans are phantoms, or the pictures of a folder with their `_mask.png`, as DICOM. A simulated person
drags a box around each true lesion. The screenshots are written to WORK.
"""

import argparse
import io
import re
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import chdir, contextmanager
from pathlib import Path
from unittest.mock import patch

import numpy as np
from PIL import Image
from pydicom import uid
from selenium.webdriver import Keys

from sonoswitch.scripts.dataset import phantoms
from tests import dicoms
from tests.browsers import Person, chromium
from tests.peers import Orthanc, free_port, is_listening, wait_until

_COMMAND = Path(sys.executable).with_name("sonoswitch")
_ARCHIVED, _NEW, _OUTLINES, _SHAPE = 100, 6, 25, (240, 320)
_NAME_END = len("12345678.dcm")  # What the studio shows of a UID.


def _examples(folder: Path | None) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    rng = np.random.default_rng(0)
    for mask in rng.permutation(sorted(folder.rglob("*_mask.png"))) if folder else ():
        picture = Image.open(str(mask).replace("_mask", ""))
        yield np.asarray(picture.convert("L")), np.asarray(Image.open(mask).convert("L")) > 0
    while not folder:
        yield phantoms.draw_phantom(rng, _SHAPE)
        with patch.object(phantoms, "_draw_lesion", lambda _, shape: np.zeros(shape, bool)):
            yield phantoms.draw_phantom(rng, _SHAPE)


def _write_scans(folder: Path | None) -> dict[Path, np.ndarray]:
    """Return each file with its true mask. A file is named by its UID, as `pull` names it."""
    truths = {}
    for number, (pixels, truth) in zip(range(_ARCHIVED + _NEW), _examples(folder), strict=False):
        scale = [dicoms.region(0, 0, pixels.shape[1] - 1, len(pixels) - 1, 0.012, 0.012)]
        tags = {"PatientID": f"P{number:03}", "AccessionNumber": f"A{number:03}", "StudyDate": "20240131"}
        tags |= {"SOPInstanceUID": uid.generate_uid(), "StudyDescription": "BREAST"}
        scan = dicoms.ultrasound(pixels, SequenceOfUltrasoundRegions=scale, **tags)
        truths[dicoms.write(f"scanner/{scan.SOPInstanceUID}.dcm", scan)] = truth
    return truths


@contextmanager
def _timed(step: str) -> Iterator[None]:
    started = time.perf_counter()
    yield
    print(f"{step}: {time.perf_counter() - started:.1f} s", flush=True)


@contextmanager
def _serving(*words: object) -> Iterator[subprocess.Popen[str]]:
    with subprocess.Popen([_COMMAND, *map(str, words)], stdout=subprocess.PIPE, text=True) as process:
        try:
            yield process
        finally:
            process.terminate()


@contextmanager
def _studio(person: Person, *words: object) -> Iterator[None]:
    with _serving("studio", *words) as process:
        with _timed("Open the studio"):
            person.open(next(filter(None, (re.search(r"http\S+", line) for line in process.stdout)))[0])
        yield


def _save(picture: bytes, name: str) -> None:
    Image.open(io.BytesIO(picture)).convert("RGB").save(f"{name}.jpg", quality=70)


def _outline(person: Person, truths: dict[str, np.ndarray]) -> None:
    outlined = 0
    while outlined < _OUTLINES:
        places = np.argwhere(truths[person.text(".title")[-_NAME_END:]])
        if len(places):
            person.draw(places.min(0).tolist(), places.max(0).tolist())
            if (outlined := outlined + 1) == _OUTLINES // 2:
                _save(person.browser.get_screenshot_as_png(), "outline")
        person.press(Keys.ENTER if len(places) else "n")
    person.press("g").until(lambda: all(i.get_property("complete") for i in _all(person, ".grid img")))
    for tile in _all(person, ".grid button"):
        if not truths[tile.get_property("textContent")[-_NAME_END:]].any():
            tile.click()
    _save(person.browser.get_screenshot_as_png(), "normals")
    person.press(Keys.ENTER)


def _all(person: Person, selector: str) -> list:
    return person.browser.find_elements("css selector", selector)


def _train(person: Person) -> None:
    person.press("t", "n").until(lambda: "left" in person.text("aside"))
    _save(person.browser.get_screenshot_as_png(), "training")
    while "Training" in person.text(".status"):
        time.sleep(1)
    person.browser.switch_to.frame(0)
    person.until(lambda: "Dice" in person.text()).browser.switch_to.default_content()
    _save(_all(person, "iframe")[0].screenshot_as_png, "report")
    print(person.press("p").text("#alert"))


def _review(person: Person, pacs: Orthanc) -> None:
    with _studio(person, "--results_dir", "results"):
        _save(person.browser.get_screenshot_as_png(), "review")
        person.press(Keys.ENTER).answer("Reviewer A")
        person.press(*[Keys.ENTER] * (_NEW - 1))
        with _timed("From the last decision to the PACS"):
            wait_until(lambda: len(pacs.instances()) == _ARCHIVED + 3 * _NEW)
    query = {"Level": "Instance", "Query": {"SeriesNumber": "9003"}}
    for number, overlay in enumerate(pacs.ask("/tools/find", "POST", json=query).json()):
        _save(pacs.ask(f"/instances/{overlay}/preview").content, f"overlay-{number}")


def main() -> None:
    """Print each step's time, and what the commands say."""
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("work", type=Path)
    parser.add_argument("--pictures", type=lambda name: Path(name).absolute())
    parser.add_argument("--minutes", type=float, default=3)
    options, port = parser.parse_args(), free_port()
    options.work.mkdir()
    with chdir(options.work), Orthanc("orthanc") as pacs, chromium() as browser:
        truths, person = _write_scans(options.pictures), Person(browser)
        browser.set_window_size(1280, 900)
        pacs.add(*list(truths)[:_ARCHIVED])
        with _timed("Pull"):
            subprocess.run([_COMMAND, "pull", "--pacs", pacs.address, "--description", "BREAST"], check=True)
        with _studio(person, "--dataset_dir", "scans", "--minutes", options.minutes):
            with _timed("Outline"):
                _outline(person, {path.name[-_NAME_END:]: truth for path, truth in truths.items()})
            with _timed("Train and promote"):
                _train(person)
        with _serving("listen", "--port", port, "--allow", "SCANNER1", "--pacs", pacs.address):
            wait_until(lambda: is_listening(port))
            with _timed("Receive and segment"):
                titles = ["-aet", "SCANNER1", "-aec", "SONOSWITCH", "127.0.0.1", str(port)]
                subprocess.run(["storescu", *titles, *list(truths)[_ARCHIVED:]], check=True)
                wait_until(lambda: len(list(Path("results/masks").rglob("*.png"))) == _NEW)
            _review(person, pacs)
            with _timed("Status"):
                subprocess.run([_COMMAND, "status"], check=True)


if __name__ == "__main__":
    main()
