"""Every kind of image file gives the same grey frames, and the scale that it states."""

import tracemalloc
from pathlib import Path

import imagecodecs
import nibabel
import nrrd
import numpy as np
import pydicom
import pytest
from PIL import Image, ImageDraw
from pydicom import uid
from pydicom.data import get_testdata_file
from pydicom.encaps import encapsulate, generate_frames
from pydicom.pixels import convert_color_space

from sonoswitch.scripts.errors import FileError, UserError
from sonoswitch.scripts.formats.grey import as_frame
from sonoswitch.scripts.formats.kinds import load_frame, open_scan
from sonoswitch.scripts.formats.scan_area import find_scan_area
from tests import dicoms
from tests.helpers import picture, save, texture

PICTURE = picture()
COLOUR = np.dstack([picture(seed) for seed in range(3)])
LUMA = COLOUR @ (0.299, 0.587, 0.114)


@pytest.mark.parametrize("mode", ["L", "LA", "P", "RGB", "RGBA"])
@pytest.mark.parametrize("suffix", ["png", "tif"])
def test_every_mode_gives_the_same_frame(mode, suffix):
    path = save(f"a.{suffix}", Image.fromarray(PICTURE).convert(mode))
    np.testing.assert_allclose(load_frame(path), PICTURE / 255, atol=1e-6)


@pytest.mark.parametrize("top", [4095, 65535])
def test_deep_pictures_are_neither_white_nor_black(top):
    path = save("a.png", (PICTURE / 255 * top).astype(np.uint16))
    np.testing.assert_allclose(load_frame(path), PICTURE / 255, atol=1e-3)


def test_a_float_overshoot_is_not_taken_for_eight_bits():
    assert as_frame([[0.5, 1.02]]).tolist() == [[0.5, 1]]


def test_exif_orientation_is_applied():
    exif = Image.Exif()
    exif[0x0112] = 6
    path = save("a.jpg", np.rot90(PICTURE), exif=exif, quality=98)
    np.testing.assert_allclose(load_frame(path), PICTURE / 255, atol=0.03)


def test_arrays_give_the_same_frame_as_files():
    colour = np.dstack([picture(seed) for seed in range(3)])
    for pixels in (colour, colour.astype(np.int64).tolist(), colour.astype(np.float32)):
        np.testing.assert_array_equal(as_frame(pixels), load_frame(save("a.png", colour)))
    np.testing.assert_allclose(as_frame(colour / 255), load_frame(save("a.png", colour)), atol=0.003)


@pytest.mark.parametrize("pixels", [np.zeros(5), np.zeros((2, 9, 9)), [[np.nan]], "a.png", np.zeros((0, 3))])
def test_what_is_not_an_image_is_refused(pixels):
    with pytest.raises(UserError, match="must be"):
        as_frame(pixels)


@pytest.mark.parametrize("kept", [0, 10, 200])
def test_a_cut_file_fails_by_name(kept):
    path = save("cut.png", PICTURE)
    path.write_bytes(path.read_bytes()[:kept])
    with pytest.raises(FileError, match=r"cut\.png: .* again"):
        load_frame(path)


def test_a_bmp_gives_the_same_frame():
    np.testing.assert_allclose(load_frame(save("a.bmp", COLOUR)), LUMA / 255, atol=0.003)


def test_a_picture_of_several_frames_is_refused():
    with pytest.raises(FileError, match="several frames"):
        load_frame(save("a.tif", PICTURE, save_all=True, append_images=[Image.fromarray(PICTURE)]))


def planar():
    dataset = dicoms.ultrasound(COLOUR, "RGB", PlanarConfiguration=1)
    dataset.PixelData = COLOUR.transpose(2, 0, 1).tobytes()
    return dataset


def palette():
    colours, indices = np.unique(LUMA.round().astype(np.uint16), return_inverse=True)
    dataset = dicoms.ultrasound(indices.reshape(LUMA.shape).astype(np.uint8), "PALETTE COLOR")
    for name in ("Red", "Green", "Blue"):
        dataset.add_new(f"{name}PaletteColorLookupTableDescriptor", "US", [len(colours), 0, 16])
        dataset.add_new(f"{name}PaletteColorLookupTableData", "OW", (257 * colours).tobytes())
    return dataset


def big_endian():
    pixels = (LUMA * 257).astype(np.uint16)
    dataset = dicoms.ultrasound(pixels)
    dataset.PixelData = pixels.byteswap().tobytes()
    dataset.file_meta.TransferSyntaxUID = uid.ExplicitVRBigEndian
    return dataset


def compressed(syntax):
    dataset = dicoms.ultrasound(COLOUR, "RGB")
    dataset.compress(syntax)
    return dataset


def turbo_jpeg(dataset, pixels, syntax, **options):
    dataset.PixelData = encapsulate([imagecodecs.jpeg8_encode(pixels, **options)])
    dataset.file_meta.TransferSyntaxUID = syntax
    return dataset


def lossless_jpeg():
    return turbo_jpeg(dicoms.ultrasound(COLOUR, "RGB"), COLOUR, uid.JPEGLosslessSV1, lossless=True)


def deep_jpeg():
    pixels = (LUMA / 255 * 4095).astype(np.uint16)
    return turbo_jpeg(dicoms.ultrasound(pixels, BitsStored=12), pixels, uid.JPEGExtended12Bit, level=99)


def lossy_jpeg():
    dataset = dicoms.ultrasound(COLOUR, "RGB", PhotometricInterpretation="YBR_FULL_422")
    return dicoms.encoded(dataset, uid.JPEGBaseline8Bit, [COLOUR], "JPEG", quality=99, subsampling=1)


DICOMS = {
    "RGB": lambda: dicoms.ultrasound(COLOUR, "RGB"),
    "planar RGB": planar,
    "YBR_FULL": lambda: dicoms.ultrasound(convert_color_space(COLOUR, "RGB", "YBR_FULL"), "YBR_FULL"),
    "JPEG YBR_FULL_422": lossy_jpeg,
    "palette": palette,
    "MONOCHROME1": lambda: dicoms.ultrasound(255 - LUMA.round().astype(np.uint8), "MONOCHROME1"),
    "big-endian": big_endian,
    "RLE": lambda: compressed(uid.RLELossless),
    "JPEG-LS": lambda: compressed(uid.JPEGLSLossless),
    "JPEG lossless": lossless_jpeg,
    "12-bit JPEG": deep_jpeg,
    "JPEG 2000": lambda: dicoms.encoded(
        dicoms.ultrasound(COLOUR, "RGB"), uid.JPEG2000Lossless, [COLOUR], "JPEG2000", no_jp2=True, mct=0
    ),
}


@pytest.mark.parametrize("kind", DICOMS)
def test_every_dicom_encoding_gives_the_same_frame(kind):
    np.testing.assert_allclose(load_frame(dicoms.write("IM_1", DICOMS[kind]())), LUMA / 255, atol=0.012)


@pytest.mark.parametrize("kind", ["RGB", "RLE", "JPEG YBR_FULL_422", "JPEG lossless"])
@pytest.mark.parametrize("kept", [0, 0.2, 0.9])
def test_a_cut_dicom_file_fails_by_name(kind, kept):
    path = dicoms.write("IM_1", DICOMS[kind]())
    path.write_bytes(path.read_bytes()[: int(kept * path.stat().st_size)])
    with pytest.raises(FileError, match=r"IM_1: .* again"):
        load_frame(path)


def test_lossless_jpeg_from_another_encoder_equals_its_rle_twin():
    names = ("SC_rgb_jpeg_gdcm.dcm", "SC_rgb_rle.dcm")
    np.testing.assert_array_equal(*(load_frame(get_testdata_file(name, download=False)) for name in names))


@pytest.mark.parametrize("kind", ["JPEG lossless", "12-bit JPEG", "JPEG-LS", "JPEG 2000", "RLE"])
def test_a_damaged_frame_never_ends_the_process(kind):
    dataset, rng, outcomes = DICOMS[kind](), np.random.default_rng(0), set()
    intact = np.frombuffer(next(generate_frames(dataset.PixelData, number_of_frames=1)), dtype=np.uint8)
    for _ in range(100):
        damaged = intact.copy()
        damaged[rng.integers(70, size=2)] = rng.integers(256, size=2)
        dataset.PixelData = encapsulate([damaged.tobytes()])
        try:
            outcomes.add(load_frame(dicoms.write("damaged", dataset)).shape)
        except FileError:
            outcomes.add("failed")
    assert outcomes - {PICTURE.shape} == {"failed"}


@pytest.mark.parametrize("syntax", [uid.HTJ2K, uid.HTJ2KLossless])
def test_a_syntax_without_a_decoder_is_named(syntax):
    dataset = dicoms.ultrasound(PICTURE)
    with pytest.raises(FileError, match=rf"{syntax}.*Export it uncompressed"):
        load_frame(dicoms.write("a.dcm", dicoms.encoded(dataset, syntax, [PICTURE], "JPEG")))


@pytest.mark.parametrize("shape", [(5, 24, 40, 3), (3, 24, 3)])
def test_a_cines_frames_come_from_its_header_in_order(shape):
    pixels = np.stack([np.full(shape[1:], 40 * k, dtype=np.uint8) for k in range(shape[0])])
    dataset = dicoms.ultrasound(pixels, "RGB" if len(shape) == 4 else "MONOCHROME2")
    frames = np.stack(list(open_scan(dicoms.write("cine", dataset)).frames()))
    assert frames.shape == shape[:3]
    np.testing.assert_allclose(255 * frames.mean((1, 2)), 40 * np.arange(shape[0]), atol=1e-3)


def test_reading_a_cine_takes_no_more_memory_when_it_is_longer():
    peaks = []
    for count in (10, 10, 300):
        path = dicoms.write("cine", dicoms.ultrasound(np.ones((count, 200, 300), dtype=np.uint8)))
        tracemalloc.start()
        assert sum(1 for _ in open_scan(path).frames()) == count
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[2] < 1.2 * peaks[1]


@pytest.mark.parametrize("name", ["a.nii", "a.nii.gz", "a.nrrd"])
def test_a_sweep_has_a_frame_for_each_slice(name):
    frames = np.stack([picture(seed) for seed in range(3)])
    if name.endswith("nrrd"):
        nrrd.write(name, frames.T, {"spacings": [0.2, 0.3, 2]})
    else:
        nibabel.save(nibabel.Nifti1Image(frames.T, np.diag([0.2, 0.3, 2, 1])), name)
    scan = open_scan(Path(name))
    np.testing.assert_allclose(list(scan.frames()), frames / 255, atol=1e-6)
    assert scan.spacing_mm() == pytest.approx((0.3, 0.2))


def test_files_past_the_limits_are_refused_by_their_header():
    huge = dicoms.write("huge", dicoms.ultrasound(PICTURE, Rows=8000, Columns=8000))
    long = dicoms.write("long", dicoms.ultrasound(PICTURE, NumberOfFrames=20_001))
    for path in (huge, long, save("huge.png", Image.new("1", (8000, 8000)))):
        with pytest.raises(FileError, match="over the limit of"):
            open_scan(path)


def spacing(regions, box):
    mask = np.zeros((100, 200), dtype=np.uint8)
    mask[box] = 1
    dataset = dicoms.ultrasound(mask, SequenceOfUltrasoundRegions=regions)
    return open_scan(dicoms.write("a.dcm", dataset)).spacing_mm(mask)


def test_the_scale_is_that_of_the_region_that_holds_the_lesion():
    regions = [
        dicoms.region(0, 0, 99, 69),
        dicoms.region(100, 0, 199, 69, 0.01, 0.01),
        dicoms.region(0, 70, 199, 99, 0.004, 0.5, spatial_format=3, units=(4, 7)),
    ]
    assert spacing(regions, np.s_[10:30, 20:70]) == pytest.approx((0.3, 0.2))
    assert spacing(regions, np.s_[10:30, 120:170]) == pytest.approx((0.1, 0.1))
    assert spacing(regions, np.s_[10:30, 80:130]) is None
    assert spacing(regions, np.s_[80:90, 20:70]) is None


@pytest.mark.parametrize(
    "regions", [[], [dicoms.region(0, 0, 400, 99)], [dicoms.region(0, 0, 199, 99, 0, 0)]]
)
def test_without_a_credible_calibration_there_are_no_millimetres(regions):
    assert spacing(regions, np.s_[10:30, 20:70]) is None


def test_a_real_scanners_calipers_measure_what_it_printed_once_the_stale_region_is_mended():
    path = Path(get_testdata_file("examples_palette.dcm", download=False))
    assert open_scan(path).spacing_mm() is None
    dataset = pydicom.dcmread(path)
    del dataset.SequenceOfUltrasoundRegions[1]
    dataset.SequenceOfUltrasoundRegions[0].RegionLocationMaxY1 = dataset.Rows - 1
    dataset.SequenceOfUltrasoundRegions[0].RegionLocationMaxX1 = dataset.Columns - 1
    row_mm, column_mm = open_scan(dicoms.write("mended.dcm", dataset)).spacing_mm()
    assert np.hypot((302 - 291) * row_mm, (499 - 460) * column_mm) == pytest.approx(10.6, abs=0.05)


def test_the_crop_drops_text_and_agrees_with_a_screenshot():
    screen = Image.new("L", (640, 480))
    screen.paste(Image.fromarray(texture(0, (320, 400))), (100, 90))
    ImageDraw.Draw(screen).multiline_text((520, 20), "GAIN 54\nMI 0.9\nD 4 cm", fill=255)
    shot = save("shot.jpg", screen.resize((960, 720)), quality=85)
    for frame, scale in ((np.asarray(screen) / 255, 1), (load_frame(shot), 1.5)):
        rows, columns = find_scan_area(frame)
        margins = np.array([rows.start, -rows.stop, columns.start, -columns.stop]) / scale
        assert margins - [90, -410, 100, -500] == pytest.approx([-10] * 4, abs=6)
    assert find_scan_area(texture(0) / 255) == np.s_[0:48, 0:64]
