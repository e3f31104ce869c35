"""Small ultrasound DICOM files, written with pydicom and highdicom."""

import io
from pathlib import Path

import highdicom
import pydicom
from PIL import Image
from pydicom import Dataset, FileMetaDataset, uid
from pydicom.encaps import encapsulate
from pydicom.sr.codedict import codes


def ultrasound(pixels, photometric="MONOCHROME2", **tags):
    """(H, W) or (frames, H, W) pixels, with a last axis of three for the colour models."""
    dataset = Dataset()
    dataset.file_meta = FileMetaDataset()
    dataset.set_pixel_data(pixels, photometric, 8 * pixels.itemsize)
    is_cine = "NumberOfFrames" in dataset
    dataset.SOPClassUID = uid.UltrasoundMultiFrameImageStorage if is_cine else uid.UltrasoundImageStorage
    dataset.StudyInstanceUID, dataset.SeriesInstanceUID = uid.generate_uid(), uid.generate_uid()
    dataset.Modality = "US"
    dataset.update(tags)
    return dataset


def write(path, dataset):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    pydicom.dcmwrite(path, dataset, enforce_file_format=True)
    return Path(path)


def encoded(dataset, syntax, frames, kind, **options):
    """Replace the pixels by frames that Pillow compresses."""
    streams = [io.BytesIO() for _ in frames]
    for frame, stream in zip(frames, streams, strict=True):
        Image.fromarray(frame).save(stream, kind, **options)
    dataset.PixelData = encapsulate([stream.getvalue() for stream in streams])
    dataset.file_meta.TransferSyntaxUID = syntax
    return dataset


def region(left, top, right, bottom, x_cm=0.02, y_cm=0.03, spatial_format=1, units=(3, 3)):
    item = Dataset()
    item.RegionLocationMinX0, item.RegionLocationMinY0 = left, top
    item.RegionLocationMaxX1, item.RegionLocationMaxY1 = right, bottom
    item.PhysicalDeltaX, item.PhysicalDeltaY = x_cm, y_cm
    item.PhysicalUnitsXDirection, item.PhysicalUnitsYDirection = units
    item.RegionSpatialFormat, item.RegionDataType, item.RegionFlags = spatial_format, 1, 0
    return item


def segmentation(source, numbers, names, kind="BINARY"):
    """A SEG of a still, as a person's viewer would save it."""
    for keyword in ("PatientID", "PatientName", "PatientBirthDate", "PatientSex"):
        source.setdefault(keyword, "")
    for keyword in ("AccessionNumber", "StudyID", "StudyDate", "StudyTime"):
        source.setdefault(keyword, "")
    segments = [
        highdicom.seg.SegmentDescription(number, name, codes.SCT.Tissue, codes.SCT.Mass, "MANUAL")
        for number, name in enumerate(names, 1)
    ]
    identity = (uid.generate_uid(), 2, uid.generate_uid(), 1, "Maker", "Viewer", "1", "1")
    return highdicom.seg.Segmentation([source], numbers, kind, segments, *identity)
