"""The outliner, on a SAM with random weights."""

import numpy as np
import pytest

from sonoswitch import api
from tests.tiny_sam import write_tiny_sam

PIXELS = np.random.default_rng(0).random((40, 60), dtype=np.float32)


@pytest.fixture(scope="module")
def weights_dir(tmp_path_factory):
    return write_tiny_sam(tmp_path_factory.mktemp("weights"))


def test_a_folder_gives_an_outliner_that_obeys_clicks(weights_dir, scans):
    outliner = api.load_outliner(scans, weights_dir=weights_dir, labeled_ratio=0.05)
    mask = outliner.outline(PIXELS, box=(5, 10, 30, 50), clicks=[(20, 30, True), (8, 12, False)])
    assert (mask.shape, mask.dtype, mask[20, 30], mask[8, 12]) == ((40, 60), bool, True, False)
