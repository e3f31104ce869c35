"""Coverage-guided fuzzing of the readers of scans. It needs atheris, and is run by hand.

    python -m tests.fuzz_scans nrrd -max_total_time=600

The targets are dicom, seg, nifti, nrrd, metaimage and pictures, and the other options are libFuzzer's. It
stops at any error but a `UserError`, at frames or masks of a wrong shape, at 30 s for one file, or at 4 GB.
"""

import gzip
import io
import logging
import os
import sys
import warnings
from contextlib import suppress
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

import atheris
import imagecodecs
import nibabel
import nrrd
import numpy as np
import tifffile
from pydicom import Dataset, uid

from tests import dicoms, encoders

with atheris.instrument_imports(include=["sonoswitch"]):
    from sonoswitch.scripts.errors import UserError
    from sonoswitch.scripts.files import digest
    from sonoswitch.scripts.formats.dicom_results import documents  # noqa: F401  It is imported late.
    from sonoswitch.scripts.formats.kinds import kind_of, open_scan
    from sonoswitch.scripts.formats.masks import PackedMask, read_mask, write_volume_mask
    from sonoswitch.scripts.formats.outlines.reader import read_regions
    from sonoswitch.scripts.formats.outlines.region import OutlineRef
    from sonoswitch.scripts.formats.outlines.segmentation import is_own_result, outlined_uids
    from sonoswitch.scripts.formats.scan import Scan
    from sonoswitch.scripts.prediction.frame_result import FrameResult
    from sonoswitch.scripts.prediction.result import ScanResult

COLOURS = np.random.default_rng(0).integers(256, size=(2, 6, 10, 3), dtype=np.uint8)
GREYS = COLOURS[..., 0]
CLASSES = GREYS // 100
STILL = dicoms.ultrasound(GREYS[0], SOPInstanceUID="2.25.1")
LIMITS = ("-timeout=30", "-rss_limit_mb=4096", "-max_len=8192", "-print_final_stats=1")


def dicom_seeds():
    shared, measures = Dataset(), Dataset()
    measures.PixelSpacing, shared.PixelMeasuresSequence = [0.2, 0.3], [measures]
    extras = [
        {"SequenceOfUltrasoundRegions": [dicoms.region(0, 0, 9, 5)], "PixelAspectRatio": [4, 3]},
        {"SharedFunctionalGroupsSequence": [shared], "StudyDate": "20200102", "InstanceNumber": 2},
        {"TimezoneOffsetFromUTC": "+0100", "PatientIdentityRemoved": "YES", "LossyImageCompressionRatio": 5},
    ]
    for syntax, models in encoders.MODELS.items():
        for number, model in enumerate(models):
            (dataset := encoders.dicom(COLOURS, syntax, model)).update(extras[number % 3])
            yield dicoms.write("seed", dataset).read_bytes()
    segmented = encoders.add_segmented_palette(
        dicoms.ultrasound(GREYS, "PALETTE COLOR"), [0, 1, 0, 1, 255, 999]
    )
    for dataset in (segmented, dicoms.ultrasound(GREYS.astype(np.int16) * 9)):
        yield dicoms.write("seed", dataset).read_bytes()


def seg_seeds():
    for kind in ("BINARY", "FRACTIONAL", "LABELMAP"):
        yield dicoms.write("seed", dicoms.segmentation(STILL, CLASSES[0], ["a", "b"], kind)).read_bytes()


def nifti_seeds():
    for kind in (nibabel.Nifti1Image, nibabel.Nifti2Image):
        for voxels in (
            CLASSES.T,
            GREYS.T / 255,
            GREYS.T.astype(np.int16),
            COLOURS[:1].T.transpose(1, 2, 3, 0),
        ):
            image = kind(voxels[:, :, :, None] if voxels.ndim == 4 else voxels, np.diag([-0.2, -0.3, 1, 1]))
            yield from (image.to_bytes(), nibabel.as_closest_canonical(image).to_bytes())
    yield gzip.compress(image.to_bytes())


def nrrd_seeds():
    space, unused = {"space": "LPS", "space origin": [0, 0, 0]}, [[np.nan] * 3]
    steps = np.diag([0.2, 0.3, 1]).tolist()
    first = space | {"kinds": ["list", *["domain"] * 3], "space directions": unused + steps}
    last = space | {"kinds": [*["domain"] * 3, "list"], "space directions": steps + unused}
    segment = {"Segment0_Name": "a", "Segment0_Layer": "0", "Segment0_LabelValue": "1"}
    for encoding in ("raw", "gzip", "bzip2", "ascii"):
        for voxels, fields in (
            (GREYS.T.astype(np.int16), {"spacings": [0.2, 0.3, 1], "space units": ["mm"] * 3}),
            (GREYS.transpose(0, 2, 1)[..., None], first | {"axis 0 index values": "0 1"}),
            (CLASSES.T[:, :, None], last | segment | {"axis 3 index values": "0 1"}),
            (CLASSES.T[None], first | segment | {"Segmentation_ReferenceImageExtentOffset": "0 0 0"}),
        ):
            nrrd.write(stream := io.BytesIO(), voxels, fields | {"encoding": encoding})
            yield stream.getvalue()


def metaimage_seeds():
    geometry = {"ElementSpacing": "0.2 0.3 1", "Offset": "1 2 3", "TransformMatrix": "-1 0 0 0 1 0 0 0 1"}
    others = {"ElementNumberOfChannels": 1, "HeaderSize": -1, "ElementByteOrderMSB": True, "BinaryData": True}
    for data_file in ("LOCAL", "voxels.raw"):
        for fields in ({}, geometry, others, {"compress": True}):
            yield b"".join(encoders.metaimage(CLASSES, data_file, **fields))


def picture_seeds():
    for kind in ("PNG", "JPEG", "BMP", "TIFF"):
        yield from (encoders.by_pillow(pixels, kind) for pixels in (COLOURS[0], CLASSES[0]))
    for deep in (COLOURS[0].astype(np.uint16) * 16, GREYS[0].astype(np.uint16) * 16):
        yield imagecodecs.png_encode(deep)
        for options in (
            {},
            {"compression": "zlib", "byteorder": ">"},
            {"compression": "lzw", "tile": (16, 16)},
        ):
            model = "rgb" if deep.ndim == 3 else "miniswhite"
            tifffile.imwrite(stream := io.BytesIO(), deep, photometric=model, **options)
            yield stream.getvalue()


def as_scan(path):
    kind_of(path), digest(path)
    scan = open_scan(path)
    for frame in scan.frames():
        assert (frame.shape, frame.dtype) == (scan.shape, np.float32)
        assert 0 <= frame.min() <= frame.max() <= 1
    scan.spacing_mm(np.ones(scan.shape, dtype=np.uint8))
    Scan.from_description(scan.describe(), path, scan.id)
    return scan


def as_outline(path, scan):
    with suppress(UserError):
        for region in read_regions(Path(), OutlineRef(path.name, frame=0), scan, contours="keep"):
            assert region.mask.shape == scan.shape
            assert 0 <= region.frame < scan.count


@cache
def make_results(attributes):
    (scan := open_scan(STILL)).attributes = dict(attributes)
    frame = FrameResult(scan=scan, index=0, packed=PackedMask(CLASSES[0]))
    result = ScanResult(scan=scan, frames=[frame], classes=["background", "a", "b"], model_key="a")
    with suppress(UserError):
        for document in result.to_dicom():
            document.save_as(io.BytesIO(), enforce_file_format=True)


def try_dicom(path):
    scan = as_scan(path)
    make_results(tuple({**scan.attributes, "SOPInstanceUID": uid.UID("2.25.1")}.items()))


def try_seg(path):
    as_outline(path, open_scan(STILL))
    is_own_result(path), outlined_uids(path)


def try_volume(path):
    as_outline(path, open_scan(GREYS))
    as_outline(path, scan := as_scan(path))
    masks = np.ones((scan.count, *scan.shape), dtype=np.uint8)
    write_volume_mask(target := Path(f"mask{scan.mask_suffix}"), masks, scan)
    written, is_edited = read_mask(target)
    assert (written.size, is_edited) == (masks.size, False)


def try_picture(path):
    as_outline(path, open_scan(GREYS[0]))
    as_scan(path)


TARGETS = {
    "dicom": (dicom_seeds, try_dicom, ".dcm"),
    "seg": (seg_seeds, try_seg, ".dcm"),
    "nifti": (nifti_seeds, try_volume, ".nii"),
    "nrrd": (nrrd_seeds, try_volume, ".nrrd"),
    "metaimage": (metaimage_seeds, try_volume, ".mhd"),
    "pictures": (picture_seeds, try_picture, ".png"),
}


def main(target, *options):
    seeds, attempt, suffix = TARGETS[target]

    def one(data):
        path = Path(f"a{suffix}" + ".gz" * (target == "nifti" and data.startswith(b"\x1f\x8b")))
        path.write_bytes(data)
        with suppress(UserError):
            attempt(path)

    warnings.simplefilter("ignore")
    logging.disable()
    findings = f"-artifact_prefix={Path.cwd()}/{target}-"
    with TemporaryDirectory() as folder:
        os.chdir(folder)
        Path("corpus").mkdir()
        Path("voxels.raw").write_bytes(GREYS.tobytes())
        for number, seed in enumerate(seeds()):
            Path(f"corpus/{number}").write_bytes(seed)
        atheris.Setup([sys.argv[0], "corpus", findings, *LIMITS, *options], one)
        atheris.Fuzz()


if __name__ == "__main__":
    main(*sys.argv[1:])
