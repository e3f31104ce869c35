import numpy as np
import pytest
from PIL import Image, ImageDraw

from sonoswitch.scripts.errors import FileError, UserError
from sonoswitch.scripts.files import write_table
from sonoswitch.scripts.formats import pictures
from sonoswitch.scripts.formats.masks import read_outline, was_edited, write_mask
from sonoswitch.scripts.formats.pictures import as_frame, read_frame
from tests.helpers import lesion, picture, read_rows, save

PICTURE, MASK = picture(), lesion()


def paletted(indices, colours):
    image = Image.fromarray(indices)
    image.putpalette(np.ravel(colours).tolist())
    return image


@pytest.mark.parametrize("mode", ["L", "LA", "P", "RGB", "RGBA"])
@pytest.mark.parametrize("suffix", ["png", "tif"])
def test_every_mode_gives_the_same_frame(mode, suffix):
    path = save(f"a.{suffix}", Image.fromarray(PICTURE).convert(mode))
    np.testing.assert_allclose(read_frame(path), PICTURE / 255, atol=1e-6)


@pytest.mark.parametrize("top", [4095, 65535])
def test_deep_pictures_are_neither_white_nor_black(top):
    path = save("a.png", (PICTURE / 255 * top).astype(np.uint16))
    np.testing.assert_allclose(read_frame(path), PICTURE / 255, atol=1e-3)


def test_a_float_overshoot_is_not_taken_for_eight_bits():
    assert as_frame([[0.5, 1.02]]).tolist() == [[0.5, 1]]


def test_exif_orientation_is_applied():
    exif = Image.Exif()
    exif[0x0112] = 6
    path = save("a.jpg", np.rot90(PICTURE), exif=exif, quality=98)
    np.testing.assert_allclose(read_frame(path), PICTURE / 255, atol=0.03)


def test_arrays_give_the_same_frame_as_files():
    colour = np.dstack([picture(seed) for seed in range(3)])
    for pixels in (colour, colour.astype(np.int64).tolist(), colour.astype(np.float32)):
        np.testing.assert_array_equal(as_frame(pixels), read_frame(save("a.png", colour)))
    np.testing.assert_allclose(as_frame(colour / 255), read_frame(save("a.png", colour)), atol=0.003)


@pytest.mark.parametrize(
    "pixels", [np.zeros(5), np.zeros((2, 9, 9)), [[np.nan]], [[-1, 2]], "a.png", np.zeros((0, 3))]
)
def test_what_is_not_an_image_is_refused(pixels):
    with pytest.raises(UserError, match="must be"):
        as_frame(pixels)


@pytest.mark.parametrize("kept", [0, 10, 200])
def test_a_cut_file_fails_by_name(kept):
    path = save("cut.png", PICTURE)
    path.write_bytes(path.read_bytes()[:kept])
    with pytest.raises(FileError, match=r"cut\.png: .* again"):
        read_frame(path)


def test_several_frames_and_huge_pictures_are_refused(monkeypatch):
    with pytest.raises(FileError, match="several frames"):
        read_frame(save("a.tif", PICTURE, save_all=True, append_images=[Image.fromarray(PICTURE)]))
    monkeypatch.setattr(pictures, "MAX_PIXELS", 900)
    with pytest.raises(FileError, match="limit of 900 pixels"):
        read_frame(save("a.png", PICTURE))


@pytest.mark.parametrize(
    "pixels",
    [
        MASK,
        MASK * 255,
        MASK.astype(bool),
        MASK.astype(np.uint16) * 65535,
        paletted(MASK, [(0, 0, 0), (255, 255, 255)]),
        paletted(1 - MASK, [(255, 255, 255), (0, 0, 0)]),
        paletted(MASK, [(0, 0, 0), (128, 0, 0)]),
        np.dstack([MASK * 255] * 3),
        np.dstack([MASK * 255] * 3 + [np.full_like(MASK, 255)]),
        np.dstack([np.full_like(MASK, 255)] * 3 + [MASK * 255]),
        np.dstack([MASK * 0] * 3 + [MASK * 255]),
    ],
)
def test_one_shape_in_any_mode_is_one_mask(pixels):
    np.testing.assert_array_equal(read_outline([save("m.png", pixels)], MASK.shape), MASK)


def test_class_numbers_are_kept_and_masks_are_united():
    second = 2 * MASK[::-1, ::-1]
    paths = [
        save("a.png", MASK * 255),
        save("b.png", paletted(second, [(0, 0, 0), (255, 0, 0), (0, 255, 0)])),
    ]
    np.testing.assert_array_equal(read_outline(paths, MASK.shape), np.maximum(MASK, second))


@pytest.mark.parametrize("name", ["smooth.png", "lossy.jpg"])
def test_a_blurred_disc_keeps_its_area(name):
    large = Image.new("L", (800, 640))
    ImageDraw.Draw(large).ellipse((100, 80, 579, 559), fill=255)
    mask = read_outline([save(name, large.reduce(8))], (80, 100))
    assert mask.sum() == pytest.approx(np.pi * 30**2, rel=0.02)


@pytest.mark.parametrize(
    ("name", "pixels", "cause"),
    [
        ("m.png", MASK.T, "24x40 px but its image is 40x24"),
        ("m.png", np.dstack([MASK * 255, MASK * 0, MASK * 0]), "in colour"),
        ("m.png", np.maximum(MASK * 255, MASK[::-1] * 128), r"grey levels \(128, 255\)"),
        ("m.png", PICTURE, "grey levels"),
        ("m.png", np.dstack([MASK * 0, MASK, MASK * 0]), "in colour"),
        ("m.png", paletted(1 - MASK, [(255, 0, 0), (0, 0, 0)]), "in colour"),
        ("m.png", np.maximum(MASK * 255, np.arange(40, dtype=np.uint8) // 4), "grey levels"),
        ("m.png", 255 - MASK * 255, "ground is white"),
        ("m.jpg", MASK * 3, "JPEG does not keep"),
    ],
)
def test_an_ambiguous_mask_is_refused(name, pixels, cause):
    with pytest.raises(FileError, match=cause):
        read_outline([save(name, pixels)], MASK.shape)


def test_written_masks_read_back_and_show_an_edit(tmp_path):
    path = tmp_path / "m.png"
    write_mask(path, 3 * MASK)
    np.testing.assert_array_equal(read_outline([path], MASK.shape), 3 * MASK)
    assert not was_edited(path)
    with Image.open(path) as mask:
        mask.putpixel((0, 0), 1)
        mask.save(path)
    assert was_edited(path)


def test_no_cell_becomes_a_formula(tmp_path):
    write_table(
        tmp_path / "t.csv", ["input", "message", "n"], [{"input": "=1+1.png", "message": "@x", "n": -1}]
    )
    assert read_rows(tmp_path / "t.csv") == [{"input": "./=1+1.png", "message": "'@x", "n": "-1"}]
