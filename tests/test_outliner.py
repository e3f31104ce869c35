"""The outliner, on a SAM with random weights or one whose masks are set. `benchmarks/` has its accuracy."""

import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
import torch
from scipy import ndimage

from sonoswitch import api
from sonoswitch.scripts.networks.sam import MASK_SIDE_PX, SIDE_PX, SamDecoder, SamEncoder
from sonoswitch.scripts.prediction.adaptation import view_of
from sonoswitch.scripts.prediction.decoding import tidied
from sonoswitch.scripts.prediction.prompts import Box, Click, Prompts
from sonoswitch.scripts.prediction.recent import Recent
from sonoswitch.scripts.prediction.simulated_prompts import loose_box, next_click
from tests.helpers import checked
from tests.tiny_sam import write_tiny_sam

PIXELS = np.random.default_rng(0).random((40, 60), dtype=np.float32)
ROWS, COLUMNS = np.indices(PIXELS.shape) + 0.5
BOX = (5, 10, 31, 50)


def ellipse(row, column, down, across):
    return np.hypot((ROWS - row) / down, (COLUMNS - column) / across) < 1


def dice(first, second):
    return 2 * (first & second).sum() / (first.sum() + second.sum())


@pytest.fixture(scope="module")
def weights_dir(tmp_path_factory):
    return write_tiny_sam(tmp_path_factory.mktemp("weights"))


@pytest.fixture
def outliner(weights_dir):
    return api.load_outliner(weights_dir=weights_dir)


class SetMasks(torch.nn.Module):
    """Stands for a SAM that sees `seen` whatever it is asked. Each of its logits can be learnt."""

    def __init__(self, seen=None):
        super().__init__()
        logits = torch.zeros(1, 1, 1, 1) if seen is None else 60 * torch.tensor(seen)[None, None] - 30.0
        self.logits = torch.nn.Parameter(torch.nn.functional.interpolate(logits, MASK_SIDE_PX)[0] / 3000)

    def forward(self, *_):
        return 3000 * self.logits.expand(4, -1, -1), None


def seeing(outliner, seen=None):
    return api.Outliner(outliner._encoder, SetMasks(seen))


def test_the_two_halves_give_what_transformers_own_model_gives(weights_dir):
    from transformers import Sam2Model

    sam = Sam2Model.from_pretrained(weights_dir / "sam2.1-hiera-tiny").eval().requires_grad_(False)
    sam.mask_decoder.pred_obj_score_head.proj_out.bias.fill_(1e3)  # Else it may blank its masks.
    pixels, draft = torch.rand(SIDE_PX, SIDE_PX), torch.randn(MASK_SIDE_PX, MASK_SIDE_PX)
    mean, deviation = torch.tensor([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]])[..., None, None]
    expected = sam(
        pixel_values=((pixels - mean) / deviation)[None],
        input_points=torch.tensor([[[[300.0, 100], [20, 400]]]]),
        input_labels=torch.tensor([[[1, 0]]]),
        input_masks=draft[None, None],
    ).pred_masks[0, 0]
    prompts = Prompts(pixels.shape, None, (Click(100, 300, True), Click(400, 20, False)))
    found, _ = SamDecoder(sam)(SamEncoder(sam)(pixels), *prompts.points(pixels.device), draft)
    torch.testing.assert_close(found[1:], expected, atol=1e-4, rtol=1e-3)


def test_where_sam_is_unsure_a_box_gives_its_ellipse_and_a_click_moves_the_edge(outliner):
    unsure = seeing(outliner)
    boxed = unsure.outline(PIXELS, box=BOX)
    assert dice(boxed, ellipse(18, 30, 13, 20)) > 0.98
    grown, shrunk = (unsure.outline(PIXELS, box=BOX, clicks=[c]) for c in [(33, 30, True), (18, 13, False)])
    assert grown[20:35, 30].all()
    assert not shrunk[18, :15].any()
    assert shrunk[18, 20:48].all()


def test_an_edge_that_sam_is_sure_of_stands_and_only_the_region_asked_for_is_kept(outliner):
    square, far = np.pad(np.ones((20, 20), bool), ((8, 12), (12, 28))), ellipse(30, 50, 5, 5)
    sure = seeing(outliner, square | far)
    for prompts in ({"box": (6, 10, 30, 35)}, {"clicks": [(18, 22, True)]}):
        mask = sure.outline(PIXELS, **prompts)
        assert dice(mask, square) > 0.95
        assert not mask[far].any()


def test_a_mask_obeys_every_click_and_depends_on_its_arguments_alone(outliner, weights_dir):
    clicks = [(20, 30, True), (8, 22, False), (38, 2, True), (21, 31, False)]
    steps = [outliner.outline(PIXELS, box=BOX, clicks=clicks[:count]) for count in range(5)]
    assert (steps[-1].shape, steps[-1].dtype) == (PIXELS.shape, bool)
    assert [(row, column, steps[-1][row, column]) for row, column, _ in clicks] == clicks
    fresh = api.load_outliner(weights_dir=weights_dir)
    fresh.outline(PIXELS[::-1], box=BOX, clicks=clicks)
    with ThreadPoolExecutor(3) as pool:
        again = pool.map(
            lambda count: fresh.outline(PIXELS, box=BOX, clicks=clicks[:count]), range(4, -1, -1)
        )
    np.testing.assert_equal(list(again)[::-1], steps)


def test_specks_are_filled_but_a_ventricle_or_a_clicked_hole_is_not():
    wall, speck = ellipse(20, 30, 18, 25) & ~ellipse(20, 30, 9, 12), ellipse(20, 10, 2, 2)
    assert np.array_equal(tidied(wall & ~speck, [], has_box=True), wall)
    assert np.array_equal(tidied(wall & ~speck, [Click(20, 10, False)], has_box=True), wall & ~speck)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({}, "nothing to outline"),
        ({"clicks": [(1, 1, False)]}, "nothing to outline"),
        ({"clicks": [(40, 1, True)]}, "outside the 40 rows"),
        ({"clicks": [(1, 1)]}, "A click is"),
        ({"clicks": [(1, 1, 2)]}, "A click is"),
        ({"clicks": [(1, 1, True)] * 65}, "at most 64"),
        ({"box": (9, 9, 2, 2)}, "covers none"),
        ({"box": (50, 0, 60, 9)}, "covers none"),
        ({"box": (0, 0, 9, np.nan)}, "A box is"),
        ({"box": BOX, "pixels": 255 * PIXELS}, "between 0 and 1"),
        ({"box": BOX, "pixels": np.nan * PIXELS}, "between 0 and 1"),
        ({"box": BOX, "pixels": PIXELS[None]}, r"must be \(H, W\)"),
    ],
)
def test_bad_prompts_and_pixels_are_refused_with_the_cause(arguments, cause):
    with pytest.raises(api.UserError, match=cause):
        api.Outliner(None, None).outline(**{"pixels": PIXELS} | arguments)


def test_missing_or_damaged_weights_name_the_remedy():
    with pytest.raises(api.UserError, match=r"holds no model\.safetensors.*huggingface\.co"):
        api.load_outliner(weights_dir=".")
    (write_tiny_sam(Path("weights")) / "sam2.1-hiera-tiny/model.safetensors").write_bytes(b"cut short")
    with pytest.raises(api.UserError, match="is damaged"):
        api.load_outliner(weights_dir="weights")


def test_adapting_learns_a_sites_shape_and_nothing_from_ignored_pixels(outliner):
    """The lesion touches all four sides, and is its own mirror image, so all its views are alike."""
    cross = (abs(ROWS - 20) < 6) | (abs(COLUMNS - 30) < 6)
    published, classes = seeing(outliner), np.where(~cross & (ROWS < 20), -1, cross)
    adapted = published.adapted([(PIXELS, classes)], steps=60)
    before, after = (own.outline(PIXELS, box=(0, 0, 40, 60)) for own in (published, adapted))
    assert dice(before, ellipse(20, 30, 20, 30)) > 0.98
    assert dice(before[20:], cross[20:]) < 0.8 < 0.95 < dice(after[20:], cross[20:])
    assert np.array_equal(after[:12, :22], before[:12, :22])


def test_adapting_is_seeded_leaves_the_published_weights_and_can_be_stopped(outliner):
    examples, stop = [(PIXELS, ellipse(20, 30, 8, 12).astype(int))], threading.Event()

    def weights(own):
        return torch.cat([weight.flatten() for weight in own._decoder.parameters()])

    before = weights(outliner)
    first, again, other = (weights(outliner.adapted(examples, steps=2, seed=seed)) for seed in (1, 1, 2))
    assert [torch.equal(first, own) for own in (again, other, before)] == [True, False, False]
    assert torch.equal(weights(outliner), before)
    assert outliner.adapted([(PIXELS, np.zeros(PIXELS.shape))]) is outliner
    stop.set()
    assert outliner.adapted(examples, stop=stop) is outliner
    with pytest.raises(api.UserError, match="shape of its pixels"):
        outliner.adapted([(PIXELS, np.ones((3, 3)))])


def test_a_folder_adapts_it_to_training_outlines_alone(weights_dir, scans, monkeypatch):
    monkeypatch.setattr(api.Outliner, "adapted", lambda _, examples, seed: examples)
    given = {pixels.tobytes() for pixels, _ in api.load_outliner(scans, weights_dir=weights_dir)}
    cases = checked(scans).split.cases
    used = {
        case.split for case in cases if next(api.open_scan(scans / case.name).frames()).tobytes() in given
    }
    assert (used, {case.split for case in cases}) == ({"train"}, {"train", "val", "test"})


@pytest.mark.parametrize("turn", range(4))
def test_a_view_keeps_the_whole_lesion_on_its_pixels(turn):
    lesion = ellipse(9, 50, 7, 9)
    for seed in range(20):
        pixels, classes = view_of((0.9 * lesion, 2 * lesion), turn, np.random.default_rng(seed))
        assert np.array_equal(pixels > 0, classes == 2)
        assert (classes == 2).sum() == lesion.sum()
        assert (ndimage.center_of_mass(classes)[1] < classes.shape[1] / 2) == turn % 2


def test_simulated_prompts_are_a_loose_box_and_the_deepest_point_of_the_error():
    truth, rng = np.pad(np.ones((11, 21), bool), ((10, 19), (20, 19))), np.random.default_rng(0)
    boxes = np.array([loose_box(truth, rng) for _ in range(1000)])
    assert boxes.mean(0) == pytest.approx(Box(10, 20, 21, 41), abs=0.1)
    assert boxes.std(0) == pytest.approx([0.55, 1.05] * 2, rel=0.1)
    assert next_click(truth, truth & (COLUMNS > 31)) == (15, 25, True)
    assert next_click(truth, truth | ellipse(30.5, 8.5, 4, 4)) == (30, 8, False)
    assert next_click(truth, truth) is None


def test_the_values_last_asked_for_are_kept():
    recent, made = Recent(2), []
    for key in "abacba":
        assert recent.get(key, lambda own=key: made.append(own) or own) == key
    assert "".join(made) == "abcba"
