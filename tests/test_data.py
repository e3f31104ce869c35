import shutil
from collections import Counter
from pathlib import Path

import numpy as np
import pytest

from sonoswitch.scripts.data.batches import stream_indices
from sonoswitch.scripts.data.folder import open_folder
from sonoswitch.scripts.data.phantoms import draw_phantom
from sonoswitch.scripts.data.split import split_folder
from sonoswitch.scripts.errors import UserError


def folder_of(*names, **texts):
    """Pairing and splitting decode nothing, so each file holds just its own name."""
    for name in names:
        Path("scans", name).parent.mkdir(parents=True, exist_ok=True)
        Path("scans", name).write_text(name, encoding="utf-8")
    for side, content in texts.items():
        Path("scans", f"{side}.txt").write_bytes(content if isinstance(content, bytes) else content.encode())
    return open_folder("scans", None)


def outlined(count):
    return [f"{index}{ending}.png" for index in range(count) for ending in ("", "_mask")]


@pytest.mark.parametrize(
    ("image", "masks"),
    [
        ("a.png", ["a_mask.png"]),
        ("a (4).png", ["a (4)_mask.png", "a (4)_mask_1.png"]),
        ("images/x/a.jpg", ["labels/x/a.png"]),
        ("site/Images/A.JPEG", ["site/Masks/a_MASK.PNG"]),
        ("a.1.png", ["labels/a.1.png"]),
        ("e\u0301.png", ["\u00e9_mask.png"]),
    ],
)
def test_masks_find_their_image(image, masks):
    assert folder_of(image, *masks, "other/a.png").images == {image: tuple(masks), "other/a.png": ()}


def test_strays_are_named_and_outputs_are_passed_by():
    folder = folder_of("a.png", "b_mask.png", "._a.png", "Thumbs.db", "out/.sonoswitch", "out/c.png")
    assert (list(folder.images), folder.orphans, list(folder.skipped)) == (
        ["a.png"],
        ["b_mask.png"],
        ["._a.png", "Thumbs.db"],
    )


def test_links_are_followed_but_not_in_circles(tmp_path):
    folder_of("a.png")
    shutil.copytree("scans", "elsewhere")
    Path("scans/linked").symlink_to(tmp_path / "elsewhere")
    Path("scans/loop").symlink_to(tmp_path / "scans")
    assert list(open_folder("scans", None).images) == ["a.png", "linked/a.png"]


def test_a_mask_that_fits_two_images_is_refused_until_renamed():
    with pytest.raises(UserError, match=r"a_mask.png fits a.jpg and a.png"):
        split_folder(folder_of("a.png", "a.jpg", "a_mask.png"), seed=0)
    Path("scans/a_mask.png").rename("scans/a.jpg_mask.png")
    assert open_folder("scans", None).images == {"a.jpg": ("a.jpg_mask.png",), "a.png": ()}


@pytest.mark.parametrize(
    "text",
    [
        "sub/a b.png\n\u00e9.png\n",
        "\ufeffsub\\a b.png\r\n\r\ne\u0301.png",
        ' "SUB/A B.PNG" \r./\u00e9.png\t\r',
        "images/sub/a b.png\n\u00e9.png\n\u00e9.png\n",
    ],
)
def test_lists_as_people_save_them_give_the_same_cases(text):
    folder = folder_of(
        "images/\u00e9.png", "images/sub/a b.png", "labels/sub/a b.png", "images/unlisted.png", train=text
    )
    assert [case.name for case in split_folder(folder, seed=0).cases] == [
        "images/sub/a b.png",
        "images/\u00e9.png",
    ]


@pytest.mark.parametrize(
    ("lists", "message"),
    [
        ({"train": "0.png\n9.png"}, "train.txt, line 2: '9.png' is not an image"),
        ({"train": "0.png\n1.png", "val": "1.png"}, "val.txt, line 1: '1.png' is in train.txt too"),
        ({"train": "0.png".encode("utf-16")}, "not UTF-8"),
        ({"test": "0.png"}, "train.txt must name outlined images"),
    ],
)
def test_faulty_lists_are_refused(lists, message):
    with pytest.raises(UserError, match=message):
        split_folder(folder_of(*outlined(2), **lists), seed=0)


def test_copies_on_two_lists_are_refused():
    folder = folder_of(*outlined(2), train="0.png", test="1.png")
    shutil.copy("scans/0.png", "scans/1.png")
    with pytest.raises(UserError, match=r"0.png \(train.txt\) = 1.png \(test.txt\)"):
        split_folder(folder, seed=0)


def test_seeded_splits_repeat_differ_and_keep_copies_together():
    folder_of(*outlined(30), "free.png")
    for index in range(30):
        shutil.copy(f"scans/{index}.png", f"scans/copy{index}.png")
    folder = open_folder("scans", None)
    splits = [split_folder(folder, seed=seed) for seed in range(8)]
    for split in splits:
        sides = {case.name: case.side for case in split.cases}
        assert Counter(case.role for case in split.cases) == {"train": 24, "hidden": 25, "val": 6, "test": 6}
        assert all(sides[f"{index}.png"] == sides[f"copy{index}.png"] for index in range(30))
    assert len(set(splits)) == 8
    assert split_folder(folder, seed=3) == splits[3]


def test_labeled_ratio_keeps_the_first_outlines_and_never_opens_the_rest():
    names = [f"{index}.png" for index in reversed(range(100))]
    folder = folder_of(*outlined(100), train="\n".join(names))
    Path("scans/0_mask.png").unlink()
    assert [
        case.name for case in split_folder(folder, seed=0, labeled_ratio=0.29).with_role("train")
    ] == names[:29]
    with pytest.raises(UserError, match="keeps no outline"):
        split_folder(folder, seed=0, labeled_ratio=0.001)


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
