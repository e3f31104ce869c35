"""NIfTI, NRRD and MetaImage files: upright, in order, and with masks on their own grid."""

import gzip
import itertools
import tracemalloc
from pathlib import Path

import nibabel
import nrrd
import numpy as np
import pytest
import SimpleITK
from nibabel.affines import from_matvec

from sonoswitch.scripts.errors import FileError, UserError
from sonoswitch.scripts.files import digest
from sonoswitch.scripts.formats.kinds import open_scan
from sonoswitch.scripts.formats.masks import read_mask, write_volume_mask
from sonoswitch.scripts.formats.outlines.reader import read_regions
from sonoswitch.scripts.formats.outlines.region import OutlineRef
from tests import encoders
from tests.helpers import PHANTOM, checked, lesion, outlines, picture, read_rows

SWEEP = np.stack([picture(seed) for seed in range(5)])
MASKS = np.stack([np.roll(lesion(), step, 1) for step in range(5)])
LPS = np.diag([-0.2, -0.3, 2, 1])
TURNS = [
    np.column_stack(pair)
    for pair in itertools.product(itertools.permutations(range(3)), itertools.product([1, -1], repeat=3))
]


@pytest.fixture(autouse=True)
def _scans():
    Path("scans").mkdir()


def greys(path):
    return (255 * np.stack(list(open_scan(path).frames()))).round()


def nifti(path, frames, affine=LPS, turn=TURNS[0]):
    nibabel.save(nibabel.Nifti1Image(frames.T, affine).as_reoriented(turn), path)
    return path


def sequence(path, frames, *, axis, times=None, layers=False, **fields):
    """As Slicer saves 2D frames, with their list first or last, and a segmentation's layers before all."""
    voxels, kinds, steps = frames.T[:, :, None], ["domain"] * 3, np.diag([0.2, 0.3, 1]).tolist()
    voxels = np.moveaxis(voxels, 3, axis)
    for place in [axis] + [0] * layers:
        kinds.insert(place, "list")
        steps.insert(place, [np.nan] * 3)
    fields[f"axis {axis + layers} index values"] = " ".join(map(str, times or range(len(frames))))
    fields |= {"kinds": kinds, "space": "LPS", "space directions": steps, "space origin": [0, 0, 0]}
    nrrd.write(path, np.stack([0 * voxels, voxels]) if layers else voxels, fields)
    return path


def metaimage(path, frames=SWEEP, data_file="a.raw", **fields):
    header, data = encoders.metaimage(frames, data_file, **fields)
    Path(path).write_bytes(header)
    (Path(path).parent / data_file).write_bytes(data)
    return Path(path)


@pytest.mark.parametrize("count", [1, 5])
def test_a_converted_picture_is_upright_however_it_was_reoriented(count):
    for turn in TURNS:
        scan = open_scan(path := nifti("a.nii", SWEEP[:count], turn=turn))
        order = np.s_[:: turn[2, 1] if turn[2, 0] == 2 else 1]  # Slices that stay slices keep their numbers.
        np.testing.assert_array_equal(greys(path), SWEEP[:count][order])
        assert scan.spacing_mm() == pytest.approx((0.3, 0.2))
        write_volume_mask(Path("mask.nii"), MASKS[:count][order], scan)
        written, right = nibabel.load("mask.nii"), nibabel.load(nifti("b.nii", MASKS[:count], turn=turn))
        np.testing.assert_array_equal(written.dataobj, right.dataobj)
        np.testing.assert_allclose(written.affine, right.affine)
        assert not read_mask(Path("mask.nii"))[1]


@pytest.mark.parametrize("origin", [(0, 0, 0), (31, -7, 12)])
@pytest.mark.parametrize("mask", ["as it was", "reoriented too", "without geometry"])
def test_outlines_line_up_on_a_volume_in_ras(origin, mask):
    affine, ras = from_matvec(LPS[:3, :3], origin), np.array([[0, -1], [1, -1], [2, 1]])
    np.testing.assert_array_equal(greys(nifti("scans/a.nii", SWEEP, affine, ras)), SWEEP)
    if mask == "without geometry":
        nifti("scans/a_mask.nii", MASKS[:, ::-1, ::-1], np.eye(4))
    else:
        nifti("scans/a_mask.nii", MASKS, affine, TURNS[0] if mask == "as it was" else ras)
    np.testing.assert_array_equal(list(outlines()["a.nii"].values()), MASKS)


def test_an_oblique_affine_or_a_mere_spacing_turns_nothing():
    oblique = from_matvec(nibabel.eulerangles.euler2mat(0.5, 0.4, 0) * 0.2, (5, 6, 7))
    for affine in (np.eye(4), abs(LPS), oblique):
        np.testing.assert_array_equal(greys(nifti("a.nii", SWEEP, affine)), SWEEP)


def test_a_turned_volumes_mask_is_on_its_grid_and_an_edit_of_it_is_measured(infer):
    Path("in").mkdir()
    nifti("in/a.nii", PHANTOM[None])
    nifti("in/b.nii", PHANTOM[None], turn=np.array([[1, -1], [0, -1], [2, 1]]))
    infer()
    first, second = (nibabel.load(f"out/masks/{name}.nii_mask.nii", mmap=False) for name in "ab")
    assert (second.shape, np.any(second.dataobj)) == (nibabel.load("in/b.nii").shape, True)
    np.testing.assert_array_equal(*(nibabel.as_closest_canonical(mask).dataobj for mask in (first, second)))
    edit = np.zeros_like(PHANTOM)
    edit[10:13, 20:25] = 1
    nifti("out/masks/b.nii_mask.nii", edit[None], turn=np.array([[1, -1], [0, -1], [2, 1]]))
    infer()
    (row,) = (row for row in read_rows("out/lesions.csv") if row["input"] == "b.nii")
    assert [float(row[name]) for name in ("area_px", "centre_row", "centre_col")] == [15, 11, 22]


@pytest.mark.parametrize("mm", [25.4 / 72, 25.4 / 96, 25.4 / 100, 25.4 / 300, 1000 / 2835])
def test_a_print_resolution_is_no_scale(mm):
    assert open_scan(nifti("a.nii", SWEEP[:1], np.diag([-mm, -mm, 1, 1]))).spacing_mm() is None
    assert open_scan(nifti("a.nii", SWEEP[:1], np.diag([-mm, -0.35, 1, 1]))).spacing_mm() is not None


@pytest.mark.parametrize("suffix", [".nii.gz", ".nrrd", ".mha", ".mhd"])
@pytest.mark.parametrize("shape", [(24, 40, 3), (3, 24, 40, 3), (24, 40, 4)])
def test_itks_colours_are_not_frames(suffix, shape):
    colours = np.random.default_rng(0).integers(256, size=shape, dtype=np.uint8)
    SimpleITK.WriteImage(SimpleITK.GetImageFromArray(colours, isVector=True), f"a{suffix}")
    right = colours[..., :3].reshape(-1, 24, 40, 3) @ (0.299, 0.587, 0.114)
    np.testing.assert_allclose(greys(f"a{suffix}"), right, atol=0.51)


@pytest.mark.parametrize("axis", [0, 3])
@pytest.mark.parametrize("count", [2, 3, 4, 5])
def test_a_slicer_sequence_has_its_frames_and_a_mask_like_itself(axis, count):
    np.testing.assert_array_equal(greys(sequence("a.nrrd", SWEEP[:count], axis=axis)), SWEEP[:count])
    scan = open_scan("a.nrrd")
    assert scan.spacing_mm() == pytest.approx((0.3, 0.2))
    write_volume_mask(Path("mask.nrrd"), MASKS[:count], scan)
    (voxels, header), right = nrrd.read("mask.nrrd"), nrrd.read(sequence("b.nrrd", MASKS[:count], axis=axis))
    np.testing.assert_array_equal(voxels, right[0])
    np.testing.assert_equal({name: header[name] for name in right[1]}, dict(right[1]))


def test_an_unmarked_list_of_three_is_never_blended():
    nrrd.write("a.nrrd", SWEEP[:3].transpose(0, 2, 1), {"kinds": ["list", "domain", "domain"]})
    with pytest.raises(FileError, match="may be colours or frames"):
        open_scan("a.nrrd")
    np.testing.assert_array_equal(greys(Path("a.nrrd").rename("a.seq.nrrd")), SWEEP[:3])


@pytest.mark.parametrize("name", ["a.seg.nrrd", "a.seq.seg.nrrd", "a.seg.seq.nrrd", "a_mask.seq.nrrd"])
@pytest.mark.parametrize(("axis", "layers"), [(0, False), (3, False), (3, True)])
def test_a_sequence_of_segmentations_lies_on_the_frames_of_its_index_values(name, axis, layers):
    sequence("scans/a.seq.nrrd", SWEEP, axis=0, times=[0, 0.1, 0.2, 0.3, 0.4])
    segment = {"Segment0_Name": "mass", "Segment0_Layer": int(layers), "Segment0_LabelValue": 1}
    sequence(f"scans/{name}", MASKS[:2], axis=axis, times=[0.1, 0.4], layers=layers, **segment)
    np.testing.assert_equal(outlines()["a.seq.nrrd"], {1: MASKS[0], 4: MASKS[1]})


def test_a_segmentation_that_names_no_frame_of_a_sequence_is_refused():
    sequence("scans/a.seq.nrrd", SWEEP, axis=3)
    sequence("scans/a.seg.nrrd", MASKS[:2], axis=3, times=[7, 8], Segment0_Name="mass")
    with pytest.raises(UserError, match="does not say which 2 of its image's 5 frames"):
        outlines()


def test_segments_keep_their_names_in_any_script():
    fields = {"Segment0_Name": "A", "Segment1_Name": "B", "Segment1_LabelValue": 2}
    nrrd.write("a.seg.nrrd", (lesion() + 2 * lesion()[::-1, ::-1]).T, fields)
    data = Path("a.seg.nrrd").read_bytes()
    Path("a.seg.nrrd").write_bytes(
        data.replace(b":=A", ":=Узел".encode()).replace(b":=B", ":=甲状腺".encode())
    )
    regions = read_regions(Path(), OutlineRef("a.seg.nrrd"), open_scan(SWEEP[0]))
    np.testing.assert_equal(
        {r.label: r.mask for r in regions}, {"Узел": lesion(), "甲状腺": lesion()[::-1, ::-1]}
    )


@pytest.mark.parametrize("seed", range(12))
def test_metaimage_is_read_and_written_as_itk_does(seed):
    rng, name = np.random.default_rng(seed), ("a.mha", "a.mhd")[seed % 2]
    frames, masks = (SWEEP, MASKS) if seed % 3 else (SWEEP[0], MASKS[0])
    image = SimpleITK.GetImageFromArray(frames.astype(rng.choice(["u1", "i2", "u2", "i4", "u8", "f4", "f8"])))
    image.SetSpacing(rng.uniform(0.1, 2, frames.ndim))
    image.SetOrigin(rng.uniform(-50, 50, frames.ndim))
    image.SetDirection(
        nibabel.eulerangles.euler2mat(0.6, 0.3 * (frames.ndim - 2))[: frames.ndim, : frames.ndim].ravel()
    )
    for path in (name, "a.nrrd"):
        SimpleITK.WriteImage(image, path, useCompression=seed % 4 > 1)
    np.testing.assert_array_equal(greys(name).squeeze(), frames)
    np.testing.assert_allclose((scan := open_scan(name)).affine, open_scan("a.nrrd").affine, atol=1e-9)
    write_volume_mask(Path("mask.mha"), masks.reshape(-1, 24, 40), scan)
    written = SimpleITK.ReadImage("mask.mha")
    np.testing.assert_array_equal(SimpleITK.GetArrayFromImage(written), masks)
    assert written.IsSameImageGeometryAs(image)
    assert not read_mask(Path("mask.mha"))[1]


def test_a_metaimage_pair_is_one_case_and_its_data_files_are_not_strays():
    for name, frames in (("p", SWEEP[:1]), ("p_gt", MASKS[:1])):
        path = metaimage(f"scans/{name}.MHD", frames, f"{name} é.raw", ElementSpacing="0.308 0.154 1.54")
        path.write_bytes(b"\xef\xbb\xbf" + path.read_bytes().replace(b"\n", b"\r\n"))
    np.testing.assert_array_equal(outlines(mask_suffix="_gt")["p.MHD"][0], MASKS[0])
    assert open_scan("scans/p.MHD").spacing_mm() == (0.154, 0.308)
    assert checked(mask_suffix="_gt").inspection.skipped == {}


def test_big_endian_metaimage_voxels_after_another_header():
    data = (SWEEP * np.uint16(16)).astype(">u2")
    for skipped in (7, -1):
        metaimage("a.mhd", data, ElementType="MET_USHORT", ElementByteOrderMSB=True, HeaderSize=skipped)
        Path("a.raw").write_bytes(b"foreign" + data.tobytes())
        np.testing.assert_allclose(greys("a.mhd"), SWEEP, atol=1)


def test_new_voxels_under_the_same_header_are_a_new_scan(infer):
    Path("in").mkdir()
    before = digest(metaimage("in/a.mhd", PHANTOM[None]))
    (row,) = infer()
    assert (
        SimpleITK.GetArrayFromImage(SimpleITK.ReadImage(f"out/{row['mask']}")).sum()
        == int(row["area_px"])
        > 0
    )
    Path("in/a.raw").write_bytes(PHANTOM[::-1].tobytes())
    assert digest(Path("in/a.mhd")) != before
    assert len({row["scan_id"] for row in infer()}) == 2


def test_a_data_file_outside_the_headers_folder_is_refused():
    Path("scans/link.raw").symlink_to(Path("a.raw").absolute())
    for name in ("../a.raw", str(Path("a.raw").absolute()), "link.raw", "..\\a.raw"):
        with pytest.raises(FileError, match="outside its folder"):
            open_scan(metaimage("scans/a.mhd", data_file=name))


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"DimSize": "40 24 6"}, "cut short .* 4,800 bytes of pixels, not the 5,760"),
        ({"DimSize": "39 24 5", "compress": True}, "more bytes of pixels than the 4,680"),
        ({"DimSize": "40 24"}, "DimSize must be 3 numbers"),
        ({"DimSize": "7000 7000 7000"}, "over the limit of 1,000,000,000 voxels"),
        ({"ElementType": "MET_STRING"}, "MET_STRING, is not read"),
        ({"data_file": "LIST"}, "in other files"),
    ],
)
def test_a_wrong_metaimage_header_is_refused_with_its_cause(fields, cause):
    with pytest.raises(FileError, match=cause):
        open_scan(metaimage("a.mhd", **fields))


@pytest.mark.parametrize("name", ["a.nii", "a.nii.gz", "a.nrrd", "a.mha"])
@pytest.mark.parametrize("kept", [0, 0.5])
def test_a_cut_volume_is_refused_with_its_cause(name, kept):
    SimpleITK.WriteImage(SimpleITK.GetImageFromArray(SWEEP), name, useCompression=True)
    Path(name).write_bytes((data := Path(name).read_bytes())[: int(kept * len(data))])
    with pytest.raises(FileError, match=r"cut short|empty"):
        open_scan(name)


def test_neither_a_header_nor_a_compressed_surplus_takes_memory():
    header = b"NRRD0004\ntype: uint8\ndimension: 2\nsizes: 40 24\nencoding: gzip\n\n"
    Path("a.nrrd").write_bytes(header + gzip.compress(bytes(30_000_000), 1))
    image = nibabel.Nifti1Image(SWEEP.T, LPS)
    data = image.to_bytes()
    Path("a.nii").write_bytes(data[:42] + np.int16([900, 900, 900]).tobytes() + data[48:])
    Path("b.nii").write_bytes(data + SWEEP.tobytes())
    tracemalloc.start()
    for name in ("a.nrrd", "a.nii", "b.nii"):
        with pytest.raises(FileError, match="header is wrong"):
            open_scan(name)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 10_000_000
