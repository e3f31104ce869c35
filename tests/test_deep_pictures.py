"""Pictures of more than 8 bits, and what a user is told of a file that cannot be read."""

import re
import struct
import warnings
import zlib
from pathlib import Path

import imagecodecs
import numpy as np
import pytest
import tifffile
from PIL import Image, ImageOps

from sonoswitch.scripts.dataset.discovery import open_folder
from sonoswitch.scripts.errors import FileError
from sonoswitch.scripts.files import write_table
from sonoswitch.scripts.formats.grey import as_frame
from sonoswitch.scripts.formats.kinds import load_frame
from tests.helpers import lesion, outlines, picture, save

PICTURE = picture()
COLOUR = np.dstack([picture(seed) for seed in range(3)])
LUMA = COLOUR @ (0.299, 0.587, 0.114) / 255


def deep(pixels, top):
    return (pixels / 255 * top).round().astype(np.uint16)


@pytest.mark.parametrize("top", [255, 4095, 65535])
@pytest.mark.parametrize("order", "<>")
def test_a_white_is_zero_tiff_is_not_inverted(top, order):
    for white in (top, 65535):
        tifffile.imwrite("a.tif", white - deep(PICTURE, top), photometric="miniswhite", byteorder=order)
        np.testing.assert_allclose(load_frame("a.tif"), PICTURE / 255, atol=1e-3)


@pytest.mark.parametrize("top", [255, 1023, 4095, 65535])
def test_deep_colours_are_not_nearly_black(top):
    pixels = deep(COLOUR, top)
    tifffile.imwrite("a.tif", pixels, compression="lzw")
    tifffile.imwrite("planes.tif", pixels.transpose(2, 0, 1), photometric="rgb", planarconfig="separate")
    Path("a.png").write_bytes(imagecodecs.png_encode(pixels))
    Path("alpha.png").write_bytes(imagecodecs.png_encode(np.dstack([pixels, deep(0 * PICTURE + 255, 65535)])))
    for name in ("a.tif", "planes.tif", "a.png", "alpha.png"):
        np.testing.assert_allclose(load_frame(name), LUMA, atol=0.003)


@pytest.mark.parametrize("orientation", range(1, 9))
def test_a_deep_tiff_is_turned_as_pillow_turns_a_shallow_picture(orientation):
    tifffile.imwrite("a.tif", deep(PICTURE, 65535), extratags=[(274, "H", 1, orientation, True)])
    (shallow := Image.fromarray(PICTURE)).getexif()[274] = orientation
    np.testing.assert_allclose(255 * load_frame("a.tif"), ImageOps.exif_transpose(shallow), atol=1e-3)


def test_a_tiff_palette_of_8_bit_entries_is_not_black():
    tifffile.imwrite("a.tif", 255 - PICTURE, colormap=np.uint16([range(255, -1, -1)] * 3))
    np.testing.assert_allclose(load_frame("a.tif"), PICTURE / 255, atol=1e-6)


@pytest.mark.parametrize(
    ("top", "hot", "count"), [(4095, 65535, 1), (4095, 65535, 30), (255, 4095, 1), (16383, 65535, 1)]
)
def test_hot_pixels_do_not_darken_a_picture(top, hot, count):
    pixels, right = deep(PICTURE, top), PICTURE / 255
    pixels[0, :count], right[0, :count] = hot, 1
    np.testing.assert_allclose(load_frame(save("a.png", pixels)), right, atol=1e-3)
    np.testing.assert_allclose(as_frame(np.dstack([pixels] * 3)), right, atol=1e-3)
    np.testing.assert_allclose(as_frame(pixels / top), right, atol=1e-3)


def test_a_lone_bright_pixel_that_belongs_to_the_picture_sets_its_depth():
    pixels = deep(PICTURE, 32767)
    pixels[0, 0] = 40000
    np.testing.assert_allclose(load_frame(save("a.png", pixels)), pixels / 65535, atol=1e-6)


def test_a_deep_label_map_keeps_its_numbers_and_its_smallest_class():
    numbers = lesion().astype(np.uint16)
    numbers[20, 30] = 17
    save("scans/a.png", PICTURE)
    for pixels in (numbers, np.dstack([numbers] * 3)):
        Path("scans/a_mask.png").write_bytes(imagecodecs.png_encode(pixels))
        np.testing.assert_array_equal(outlines(classes="a=1,b=17")["a.png"][0], numbers.clip(0, 2))


@pytest.mark.parametrize("side", [10_000, 20_000])
@pytest.mark.parametrize("kind", [(8, 0), (16, 2)])
def test_a_huge_picture_is_refused_by_our_own_limit(side, kind):
    header = b"IHDR" + struct.pack(">2L5B", side, side, *kind, 0, 0, 0)
    data = save("a.png", PICTURE).read_bytes()
    Path("a.png").write_bytes(data[:12] + header + struct.pack(">L", zlib.crc32(header)) + data[33:])
    with (
        warnings.catch_warnings(action="error"),
        pytest.raises(FileError, match="limit of 50,000,000 pixels"),
    ):
        load_frame("a.png")


def test_a_damaged_file_is_explained_in_our_own_words():
    data = save("a.png", PICTURE).read_bytes()
    Path("a.png").write_bytes(data[:100] + bytes(50) + data[150:])
    with pytest.raises(FileError, match=r"a\.png: .* is damaged .* Export") as caught:
        load_frame("a.png")
    assert not re.search(r"\w+Error", str(caught.value))


def test_folders_nested_past_the_limit_are_named_once_and_stop_no_other_file():
    save("scans/a.png", PICTURE)
    save("scans/" + "d/" * 100 + "b.png", PICTURE)
    save("scans/" + "d/" * 150 + "c.png", PICTURE)
    folder = open_folder("scans")
    assert [Path(name).name for name in folder.images] == ["a.png", "b.png"]
    assert ["limit of 100 nested folders" in why for why in folder.skipped.values()] == [True]


def test_a_table_tells_excel_that_it_is_utf8():
    write_table(Path("a.csv"), ["input"], [{"input": "Zoë"}])
    assert Path("a.csv").read_bytes() == b"\xef\xbb\xbfinput\r\nZo\xc3\xab\r\n"
