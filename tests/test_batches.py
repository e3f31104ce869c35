import numpy as np
import pytest

from sonoswitch.scripts.dataset.phantoms import draw_phantom
from sonoswitch.scripts.training.batches import stream_indices
from tests import dicoms
from tests.helpers import lesion, picture, save, training_config


@pytest.mark.parametrize("count", [1, 3, 20])
def test_a_stream_is_whole_shuffled_passes(count):
    drawn = [
        index
        for step in range(count)
        for index in stream_indices(5, "x", count, range(8 * step, 8 * step + 8))
    ]
    passes = np.reshape(drawn, (8, count))
    assert (np.sort(passes) == np.arange(count)).all()
    assert count == 1 or len(np.unique(passes, axis=0)) > 1


def test_phantom_lesions_are_dark_and_speckled():
    for seed in range(5):
        image, mask = draw_phantom(np.random.default_rng(seed))
        assert image[mask].mean() < 0.8 * image[~mask].mean()
        assert image[mask].std() > 0.25 * image[mask].mean()


def test_a_long_cine_weighs_as_much_as_a_still_and_its_blank_frames_are_unlabelled():
    dicoms.write("scans/cine", dicoms.ultrasound(np.full((200, 24, 40), 255, dtype=np.uint8)))
    for frame in (0, 50, 199):
        save(f"scans/labels/cine/frame{frame}_mask.png", lesion())
    for index in range(3):
        save(f"scans/{index}.png", picture(index) // 2)
        save(f"scans/{index}_mask.png", lesion())
    config = training_config(dataset_dir="scans", holdout=0, **{"augmentations#labeled": None})
    assert config["train#dataset"].counts() == {"labeled": 6, "unlabeled": 64, "val": 0, "test": 0}
    for step in range(10):
        batch = config["train#batches"].load(step, lambda _: None, unlabeled=False)
        assert (batch["image"].mean((1, 2, 3)) > 0.9).sum() == 1
