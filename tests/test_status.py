"""The operator's tools: health, and the report by week."""

import time
from collections import Counter
from contextlib import closing
from datetime import date
from math import comb
from pathlib import Path

import pytest

from sonoswitch import api
from sonoswitch.scripts.files import exclusive_folder
from sonoswitch.scripts.results.folder import ResultsFolder
from sonoswitch.scripts.results.status import Problems, count, health, note_node_start
from sonoswitch.scripts.results.weeks import Week, drifts
from tests import dicoms
from tests.helpers import PHANTOM, decide, read_rows, records
from tests.known_model import withholding_all
from tests.test_results import BOX


def test_weeks_count_the_models_outcomes_and_peoples_decisions(infer, trained):
    for name, day in {"a": "20241229", "b": "20241230", "c": "20250105"}.items():
        dicoms.write(f"in/{name}", dicoms.ultrasound(PHANTOM, StudyDate=day))
    infer(model=withholding_all(trained, "<b>wary"))
    _, second, third = records()
    decide("accepted", second)
    decide("corrected", third, masks={0: BOX})
    api.run("status", results_dir="out", weekly=True)
    columns = ("week", "scans", "withheld", "found", "decided", "corrected", "models")
    assert [tuple(map(row.get, columns)) for row in read_rows("out/weekly/weeks.csv")] == [
        ("2024-W52", "1", "1", "0", "0", "0", "<b>wary"),
        ("2025-W01", "2", "2", "0", "2", "1", "<b>wary"),
    ]
    page = Path("out/weekly/report.html").read_text()
    assert ("50%" in page, "&lt;b&gt;wary" in page, "<b>" in page) == (True, True, False)
    with pytest.raises(api.UserError, match="no result with the accession number ' OR 1"):
        api.run("status", results_dir="out", accession="' OR 1")


def test_a_week_stands_out_only_when_chance_cannot_explain_it():
    def is_marked(size):
        earlier, latest = Counter(scans=99, decided=size), Counter(scans=99, decided=size, corrected=size)
        return list(drifts([Week(date.min, earlier), Week(date.min, latest)]))

    assert 2 / comb(14, 7) < 0.001 < 2 / comb(12, 6)
    assert (is_marked(6), is_marked(7)) == ([set(), set()], [set(), {"corrected"}])


def test_a_node_is_unhealthy_while_it_has_a_problem_a_full_disk_or_a_stalled_queue(monkeypatch):
    with exclusive_folder(Path("out")), closing(ResultsFolder(Path("out"))) as results:
        note_node_start(results.index, min_free_mb=1)
        dicoms.write("out/inbox/1/2.dcm", dicoms.ultrasound(PHANTOM))
        (problems := Problems(results.index)).report("sending", "The PACS is down.")
        assert (health(results), count(results).waiting) == (["The PACS is down."], 1)
        problems.clear("sending")
        assert health(results) == []
        note_node_start(results.index, min_free_mb=1e12)
        later = time.time() + 601
        monkeypatch.setattr(time, "time", lambda: later)
        with pytest.raises(
            api.UserError, match=r"(?s)every scan is refused.*none has been segmented for 10 minutes"
        ):
            api.run("status", results_dir="out")
