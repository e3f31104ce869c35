"""Every kind of outline lands on its lesion, or is refused with the cause."""

import json
from pathlib import Path

import nibabel
import nrrd
import numpy as np
import pytest
from PIL import Image, ImageDraw, PngImagePlugin

from sonoswitch.scripts.errors import UserError
from sonoswitch.scripts.formats.kinds import open_scan
from sonoswitch.scripts.formats.masks import read_mask, write_mask, write_volume_mask
from sonoswitch.scripts.formats.outlines.reader import read_regions
from sonoswitch.scripts.formats.outlines.region import OutlineRef
from tests import dicoms
from tests.helpers import checked, lesion, outlines, picture, save

PICTURE, MASK = picture(), lesion()
OTHER = MASK[::-1, ::-1] & ~MASK
CORNERS = [(5, 3), (9, 3), (9, 11), (19, 11), (19, 14), (5, 14)]


def paletted(indices, colours):
    image = Image.fromarray(indices)
    image.putpalette(np.ravel(colours).tolist())
    return image


def outline(mask=None, name="a_mask.png", image=PICTURE, **options):
    save("scans/a.png", image)
    if mask is not None:
        save(f"scans/{name}", mask)
    return outlines(**options)["a.png"][0]


def nifti(name, voxels, affine):
    Path("scans").mkdir(exist_ok=True)
    nibabel.save(nibabel.Nifti1Image(voxels, affine), f"scans/{name}")


def sweep(count=5):
    return np.stack([picture(seed) for seed in range(count)])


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
    np.testing.assert_array_equal(outline(pixels), MASK)


def test_palette_indices_are_classes_and_several_masks_are_united():
    save("scans/a_mask_1.png", paletted(2 * OTHER, [(0, 0, 0), (255, 0, 0), (0, 255, 0)]))
    np.testing.assert_array_equal(outline(MASK * 255), MASK + 2 * OTHER)


def test_a_colour_is_one_class_in_every_file():
    red, green = (np.uint8(colour) for colour in ([255, 0, 0], [0, 255, 0]))
    save("scans/b.png", picture(1))
    save("scans/b_mask.png", MASK[..., None] * red)
    both = outline(MASK[..., None] * red + OTHER[..., None] * green)
    np.testing.assert_array_equal(both, 2 * MASK + OTHER)
    np.testing.assert_array_equal(outlines()["b.png"][0], 2 * MASK)
    np.testing.assert_array_equal(outlines(classes="lesion=#ff0000,cyst=#00ff00")["b.png"][0], MASK)


@pytest.mark.parametrize("name", ["a_mask.png", "a_mask.jpg"])
def test_a_blurred_disc_keeps_its_area(name):
    large = Image.new("L", (800, 640))
    ImageDraw.Draw(large).ellipse((100, 80, 579, 559), fill=255)
    mask = outline(large.reduce(8), name, picture(shape=(80, 100)))
    assert mask.sum() == pytest.approx(np.pi * 30**2, rel=0.02)


def test_an_unfilled_contour_is_named_and_the_option_fills_it():
    line, disc, image = Image.new("L", (100, 80)), Image.new("1", (100, 80)), picture(shape=(80, 100))
    ImageDraw.Draw(line).ellipse((10, 8, 60, 50), outline=255, width=2)
    ImageDraw.Draw(disc).ellipse((10, 8, 60, 50), fill=1)
    with pytest.raises(UserError, match=r"never filled.*--contours fill"):
        outline(line, image=image)
    assert (outline(image=image, contours="fill") != disc).sum() < 10


@pytest.mark.parametrize(
    ("name", "pixels", "cause"),
    [
        ("a_mask.png", MASK.T, "24x40 px but its image is 40x24"),
        ("a_mask.png", np.maximum(MASK * 255, MASK[::-1] * 128), r"grey levels \(128, 255\)"),
        ("a_mask.png", PICTURE, "grey levels"),
        ("a_mask.png", np.dstack([picture(seed) for seed in range(3)]), "many colours"),
        ("a_mask.png", np.maximum(MASK * 255, np.arange(40, dtype=np.uint8) // 4), "grey levels"),
        ("a_mask.png", 255 - MASK * 255, "ground is white"),
        ("a_mask.jpg", MASK * 3, "JPEG does not keep"),
    ],
)
def test_an_ambiguous_mask_is_refused(name, pixels, cause):
    with pytest.raises(UserError, match=f"{name}: .*{cause}"):
        outline(pixels, name)


def test_an_outline_drawn_upright_fits_a_jpeg_that_is_stored_turned():
    exif = Image.Exif()
    exif[0x0112] = 6
    save("scans/a.jpg", np.rot90(PICTURE), exif=exif, quality=98)
    save("scans/a_mask.png", MASK)
    frame = next(open_scan(Path("scans/a.jpg")).frames())
    np.testing.assert_array_equal(outlines()["a.jpg"][0], frame > 0.53)


@pytest.mark.parametrize("shape", [(24, 40), (24, 24)])
@pytest.mark.parametrize("affine", [np.diag([-1, -1, 1, 1]), np.eye(4)])
def test_a_nifti_mask_of_a_picture_is_aligned(shape, affine):
    nifti("a_mask.nii.gz", lesion(shape).T[..., None], affine)
    np.testing.assert_array_equal(outline(image=picture(shape=shape)), lesion(shape))


@pytest.mark.parametrize("seed", range(12))
def test_a_mask_in_any_axis_order_is_aligned_by_its_affine(seed):
    rng = np.random.default_rng(seed)
    affine = nibabel.affines.from_matvec(
        np.linalg.qr(rng.normal(size=(3, 3)))[0] * rng.uniform(0.1, 2, 3), rng.uniform(-50, 50, 3)
    )
    truth = np.stack([np.roll(MASK, index, 1) for index in range(5)])
    nifti("a.nii", sweep().T, affine)
    turn = np.column_stack([rng.permutation(3), rng.choice([-1, 1], 3)])
    nibabel.save(nibabel.Nifti1Image(truth.T, affine).as_reoriented(turn), "scans/a_mask.nii")
    np.testing.assert_array_equal(list(outlines()["a.nii"].values()), truth)


def test_a_mask_on_another_grid_is_refused():
    nifti("a.nii", sweep().T, np.diag([0.2, 0.3, 2, 1]))
    nifti("a_mask.nii", np.stack([MASK] * 5).T, np.diag([0.4, 0.3, 2, 1]))
    with pytest.raises(UserError, match="not on its image's grid"):
        outlines()


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.parametrize("suffix", [".nii.gz", ".nrrd"])
def test_a_written_volume_keeps_its_sources_geometry_and_reads_back_as_its_outline(seed, suffix):
    rng, source, target = np.random.default_rng(seed), f"scans/a{suffix}", f"scans/a_mask{suffix}"
    steps = np.linalg.qr(rng.normal(size=(3, 3)))[0] * rng.uniform(0.1, 2, 3)
    origin, masks = rng.uniform(-50, 50, 3), rng.integers(3, size=(5, 24, 40), dtype=np.uint8)
    if suffix == ".nrrd":
        Path("scans").mkdir()
        fields = {"space": "left-posterior-superior", "space directions": steps.T, "space origin": origin}
        nrrd.write(source, sweep().T, fields)
    else:
        nifti(f"a{suffix}", sweep().T, nibabel.affines.from_matvec(steps, origin))
    write_volume_mask(Path(target), masks, open_scan(Path(source)))
    if suffix == ".nrrd":
        voxels, header = nrrd.read(target)
        written = nibabel.affines.from_matvec(header["space directions"].T, header["space origin"])
    else:
        voxels, written = nibabel.load(target).get_fdata(), nibabel.load(target).affine
    np.testing.assert_array_equal(voxels, masks.T)
    np.testing.assert_allclose(written, nibabel.affines.from_matvec(steps, origin), atol=1e-5)
    assert outlines() == {}  # Until a person changes it.
    assert not read_mask(Path(target))[1]
    read = np.zeros_like(masks)
    for frame, label, inside in read_regions(Path(), OutlineRef(target), open_scan(Path(source))):
        read[frame][inside] = int(label)
    np.testing.assert_array_equal(read, masks)


def test_a_slicer_segmentation_with_layers_and_a_cropped_extent():
    nifti("a.nii", sweep().T, np.diag([-0.2, -0.3, 2, 1]))
    wide = np.maximum(MASK, np.roll(MASK, 2, 1))
    fields = {
        "kinds": ["list", "domain", "domain", "domain"],
        "space": "left-posterior-superior",
        "space directions": [[np.nan] * 3, *np.diag([0.2, 0.3, 2])],
        "space origin": [4 * 0.2, 2 * 0.3, 3 * 2],
        **{"Segment0_Name": "Tumour", "Segment0_Layer": "0", "Segment0_LabelValue": "1"},
        **{"Segment1_Name": "Halo", "Segment1_Layer": "1", "Segment1_LabelValue": "1"},
    }
    nrrd.write("scans/a.seg.nrrd", np.stack([MASK.T, wide.T])[:, 4:22, 2:15, None], fields)
    (frame, numbers), *others = outlines()["a.nii"].items()
    assert (frame, others) == (3, [])
    np.testing.assert_array_equal(numbers, wide + MASK)  # Halo sorts first, so Tumour is class 2.


EXPORTS = {
    "a.json": json.dumps(
        {"shapes": [{"label": "mass", "points": CORNERS}], "imagePath": "..\\x\\a.png", "imageHeight": 24}
    ),
    "annotations/instances.json": json.dumps(
        {
            "images": [{"id": n, "file_name": f"{name}.png"} for n, name in enumerate("ab")],
            "categories": [{"id": 7, "name": "mass"}],
            "annotations": [{"image_id": 0, "category_id": 7, "segmentation": [np.ravel(CORNERS).tolist()]}],
        }
    ),
    "annotations.xml": '<annotations><image name="b.png"/><image name="task/a.png" width="40" height="24">'
    f"""<polygon label="mass" points="{";".join(f"{x},{y}" for x, y in CORNERS)}"/></image></annotations>""",
}


@pytest.mark.parametrize("name", EXPORTS)
@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_polygons_are_filled_and_an_image_nobody_drew_on_stays_unlabelled(name, encoding):
    save("scans/b.png", picture(1))
    Path("scans", name).parent.mkdir(exist_ok=True)
    Path("scans", name).write_text(EXPORTS[name], encoding=encoding)
    np.testing.assert_array_equal(outline(), MASK)
    assert list(outlines()) == ["a.png"]


@pytest.mark.parametrize("kind", ["BINARY", "FRACTIONAL", "LABELMAP"])
def test_a_dicom_seg_finds_its_image_by_uid(kind):
    source = dicoms.ultrasound(PICTURE)
    dicoms.write("scans/p1/IM_1", source)
    dicoms.write("scans/p2/IM_1", dicoms.ultrasound(picture(1)))
    dicoms.write("scans/x/SEG_9", dicoms.segmentation(source, MASK + 2 * OTHER, ["a", "b"], kind))
    ((name, frames),) = outlines().items()
    assert name == "p1/IM_1"
    np.testing.assert_array_equal(frames[0], MASK + 2 * OTHER)


def test_only_the_outlined_frames_of_a_sweep_are_labelled_unless_the_rest_are_background():
    truth = np.zeros((200, 24, 40), dtype=np.uint8)
    truth[[3, 70, 199]] = MASK
    nifti("a.nii", sweep(200).T, np.eye(4))
    nifti("a_mask.nii", truth.T, np.eye(4))
    assert list(outlines()["a.nii"]) == [3, 70, 199]
    np.testing.assert_array_equal(list(outlines(empty_frames="background")["a.nii"].values()), truth)


@pytest.mark.parametrize("mode", ["P", "RGB"])
def test_a_models_mask_is_an_outline_only_once_a_person_has_changed_it(mode):
    path, notes = Path("scans/a_mask.png"), PngImagePlugin.PngInfo()
    save("scans/a.png", PICTURE)
    write_mask(path, MASK)
    assert (outlines(), read_mask(path)[1]) == ({}, False)
    with Image.open(path) as written:
        mask = written.convert(mode)
        notes.add_text(*next(iter(written.text.items())))
    mask.save(path, pnginfo=notes)
    assert "nobody has changed" in checked().inspection.skipped["a_mask.png"]
    mask.putpixel((0, 0), mask.getpixel((6, 4)))
    mask.save(path, pnginfo=notes)
    assert np.argwhere(outline() != MASK).tolist() == [[0, 0]]
    assert read_mask(path)[1]


def test_a_models_masks_of_a_cine_do_not_become_normal_frames():
    dicoms.write("scans/cine", dicoms.ultrasound(sweep(3)))
    write_mask(Path("scans/masks/cine/frame00000_mask.png"), MASK)
    save("scans/masks/cine/frame00001_mask.png", MASK)
    assert list(outlines()["cine"]) == [1]
    with pytest.raises(UserError, match="cine: some of its frames have only a model's mask"):
        outlines(empty_frames="background")
