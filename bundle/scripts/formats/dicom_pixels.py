"""A DICOM image's pixel data: checked against its header, and decoded a frame at a time.

pydicom's `iter_pixels` does not check the amount of data, and it loses its place between frames that are
subsampled or that end inside a byte. So frames are found here, and pydicom decodes each on its own.
"""

import io
import os
import struct
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
import pydicom
from pydicom import Dataset, uid
from pydicom.encaps import encapsulate, parse_basic_offsets, parse_fragments
from pydicom.pixels import as_pixel_options, get_decoder

from ..errors import FileError, UserError, reading
from . import jpeg_plugin, video
from .codestreams import STARTS, read_codestream, rle_pixels
from .dicom_colours import as_rgb_or_grey, check_colour_model, in_true_planes
from .joined import joined
from .scan import amount_error

jpeg_plugin.register()

IN_MEMORY = Path("The Dataset")
# Each is named, so that whatever else is installed, such as GDCM, changes nothing.
_DECODERS = {
    **dict.fromkeys(uid.UncompressedTransferSyntaxes, ""),
    uid.RLELossless: "pydicom",
    **dict.fromkeys([uid.JPEGBaseline8Bit, uid.JPEG2000Lossless, uid.JPEG2000], "pillow"),
    **dict.fromkeys(uid.JPEGLSTransferSyntaxes, "pyjpegls"),
    **dict.fromkeys(jpeg_plugin.DECODER_DEPENDENCIES, jpeg_plugin.NAME),
}
READABLE_SYNTAXES = tuple(_DECODERS)
_KEYWORDS = ("PixelData", "FloatPixelData", "DoubleFloatPixelData")
_NEEDED = ("Rows", "Columns", "SamplesPerPixel", "BitsAllocated", "PhotometricInterpretation")
_UNDEFINED_LENGTH = 0xFFFFFFFF
_NO_PIXELS = "it is cut short before its pixels, or has none. Export or copy it again."


def frame_count(header: Dataset) -> int:
    """Return how many frames a header states, or raise `UserError`."""
    count = header.get("NumberOfFrames") or 1
    if not isinstance(count, int):
        raise UserError(f"its NumberOfFrames, {count}, is not a whole number. Export it again.")
    return int(count)


def transfer_syntax(header: Dataset) -> uid.UID:
    """Return the stated syntax, or else DICOM's default."""
    stated = getattr(header, "file_meta", {}).get("TransferSyntaxUID")
    return uid.UID(str(stated or uid.ImplicitVRLittleEndian))


def stored_frames(source: Path | Dataset, header: Dataset, indices: Sequence[int]) -> Iterator[np.ndarray]:
    """Yield frames as they are stored, but with YBR turned into RGB or grey, or raise `FileError`."""
    with reading(path := source if isinstance(source, Path) else IN_MEMORY):
        if (syntax := transfer_syntax(header)) not in (*_DECODERS, *uid.MPEGTransferSyntaxes):
            raise FileError(
                path,
                f"its transfer syntax, {syntax.name} ({syntax}), has no decoder here. "
                "Export it uncompressed, or as JPEG baseline.",
            )
        if lacking := [name for name in _NEEDED if not header.get(name)]:
            raise FileError(path, f"its header has no {lacking[0]}. Export it again.")
        with _pixel_data(source, syntax) as (stream, length, element):
            if syntax in uid.MPEGTransferSyntaxes:
                yield from _video_frames(path, stream, length, header, indices)
                return
            check_colour_model(header)
            options = as_pixel_options(header, **element, number_of_frames=frame_count(header))
            options.pop("extended_offsets", None)
            frames = (_Compressed if syntax.is_encapsulated else _Native)(stream, length, syntax, options)
            yield from map(frames.decode, indices)


@contextmanager
def _pixel_data(source: Path | Dataset, syntax: uid.UID) -> Iterator[tuple[BinaryIO, int, dict[str, Any]]]:
    """Give a stream at the start of the pixels, their length, and pydicom's options for their element."""
    if isinstance(source, Path) and syntax.is_deflated:
        source = pydicom.dcmread(source, force=True)
    if isinstance(source, Dataset):
        element = next((source[name] for name in _KEYWORDS if source.get(name)), None)
        if element is None:
            raise UserError(_NO_PIXELS)
        options = {"pixel_keyword": element.keyword, "pixel_vr": element.VR}
        yield io.BytesIO(element.value), len(element.value), options
        return
    with source.open("rb") as stream:
        pydicom.dcmread(stream, stop_before_pixels=True, force=True)
        order, start = "<" if syntax.is_little_endian else ">", stream.read(8)
        if len(start) < 8:
            raise UserError(_NO_PIXELS)
        group, number, vr = struct.unpack_from(f"{order}HH2s", start)
        is_explicit = vr in (b"OB", b"OW", b"OF", b"OD", b"UN") and start.endswith(b"\0\0")
        (length,) = struct.unpack(f"{order}L", stream.read(4) if is_explicit else start[4:])
        if (length == _UNDEFINED_LENGTH) != syntax.is_encapsulated:
            raise UserError(f"its pixels are not stored as {syntax.name}, as it says. Export it again.")
        keyword = pydicom.datadict.keyword_for_tag(group << 16 | number)
        options = {"pixel_keyword": keyword, "pixel_vr": vr.decode() if is_explicit else "OW"}
        yield stream, min(length, os.fstat(stream.fileno()).st_size - stream.tell()), options


def _fragments(stream: BinaryIO, length: int) -> list[tuple[int, int]]:
    """Return the offset and the size of each fragment that is not empty."""
    end, found = stream.tell() + length, []
    parse_basic_offsets(stream)
    for offset in parse_fragments(stream)[1]:
        size = int.from_bytes(_read(stream, offset + 4, 4), "little")
        if offset + 8 + size > end:
            raise UserError("it is cut short inside a frame. Export or copy it again.")
        found += [(offset + 8, size)] * bool(size)
    return found


def _read(stream: BinaryIO, offset: int, length: int) -> bytes:
    stream.seek(offset)
    return stream.read(length)


def _check_count(found: int, stated: int) -> None:
    if found != stated:
        raise UserError(
            f"it holds {found} frames, not the {stated} that its header states as NumberOfFrames. "
            "Export or copy it again."
        )


def _video_frames(
    path: Path, stream: BinaryIO, length: int, header: Dataset, indices: Sequence[int]
) -> Iterator[np.ndarray]:
    """The fragments together are one video. It is never turned, since a SEG lies on the stored pixels."""
    parts, count = _fragments(stream, length), frame_count(header)
    source = partial(
        joined, [size for _, size in parts], lambda n, offset, size: _read(stream, parts[n][0] + offset, size)
    )
    clip = video.Video(path, source, stated=count)
    _check_count(len(clip.times_ms), count)
    return (video.grey_of(frame, (header.Rows, header.Columns)) for frame in clip.frames(indices))


class _Native:
    """Uncompressed frames, which follow each other without a gap."""

    def __init__(self, stream: BinaryIO, length: int, syntax: uid.UID, options: dict[str, Any]) -> None:
        self._stream, self._start, self._syntax = stream, stream.tell(), syntax
        self._model = options["photometric_interpretation"]
        self._is_subsampled = self._model.endswith("_422")
        layout = "YBR_FULL_422" if self._is_subsampled else self._model  # pydicom unpacks no other.
        self._options: dict[str, Any] = options | {"photometric_interpretation": layout}
        self._rows, self._columns, self._count = (options[n] for n in ("rows", "columns", "number_of_frames"))
        samples = 2 if self._is_subsampled else options["samples_per_pixel"]
        self._pixel_bits = samples * options["bits_allocated"]
        self._frame_bits = self._rows * self._columns * self._pixel_bits
        self._check(length)

    def decode(self, index: int) -> np.ndarray:
        if self._pixel_bits == 1:
            first, skipped = divmod(index * self._frame_bits, 8)
            bits = np.unpackbits(self._read(first, self._frame_bits // 8 + 2), bitorder="little")
            return bits[skipped : skipped + self._frame_bits].reshape(self._rows, self._columns)
        self._stream.seek(self._start)
        pixels, _ = get_decoder(self._syntax).as_array(self._stream, index=index, raw=True, **self._options)
        if pixels.ndim == 3 and not self._is_subsampled:
            pixels = in_true_planes(pixels, is_planar=self._options["planar_configuration"] == 1)
        return as_rgb_or_grey(pixels, self._model)

    def _read(self, offset: int, length: int) -> np.ndarray:
        return np.frombuffer(_read(self._stream, self._start + offset, length), dtype=np.uint8)

    def _check(self, length: int) -> None:
        expected = -(-self._count * self._frame_bits // 8)
        surplus = length - expected
        if 0 <= surplus <= 1 or (0 < 8 * surplus < self._frame_bits and self._is_padding(expected, surplus)):
            return
        hint = ""
        if self._is_subsampled and 0 <= length - expected * 3 // 2 <= 1:
            hint = f"It was decompressed, but its header still says {self._model}."
        elif surplus > 0 and 8 * length % self._frame_bits <= 8:
            hint = f"That makes {8 * length // self._frame_bits} frames, so NumberOfFrames may be the fault."
        raise amount_error(length, expected, hint=hint)

    def _is_padding(self, expected: int, surplus: int) -> bool:
        """Tell spare bytes at the end from more rows or columns, which would shift or shear the frames."""
        if self._pixel_bits < 8:
            return self._count == 1 or self._frame_bits % 8 == 0
        row = self._columns * self._pixel_bits // 8
        wider, rest = divmod(surplus, self._count * self._rows)
        if wider and rest <= 1:
            first = self._read(0, expected // self._count).astype(np.int16)
            stated, other = (abs(first[step:] - first[:-step]).sum() for step in (row, row + wider))
            if other < stated:
                return False
        if self._count > 1:
            return surplus < self._count * row or surplus % (self._count * row) > 1
        return surplus <= row or not np.ptp(self._read(expected, surplus))


class _Compressed:
    """Frames in fragments. They are told by how they begin, since offset tables are often empty or wrong."""

    def __init__(self, stream: BinaryIO, length: int, syntax: uid.UID, options: dict[str, Any]) -> None:
        self._stream, self._syntax = stream, syntax
        self._options: dict[str, Any] = options | {"number_of_frames": 1, "planar_configuration": 0}
        self._frames: list[list[tuple[int, int]]] = []
        for offset, size in _fragments(stream, length):
            if not self._frames or syntax == uid.RLELossless or _read(stream, offset, 8).startswith(STARTS):
                self._frames.append([])
            self._frames[-1].append((offset, size))
        _check_count(len(self._frames), options["number_of_frames"])

    def decode(self, index: int) -> np.ndarray:
        frame = b"".join(_read(self._stream, *part) for part in self._frames[index])
        plugin = _DECODERS[self._syntax]
        is_converted = self._inspect(frame) and plugin == "pillow"  # Pillow heeds an Adobe marker itself.
        # Unlike `as_array`, this lets the frame's own bit depth overrule the header's.
        decoded = get_decoder(self._syntax).iter_array(
            encapsulate([frame]), raw=True, decoding_plugin=plugin, **self._options
        )
        try:
            pixels, properties = next(decoded)
        except (RuntimeError, ValueError) as error:
            raise UserError(
                f"frame {index} is damaged, or is a kind of {self._syntax.name} that has no decoder here. "
                "Export it again, uncompressed."
            ) from error
        model = "RGB" if is_converted else str(properties["photometric_interpretation"])
        return as_rgb_or_grey(pixels, model)

    def _inspect(self, frame: bytes) -> bool:
        """Refuse a frame of another size than the header's. Say whether it has an Adobe marker."""
        rows, columns, samples = (self._options[name] for name in ("rows", "columns", "samples_per_pixel"))
        if self._syntax == uid.RLELossless:
            for found in rle_pixels(frame):
                if not 0 <= found - rows * columns < max(2, min(rows, columns)):
                    raise amount_error(found, rows * columns, unit="pixels in a frame")
            return False
        shape, has_adobe_marker = read_codestream(frame, self._syntax)
        if shape != (rows, columns, samples):
            raise UserError(
                f"a frame has {shape} rows, columns and samples, but its header says "
                f"{(rows, columns, samples)}. Export it again."
            )
        return has_adobe_marker
