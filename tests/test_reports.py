"""Every report, in a real browser that can reach no network."""

from pathlib import Path

import numpy as np
import pytest

from sonoswitch import api
from sonoswitch.scripts.dataset.phantoms import draw_phantom
from tests import dicoms
from tests.browsers import chromium
from tests.helpers import read_json, read_rows, save

NAMES = ["<b>x.png", "=1+1.png", 'a"><img src=x onerror=alert(1)>.png']


@pytest.fixture(scope="module")
def browser():
    with chromium() as driver:
        yield driver


def shown(browser, output):
    """Return the page's text, once it has proved whole, self-contained and no wider than its window."""
    browser.set_window_size(1200, 900)
    browser.get((output / "report.html").absolute().as_uri())
    ask = browser.execute_script
    assert ask("return [...document.images].every(i => i.naturalWidth && i.src.startsWith('data:'))")
    assert ask("return document.images.length") > 0
    assert ask("return performance.getEntriesByType('resource').length + document.scripts.length") == 0
    assert ask("return document.documentElement.scrollWidth <= innerWidth")
    assert browser.get_log("browser") == []
    return ask("return document.body.innerText")


def test_each_report_opens_and_odd_names_stay_text(browser, trained):
    for seed, name in enumerate([*NAMES, "a", "b"]):
        image, mask = draw_phantom(np.random.default_rng(seed))
        if name in NAMES:
            save(Path("scans", name), image)
        else:
            dicoms.write(f"scans/{name}", dicoms.ultrasound(image, Manufacturer="<i>Acme"))
        save(f"scans/{name}_mask.png", mask)
    Path("scans/test.txt").write_text("\n".join(NAMES))
    using = {"dataset_dir": "scans", "model": trained}
    pages = {"evaluation": api.run("evaluation", **using)}
    Path("scans/test.txt").unlink()
    pages["check"] = api.run("check", dataset_dir="scans")
    pages["inference"] = api.run("inference", settle_seconds=0, **using)
    whole = shown(browser, api.run("evaluation", output_dir="whole", **using))
    assert all(words in whole for words in ("<i>Acme", "Bland-Altman", "By lesion size", "Too few cases"))
    assert f"{read_json('whole/metrics.json')['dice']['mean']:.3f}" in whole
    for name in NAMES:
        Path(f"scans/{name}_mask.png").unlink()
    pages["suggest"] = api.run("suggest", **using)
    for output in pages.values():
        text = shown(browser, output)
        assert all(words in text for words in (*NAMES, "not a certified medical device"))
        for table in output.glob("*.csv"):
            assert not any(cell.startswith("=") for row in read_rows(table) for cell in row.values())
    assert "Learning curves" in shown(browser, trained)
