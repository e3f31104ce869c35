"""DICOM pixels are right or refused, whatever the header says of them."""

import numpy as np
import pydicom
import pytest
from pydicom import Dataset, uid
from pydicom.data import get_testdata_file
from pydicom.pixels import pack_bits, pixel_array

from sonoswitch.scripts.errors import FileError, UserError
from sonoswitch.scripts.formats.dicom_pixels import stored_frames
from sonoswitch.scripts.formats.kinds import open_scan
from tests import dicoms, encoders
from tests.helpers import lesion, outlines, picture, texture

PICTURE = picture()
RAMP = np.linspace(0, 255, PICTURE.size).reshape(PICTURE.shape).round().astype(np.uint8)
CINE = np.stack([texture(seed) for seed in range(4)])
CASES = sorted((syntax, model) for syntax, models in encoders.MODELS.items() for model in models)


def greys(dataset):
    return 255 * np.stack(list(open_scan(dicoms.write("a.dcm", dataset)).frames())).squeeze()


def colours(grey):
    return np.stack([grey] * 3, axis=-1)


@pytest.mark.parametrize(("syntax", "model"), CASES)
def test_frames_in_any_order_equal_the_whole_array_and_the_picture(syntax, model):
    rng = np.random.default_rng(CASES.index((syntax, model)))
    count, rows, columns = rng.integers([2, 9, 17], [7, 16, 30])
    shape = (rows, columns + columns % 2 * model.endswith("422"))
    is_colour = model not in (*encoders.GREY, "PALETTE COLOR")
    rgb = np.stack([colours(texture(seed, shape)) for seed in range(count)])
    rgb[:, :4, :8] = (200, 40, 90) if is_colour else 7
    layout = {"fragments_per_frame": int(rng.integers(1, 4)), "has_bot": bool(rng.integers(2))}
    path = dicoms.write("a.dcm", encoders.dicom(rgb, syntax, model, **layout))
    dataset, order = pydicom.dcmread(path), rng.permutation(count).tolist()
    whole = pixel_array(dataset, decoding_plugin="pillow" if syntax == uid.JPEGBaseline8Bit else "")
    for source in (path, dataset):
        for indices in (range(count), order, order[:1]):
            np.testing.assert_array_equal(list(stored_frames(source, dataset, indices)), whole[indices])
    assert abs(greys(dataset) - rgb @ (0.299, 0.587, 0.114)).mean() < 1.5


@pytest.mark.parametrize("shape", [(9, 7, 11), (3, 649, 851), (4, 8, 5)])
def test_a_binary_seg_whose_frames_end_inside_a_byte(shape):
    masks = np.random.default_rng(0).integers(2, size=shape, dtype=np.uint8)
    seg = dicoms.ultrasound(masks, BitsAllocated=1, BitsStored=1, HighBit=0, PixelData=pack_bits(masks))
    order = range(len(masks))[::-1]
    np.testing.assert_array_equal(list(stored_frames(dicoms.write("seg", seg), seg, order)), masks[::-1])


def test_a_segs_segments_are_outlines_on_an_image_of_an_odd_size():
    numbers = lesion((25, 41)) + 2 * lesion((25, 41))[::-1, ::-1]
    dicoms.write("scans/a", source := dicoms.ultrasound(picture(shape=numbers.shape)))
    dicoms.write("scans/seg", dicoms.segmentation(source, numbers, ["cyst", "mass"]))
    np.testing.assert_array_equal(outlines()["a"][0], numbers)


@pytest.mark.parametrize("kept", ["REORIENTED_ONLY", "NO"])
def test_a_seg_that_was_turned_or_resampled_is_refused(kept):
    dicoms.write("scans/a", source := dicoms.ultrasound(PICTURE))
    seg = dicoms.segmentation(source, lesion()[::-1, ::-1], ["mass"])
    (group,) = seg.PerFrameFunctionalGroupsSequence
    group.DerivationImageSequence[0].SourceImageSequence[0].SpatialLocationsPreserved = kept
    dicoms.write("scans/seg", seg)
    with pytest.raises(UserError, match=f"seg: its pixels are not laid as its image's .*{kept}"):
        outlines()


@pytest.mark.parametrize(
    ("tags", "cause"),
    [
        ({"NumberOfFrames": None}, "12,288 bytes of pixels, not the 3,072 .* 4 frames"),
        ({"NumberOfFrames": 3}, "not the 9,216 .* 4 frames"),
        ({"NumberOfFrames": 5}, "cut short .* not the 15,360"),
        ({"Columns": 63}, "not the 12,096"),
        ({"Rows": 47}, "not the 12,032"),
        ({"BitsAllocated": 16}, "not the 24,576"),
        ({"PhotometricInterpretation": "HSV"}, "colour model, HSV"),
        ({"PhotometricInterpretation": "PALETTE COLOR"}, "has no palette"),
        ({"SamplesPerPixel": None}, "has no SamplesPerPixel"),
    ],
)
def test_a_header_that_does_not_fit_its_pixels_is_refused(tags, cause):
    dataset = dicoms.ultrasound(CINE, **tags)
    for source in (dataset, dicoms.write("a.dcm", dataset)):
        with pytest.raises(FileError, match=cause):
            next(open_scan(source).frames([0]))


def test_a_still_with_more_columns_or_rows_than_it_states_is_refused_but_padding_is_not():
    for tags in ({"Columns": 63}, {"Rows": 40}):
        with pytest.raises(FileError, match="its header is wrong"):
            greys(dicoms.ultrasound(CINE[0], **tags))
    for spare in (2, 48, 64, 1024):
        padded = dicoms.ultrasound(CINE[0], PixelData=CINE[0].tobytes() + bytes(spare))
        np.testing.assert_allclose(greys(padded), CINE[0], atol=1e-3)


def test_a_decompressed_cine_that_still_says_422_is_refused():
    with pytest.raises(FileError, match=r"36,864 .* 24,576 .* still says YBR_FULL_422"):
        greys(dicoms.ultrasound(colours(CINE), "RGB", PhotometricInterpretation="YBR_FULL_422"))


@pytest.mark.parametrize("syntax", [uid.JPEGBaseline8Bit, uid.JPEGLSLossless, uid.JPEG2000, uid.RLELossless])
def test_compressed_frames_are_counted_and_measured(syntax):
    wrong = [({"NumberOfFrames": count}, "holds 4 frames") for count in (None, 3, 5)]
    wrong += [({"Columns": 60}, "header")] + [({"Rows": 64, "Columns": 48}, "48, 64")] * (
        syntax != uid.RLELossless
    )
    for tags, cause in wrong:
        (dataset := encoders.dicom(colours(CINE), syntax, "MONOCHROME2", has_bot=False)).update(tags)
        with pytest.raises(FileError, match=cause):
            greys(dataset)


@pytest.mark.parametrize("syntax", [uid.ExplicitVRLittleEndian, uid.JPEGLosslessSV1, uid.JPEGLSLossless])
@pytest.mark.parametrize(("stored", "stated"), [("YBR_FULL", "RGB"), ("RGB", "YBR_FULL")])
def test_a_stale_colour_model_is_overruled_by_the_samples(syntax, stored, stated):
    rgb = colours(PICTURE)
    rgb[2:9, 20:35] = (230, 30, 10)  # Doppler.
    dataset = encoders.dicom(rgb[None], syntax, stored)
    dataset.PhotometricInterpretation = stated
    np.testing.assert_allclose(greys(dataset), rgb @ (0.299, 0.587, 0.114), atol=1.5)


@pytest.mark.parametrize("model", ["RGB", "planar RGB", "YBR_FULL"])
@pytest.mark.parametrize("tint", [(1, 0.8, 0.6), (0.7, 0.9, 1), (0.5, 1, 0.5), (1, 0.9, 0.9)])
def test_a_tinted_scan_keeps_its_stated_colour_model(model, tint):
    flat, across = np.full_like(CINE[0], 200), np.broadcast_to(CINE[0, 0], CINE[0].shape)
    rgb = (colours(np.stack([*CINE, CINE[0] // 4 + 110, flat, across, np.sort(across)])) * tint).astype(
        np.uint8
    )
    dataset = encoders.dicom(rgb, uid.ExplicitVRLittleEndian, model)
    np.testing.assert_allclose(greys(dataset), rgb @ (0.299, 0.587, 0.114), atol=1.5)


@pytest.mark.parametrize("marker", [b"", b"\xff\xee\0\x0eAdobe\0\x64\0\0\0\0\1"])
@pytest.mark.parametrize(
    "tags", [{}, {"PhotometricInterpretation": "YBR_FULL_422"}, {"PlanarConfiguration": 1}]
)
def test_a_jpegs_colours_are_converted_once(marker, tags):
    jpeg = encoders.unmarked(encoders.by_pillow(colours(PICTURE), "JPEG", quality=100))
    dataset = dicoms.ultrasound(colours(PICTURE), "RGB", **tags)
    encoders.in_fragments(dataset, uid.JPEGBaseline8Bit, [jpeg[:2] + marker + jpeg[2:]])
    np.testing.assert_allclose(greys(dataset), PICTURE, atol=2.5)


@pytest.mark.parametrize("model", ["RGB", "planar RGB"])
def test_a_wrong_planar_configuration_is_overruled(model):
    dataset = encoders.dicom(colours(CINE), uid.ExplicitVRLittleEndian, model)
    dataset.PlanarConfiguration = 1 - dataset.PlanarConfiguration
    np.testing.assert_allclose(greys(dataset), CINE, atol=1e-3)


@pytest.mark.parametrize("luma", [RAMP, (16 + RAMP / 255 * 219).round().astype(np.uint8)])
def test_ybr_partial_gives_the_picture_in_either_range(luma):
    native = encoders.dicom(colours(luma)[None], uid.ExplicitVRLittleEndian, "YBR_FULL_422")
    for dataset in (native, encoders.dicom(colours(luma)[None], uid.JPEGBaseline8Bit, "YBR_FULL_422")):
        dataset.PhotometricInterpretation = "YBR_PARTIAL_422"
        np.testing.assert_allclose(greys(dataset), RAMP, atol=2.5)


@pytest.mark.parametrize(
    ("scale", "kind"), [(1, np.uint8), (1, np.uint16), (16, np.uint16), (257, np.uint16)]
)
@pytest.mark.parametrize("step", [1, 256])
def test_a_palette_of_any_depth_gives_the_picture(scale, kind, step):
    entries = (np.arange(256 * step) // step * scale).astype(kind)
    dataset = dicoms.ultrasound(PICTURE if step == 1 else PICTURE * np.uint16(step), "PALETTE COLOR")
    np.testing.assert_allclose(greys(encoders.add_palette(dataset, colours(entries))), PICTURE, atol=1e-3)


def test_a_segmented_palette_is_expanded_but_not_without_bound():
    dataset, black, ramp = dicoms.ultrasound(PICTURE, "PALETTE COLOR"), [0, 1, 0], [1, 255, 65535]
    np.testing.assert_allclose(
        greys(encoders.add_segmented_palette(dataset, black + ramp)), PICTURE, atol=1e-3
    )
    with pytest.raises(FileError, match="segmented palette is damaged"):
        greys(encoders.add_segmented_palette(dataset, black + [1, 65535, 9] * 20))


def test_a_big_endian_palette_that_starts_above_zero():
    dataset = encoders.dicom(colours(PICTURE)[None], uid.ExplicitVRBigEndian, "MONOCHROME2")
    dataset.PhotometricInterpretation = "PALETTE COLOR"
    encoders.add_palette(dataset, colours(np.arange(50, 200, dtype=np.uint16) * 256), first=50, order=">")
    np.testing.assert_allclose(greys(dataset), PICTURE.clip(50, 199), atol=1e-3)


def test_a_hot_pixel_in_one_frame_darkens_no_frame():
    deep = CINE * np.uint16(16)
    deep[2, 0, 0] = 65535
    np.testing.assert_allclose(greys(dicoms.ultrasound(deep)), deep.clip(0, 4095) / 4095 * 255, atol=1e-3)


def measures(*spacing_mm):
    group, item = Dataset(), Dataset()
    item.PixelSpacing, group.PixelMeasuresSequence = list(spacing_mm), [item]
    return group


@pytest.mark.parametrize(
    ("tags", "spacing_mm"),
    [
        ({"SharedFunctionalGroupsSequence": [measures(0.4, 0.3)]}, (0.4, 0.3)),
        ({"PerFrameFunctionalGroupsSequence": [measures(0.4, 0.3)] * 4}, (0.4, 0.3)),
        ({"PerFrameFunctionalGroupsSequence": [measures(0.4, 0.3), measures(0.2, 0.3)] * 2}, None),
        ({"PixelSpacing": [0.264583] * 2}, None),
        ({"PixelSpacing": [0.254] * 2}, (0.254, 0.254)),
    ],
)
def test_pixel_spacing_counts_wherever_it_is_stated_beyond_doubt(tags, spacing_mm):
    assert open_scan(dicoms.write("a.dcm", dicoms.ultrasound(CINE, **tags))).spacing_mm() == spacing_mm


def test_a_real_scans_id_is_that_of_stored_results():
    assert (
        open_scan(get_testdata_file("examples_palette.dcm", download=False)).id == "19f577329b295c7742d514e9"
    )
