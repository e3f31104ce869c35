"""An outline follows its lesion through a cine, and stops where that ends."""

import numpy as np
import pytest

from sonoswitch import api
from sonoswitch.scripts.formats.masks import is_model_guided
from sonoswitch.scripts.prediction.carrying import carried
from tests import dicoms
from tests.helpers import outlines
from tests.scenes import SHAPE, clip, dice, discs, scene
from tests.studios import RefusedError, studio, unpacked

LESION = (48, 60, 14)


def sliding(count):
    rng = np.random.default_rng(0)
    return [scene(LESION, shift=2 * step, rng=rng) for step in range(count)]


@pytest.mark.parametrize("drawn", [[0], [7], [0, 14]])
def test_an_outline_moves_with_the_probe(drawn):
    frames, truth = clip(sliding(15))
    drafts = carried(api.open_scan(frames), {index: truth[index] for index in drawn})
    assert sorted([*drafts, *drawn]) == list(range(15))
    assert min(dice(draft.unpack(), truth[index]) for index, draft in drafts.items()) > 0.9
    assert dice(truth[0], truth[7]) < 0.5


@pytest.mark.parametrize("after", [scene(), scene((40, 70, 14), tissue=1)], ids=["it has gone", "a cut"])
def test_an_outline_stops_where_its_lesion_does(after):
    frames, truth = clip([scene(LESION)] * 4 + [after] * 4)
    assert sorted(carried(api.open_scan(frames), {1: truth[1]})) == [0, 2, 3]


def test_the_studio_saves_only_accepted_drafts_and_none_over_a_persons_outline(tmp_path):
    frames, truth = clip(sliding(6))
    dicoms.write("scans/IM_1", dicoms.ultrasound(frames, FrameTime=40))
    with studio(dataset_dir="scans") as page:
        view = page.view("IM_1", "frame=0")
        with pytest.raises(RefusedError, match="Outline one frame first"):
            page.get(address := f"carried/{view['key']}")
        page.save(view, truth[0])
        drafts = page.get(address)
        assert list(outlines()["IM_1"]) == [0]
        page.save(page.view("IM_1", "frame=3"), corrected := discs((20, 20, 9)))
        assert page.send("PUT", address, masks={frame: own["mask"] for frame, own in drafts.items()}) == 4
    saved = outlines()["IM_1"]
    assert np.array_equal(saved[3], corrected)
    assert np.array_equal(saved[5], unpacked(drafts["5"], SHAPE))
    files = sorted((tmp_path / "scans/labels/IM_1").iterdir())
    assert list(map(is_model_guided, files)) == [False, True, True, False, True, True]
