"""Lesion sizes against shapes of known size, and the review flags."""

import numpy as np
import pytest
import torch
from skimage import draw

from sonoswitch.scripts.formats.measurements import find_lesions
from sonoswitch.scripts.prediction.flags import confidence_of, touches_edge
from tests.helpers import PHANTOM, lesion, picture, read_rows, save, texture


def test_a_box_with_unequal_spacing():
    mask = np.zeros((100, 200), dtype=np.uint8)
    mask[10:30, 20:70] = 2
    (found,) = find_lesions(mask, lambda _: (0.3, 0.2))
    in_px = {"area_px": 1000, "long_axis_px": 50, "short_axis_px": 20, "centre_row": 19.5, "centre_col": 44.5}
    in_mm = {
        "area_mm2": 60,
        "long_axis_mm": 10,
        "short_axis_mm": 6,
        "centre_row_mm": 5.85,
        "centre_col_mm": 8.9,
    }
    assert (found.number, found.measures) == (2, in_px | in_mm | {"height_to_width": 0.6})
    assert find_lesions(mask)[0].measures == in_px | {"height_to_width": 0.4}


@pytest.mark.parametrize("seed", range(15))
def test_a_tilted_ellipse_on_any_grid(seed):
    rng = np.random.default_rng(seed)
    spacing, long, short, angle = (
        rng.uniform(0.05, 0.15, 2),
        rng.uniform(12, 18),
        rng.uniform(5, 10),
        rng.uniform(0, 3),
    )
    rows, columns = np.indices((400, 440))
    along = ((columns - 220) * spacing[1] + 1j * (rows - 200) * spacing[0]) * np.exp(1j * angle)
    mask = np.hypot(along.real / long, along.imag / short) < 0.5
    (found,) = find_lesions(mask.astype(np.uint8), lambda _: tuple(spacing))
    height, width = (
        np.hypot(long * turn(angle), short * turn(np.pi / 2 - angle)) for turn in (np.sin, np.cos)
    )
    expected = {"long_axis_mm": long, "short_axis_mm": short, "area_mm2": np.pi * long * short / 4}
    expected["height_to_width"] = height / width
    assert {name: found.measures[name] for name in expected} == pytest.approx(expected, rel=0.025)
    assert (draw.polygon2mask(mask.shape, found.outline[:, ::-1] - 0.5) != mask).sum() < 0.02 * mask.sum()


def test_each_region_of_each_class_is_a_lesion_the_largest_first():
    mask = lesion()
    mask[14:16, 5:7], mask[23, 39] = 2, 1
    assert [(item.number, item.measures["area_px"]) for item in find_lesions(mask)] == [
        (1, 74),
        (2, 4),
        (1, 1),
    ]


def test_confidence_is_the_expected_dice():
    chances = torch.tensor([[0.9, 0.7, 0.4, 0.1], [0.3, 0.1, 0.1, 0.1]]).view(2, 1, 2, 2)
    found = confidence_of(torch.cat([1 - chances, chances], dim=1).log())
    assert found.tolist() == pytest.approx([2 * 1.6 / (2 + 2.1), 0.7])


@pytest.mark.parametrize(("column", "expected"), [(100, False), (60, True)])
def test_the_edge_is_that_of_the_fan(column, expected):
    rows, columns = np.indices((160, 200))
    fan, dark = abs(columns - 100) < 0.6 * rows, np.hypot(rows - 80, columns - column) < 15
    logits = torch.from_numpy(np.stack([~(fan & dark), fan & dark])).float()
    assert touches_edge(torch.from_numpy(texture(0, fan.shape) * (fan & ~dark))[None], logits) == expected


def test_flags_reach_the_results_and_lesions_their_table(infer):
    save("in/noise.png", 255 - picture() // 8)
    save("in/phantom.png", PHANTOM)
    noise, phantom = infer()
    assert ("unfamiliar" in noise["review"], "unfamiliar" in phantom["review"]) == (True, False)
    rows = [row for row in read_rows("out/lesions.csv") if row["input"] == "phantom.png"]
    assert sum(int(row["area_px"]) for row in rows) == int(phantom["area_px"]) > 0
    assert [rows[0][name] for name in ("lesion", "class", "class_name", "area_mm2")] == [
        "1",
        "1",
        "lesion",
        "",
    ]
