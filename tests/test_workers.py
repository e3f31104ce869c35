"""Inference in several processes gives what one gives."""

import errno
import multiprocessing
from pathlib import Path

import numpy as np
import pytest

from sonoswitch import api
from sonoswitch.scripts.dataset.phantoms import Phantoms
from sonoswitch.scripts.networks.unet import UNet
from sonoswitch.scripts.prediction import serving
from sonoswitch.scripts.results import segmenter
from sonoswitch.scripts.results.folder import ResultsFolder
from tests.helpers import read_png


@pytest.fixture
def in_workers(monkeypatch):
    """Fill `in/`, and return a function that has later runs fork, as on a CPU or as beside a GPU."""
    Phantoms(count=7, outlined=0, seed=3).write(Path("in"))
    Path("in/broken.png").write_bytes(b"\x89PNG\r\n\x1a\n")

    def fork(*, is_served):
        monkeypatch.setattr(segmenter, "count_workers", lambda files: 2)
        monkeypatch.setattr(segmenter, "_CHUNK", 2)
        monkeypatch.setattr(serving, "FORKING_DEVICES", set() if is_served else {"cpu"})

    return fork


@pytest.mark.parametrize("is_served", [False, True])
def test_workers_give_the_results_of_one_process(infer, in_workers, is_served):
    for output in ("alone", "out"):
        with pytest.raises(api.UserError, match=r"broken.png"):
            infer(output_dir=output, batch_size=1)
        in_workers(is_served=is_served)
    rows = infer()
    assert rows == infer(output_dir="alone")
    assert sum(row["outcome"] == "found" for row in rows) >= 5
    for mask in (row["mask"] for row in rows if row["mask"]):
        np.testing.assert_array_equal(read_png(Path("out", mask)), read_png(Path("alone", mask)))
    assert not multiprocessing.active_children()


@pytest.mark.parametrize(("part", "step"), [(ResultsFolder, "store"), (UNet, "outputs")])
def test_a_failure_behind_a_worker_stops_the_run_with_its_cause(infer, in_workers, monkeypatch, part, step):
    def fail(*args, **kwargs):
        raise OSError(errno.ENOSPC, "No space left on device")

    in_workers(is_served=True)
    monkeypatch.setattr(part, step, fail)
    with pytest.raises(OSError, match="No space left") as caught:
        infer()
    assert caught.value.errno == errno.ENOSPC
