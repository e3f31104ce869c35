"""One set of frames in each DICOM transfer syntax and colour model, and as a MetaImage file."""

import io
import zlib

import imagecodecs
import numpy as np
from PIL import Image
from pydicom import uid
from pydicom.encaps import encapsulate
from pydicom.pixels import convert_color_space

from tests import dicoms

NATIVE = (*uid.UncompressedTransferSyntaxes,)
GREY = ("MONOCHROME1", "MONOCHROME2")
MODELS = {
    **dict.fromkeys(NATIVE, (*GREY, "PALETTE COLOR", "RGB", "planar RGB", "YBR_FULL", "YBR_FULL_422")),
    **dict.fromkeys(
        [uid.RLELossless, uid.JPEGLSLossless, uid.JPEGLSNearLossless, uid.JPEGLossless, uid.JPEGLosslessSV1],
        (*GREY, "PALETTE COLOR", "RGB", "YBR_FULL"),
    ),
    uid.JPEGBaseline8Bit: (*GREY, "RGB", "YBR_FULL", "YBR_FULL_422"),
    uid.JPEGExtended12Bit: GREY,
    uid.JPEG2000Lossless: (*GREY, "PALETTE COLOR", "RGB", "YBR_FULL", "YBR_RCT"),
    uid.JPEG2000: (*GREY, "RGB", "YBR_ICT"),
}


def by_pillow(pixels, kind, **options):
    Image.fromarray(pixels).save(stream := io.BytesIO(), kind, **options)
    return stream.getvalue()


def unmarked(jpeg):
    """A JPEG that does not say what its colours are, as most in DICOM do not."""
    body = bytes(jpeg[4 + int.from_bytes(jpeg[4:6], "big") :])
    for gap in (b"\x11\0", b"\0"):
        body = body.replace(gap.join([b"R", b"G", b"B"]), gap.join([b"\1", b"\2", b"\3"]), 1)
    return b"\xff\xd8" + body


def add_palette(dataset, colours, *, first=0, order="<"):
    for name, entries in zip(("Red", "Green", "Blue"), colours.T, strict=True):
        descriptor = [len(colours) % 2**16, first, 8 * colours.itemsize]
        dataset.add_new(f"{name}PaletteColorLookupTableDescriptor", "US", descriptor)
        data = entries.astype(colours.dtype.newbyteorder(order)).tobytes()
        dataset.add_new(f"{name}PaletteColorLookupTableData", "OW", data)
    return dataset


def add_segmented_palette(dataset, words):
    for name in ("Red", "Green", "Blue"):
        dataset.add_new(f"{name}PaletteColorLookupTableDescriptor", "US", [256, 0, 16])
        dataset.add_new(f"Segmented{name}PaletteColorLookupTableData", "OW", np.array(words, "<u2").tobytes())
    return dataset


def in_fragments(dataset, syntax, frames, **options):
    dataset.PixelData = encapsulate(list(frames), **options)
    dataset.file_meta.TransferSyntaxUID = syntax
    return dataset


def dicom(rgb, syntax, model, **layout):
    """Store (frames, H, W, 3) colours, or their green as grey. `layout` is that of the fragments."""
    name = model.removeprefix("planar ")
    if name in (*GREY, "PALETTE COLOR"):
        samples = rgb[..., 1] if name == "MONOCHROME2" else 255 - rgb[..., 1]
    else:
        samples = convert_color_space(rgb, "RGB", "YBR_FULL") if name.startswith("YBR_FULL") else rgb
    samples = np.ascontiguousarray(samples)
    dataset = dicoms.ultrasound(samples, "RGB" if samples.ndim == 4 else "MONOCHROME2")
    dataset.PhotometricInterpretation = name
    if name == "PALETTE COLOR":
        add_palette(dataset, np.column_stack([np.arange(255, -1, -1, dtype=np.uint16) * 257] * 3))
    if syntax in NATIVE:
        return _native(dataset, samples, syntax, model)
    if syntax == uid.RLELossless:
        dataset.compress(syntax, encoding_plugin="pydicom")
        return dataset
    frames = (_frame(*pair, syntax, name) for pair in zip(rgb, samples, strict=True))
    return in_fragments(dataset, syntax, frames, **layout)


def _native(dataset, samples, syntax, model):
    if model == "planar RGB":
        dataset.PlanarConfiguration, samples = 1, samples.transpose(0, 3, 1, 2)
    if model == "YBR_FULL_422":
        pairs = samples.reshape(-1, 2, 3)
        samples = np.column_stack([pairs[:, :, 0], pairs[:, 0, 1:]])
    dataset.PixelData, dataset.file_meta.TransferSyntaxUID = samples.tobytes(), syntax
    return dataset


def _frame(rgb, samples, syntax, model):
    if syntax in uid.JPEGLSTransferSyntaxes:
        return imagecodecs.jpegls_encode(samples, level=int(syntax == uid.JPEGLSNearLossless))
    if syntax in uid.JPEG2000TransferSyntaxes:
        is_turned = model in ("YBR_RCT", "YBR_ICT")
        return by_pillow(samples, "JPEG2000", no_jp2=True, mct=is_turned, irreversible=syntax == uid.JPEG2000)
    if syntax in (uid.JPEGLossless, uid.JPEGLosslessSV1):
        spaces = {"colorspace": "RGB", "outcolorspace": "RGB"} if samples.ndim == 3 else {}
        return unmarked(imagecodecs.jpeg8_encode(samples, lossless=True, **spaces))
    if model.startswith("YBR"):
        return by_pillow(rgb, "JPEG", quality=100, subsampling=int(model.endswith("422")))
    return by_pillow(samples, "JPEG", quality=100, keep_rgb=model == "RGB")


def metaimage(frames, data_file="LOCAL", *, compress=False, **fields):
    """Return the header and the voxels of (frames, H, W) uint8 pixels."""
    fields = {
        "NDims": 3,
        "DimSize": " ".join(map(str, frames.shape[::-1])),
        "CompressedData": compress,
    } | fields
    fields = {"ElementType": "MET_UCHAR"} | fields | {"ElementDataFile": data_file}
    header = "".join(f"{name} = {value}\n" for name, value in fields.items()).encode()
    return header, zlib.compress(frames.tobytes()) if compress else frames.tobytes()
