"""From a folder without outlines to a trained model and a signed result, in Chromium."""

import os
import re
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pytest
import yaml
from selenium.webdriver import Keys

from sonoswitch import api
from sonoswitch.scripts.dataset.phantoms import Phantoms
from tests import dicoms
from tests.browsers import Person, chromium
from tests.helpers import PHANTOM, SHORT_FORM, TINY, outlines, read_png, read_rows, save
from tests.known_model import known
from tests.scenes import clip, scene
from tests.studios import studio
from tests.tiny_sam import write_tiny_sam

MARKUP = "<img src=x onerror=alert(1)>"


@pytest.fixture(scope="module")
def person():
    with chromium() as browser:
        browser.set_window_size(1366, 860)
        yield Person(browser)


@contextmanager
def killed_afterwards(*words):
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}
    with subprocess.Popen(
        [*SHORT_FORM, "studio", *words], stdout=subprocess.PIPE, env=environment
    ) as process:
        try:
            yield re.search(r"http\S+", process.stdout.readline().decode())[0]
        finally:
            process.kill()


def saved(person):
    return outlines().get(person.text(".title"), {}).get(0)


def test_from_no_outlines_to_a_signed_result_through_a_reload_two_tabs_and_a_kill(person):
    Phantoms(count=8, outlined=0, seed=4).write(Path("scans"))
    training = {name: value for name, value in TINY.items() if name != "tracking_uri"} | known()
    Path("tiny.yaml").write_text(yaml.safe_dump(training))
    browser = person.browser
    with killed_afterwards(
        "--dataset_dir", "scans", "--weights_dir", ".", "--training_config", "tiny.yaml"
    ) as address:
        person.open(address).press(Keys.ENTER)
        assert "Nothing is outlined" in person.text("#alert")
        person.press("d", "+").draw((50, 60), (50, 100), device="pen").press("e").draw((40, 90), (60, 90))
        assert saved(person)[50, [57, 80, 90, 99, 110]].tolist() == [1, 1, 0, 1, 0]
        person.press("z", "z")
        assert saved(person) is None
        person.press("y", Keys.ENTER, "d").draw((30, 30), (60, 40))
        name, first_tab = person.text(".title"), browser.current_window_handle
        browser.refresh()
        assert (person.wait().text(".title"), person.text(".status")) == (name, "Outline saved")

        here = browser.current_url
        browser.switch_to.new_window("tab")
        person.open(here).press("d").draw((90, 120))
        browser.close()
        browser.switch_to.window(first_tab)
        person.press("n")
        assert "changed elsewhere" in person.text("#alert")
        assert saved(person)[[30, 90], [30, 120]].all()
        person.press("l").answer("")
        assert saved(person)[[30, 90], [30, 120]].tolist() == [1, 0]

        person.press("g").until(
            lambda: browser.execute_script("return [...document.images].every(i => i.complete)")
        )
        person.press(" ", Keys.RIGHT, " ", Keys.ENTER, "t", "n")
        assert sorted(own[0].any() for own in outlines().values()) == [False, False, True, True]
        assert "Training" in person.text(".status")
    person.until(lambda: "The studio has stopped" in person.text("#alert"))

    with studio(dataset_dir="scans", tracking_uri=None) as page:
        person.open(f"{page.address}#train").until(lambda: "Training" not in person.text(".status"))
        assert "is trained" in person.text(".status"), person.text()
        browser.switch_to.frame(0)
        person.until(lambda: "switch-unet" in person.text())
        browser.switch_to.default_content()
        assert "is now the champion" in person.press("p").text("#alert")
    save("in/a.png", PHANTOM)
    api.run("inference", dataset_dir="in", output_dir="out", settle_seconds=0)
    with studio(dataset_dir="scans", results_dir="out") as page:
        person.open(page.address).press("d").draw((5, 5), (5, 20)).press(Keys.ENTER).answer("Reviewer A")
        assert person.text(".status") == "Corrected by Reviewer A"
        assert person.press("m").text("#alert") == "Added to the training folder: 1."
    (row,) = read_rows("out/results.csv")
    assert (row["decision"], row["reviewer"], row["model"]) == ("corrected", "Reviewer A", "")
    assert outlines()["a.png"][0][5, 12] == read_png("out/masks/a.png_mask.png")[5, 12] == 1


def test_boxes_and_clicks_reach_the_outliner_where_they_were_made(person, monkeypatch):
    save(f"scans/{MARKUP}.png", PHANTOM)
    asked, outline = [], api.Outliner.outline

    def recorded(self, pixels, **prompts):
        asked.append((prompts, outline(self, pixels, **prompts)))
        return asked[-1][1]

    monkeypatch.setattr(api.Outliner, "outline", recorded)
    with studio(dataset_dir="scans", weights_dir=write_tiny_sam(Path("weights"))) as page:
        person.open(page.address).browser.get_log("browser")
        person.press("r").answer(f"a{MARKUP}")
        person.draw((90, 120), (30, 20)).draw((50.5, 60.5)).press("x").draw((35.5, 25.5))
        prompts, mask = asked[-1]
        assert prompts["box"] == pytest.approx((30, 20, 90, 120), abs=0.5)
        assert np.array(prompts["clicks"], int).tolist() == [[50, 60, 1], [35, 25, 0]]
        assert np.array_equal(outlines(contours="keep").get(f"{MARKUP}.png", {0: mask & False})[0], mask)
        assert person.text().count(MARKUP) == 3
        script = "return performance.getEntriesByType('resource').map(entry => entry.name)"
        assert all(name.startswith(page.address) for name in person.browser.execute_script(script))
        assert person.browser.get_log("browser") == []


def test_a_cine_opens_on_its_lesion_plays_and_is_corrected_frame_by_frame(person, infer):
    frames = np.stack([np.maximum(PHANTOM, 150)] * 5)
    frames[1] = PHANTOM
    scale = [dicoms.region(0, 0, 159, 119)]
    dicoms.write("in/IM_1", dicoms.ultrasound(frames, SequenceOfUltrasoundRegions=scale, FrameTime=100))
    infer()
    with studio(results_dir="out") as page:
        assert "Frame 2 of 5" in person.open(page.address).text(".counter")
        assert re.search(r"\d\.\d mm", person.browser.find_element("tag name", "text").text)
        person.press(" ").until(lambda: "Frame 2 " not in person.text(".counter")).press(" ")
        person.browser.find_element("css selector", "[type=range]").send_keys(Keys.END)
        person.until(lambda: "Frame 5 " in person.text(".counter")).wait()
        person.press("d").draw((60, 80)).press(",").draw((20, 30)).press(Keys.ENTER).answer("Reviewer B")
        assert "3 marked" in person.text(".counter")
    assert read_png("out/masks/IM_1/frame00004_mask.png")[60, 80] == 1
    assert read_png("out/masks/IM_1/frame00003_mask.png")[[20, 60], [30, 80]].tolist() == [1, 0]


def test_one_frames_outline_is_carried_through_its_cine_and_accepted(person):
    frames, _ = clip(scene((48, 60, 14), shift=3 * step) for step in range(5))
    dicoms.write("scans/IM_1", dicoms.ultrasound(frames, FrameTime=100))
    with studio(dataset_dir="scans") as page:
        person.open(page.address).press("d", "]", "]", "]").draw((48, 66)).press("k", ".")
        assert "Carried from another frame" in person.text(".status")
        assert list(outlines()["IM_1"]) == [2]
        assert person.press("j").text("#alert") == "Frames saved: 4."
    centres = [np.argwhere(mask).mean(0)[1] for _, mask in sorted(outlines()["IM_1"].items())]
    assert np.diff(centres) == pytest.approx([3] * 4, abs=0.7)
