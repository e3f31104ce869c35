"""What a compressed DICOM frame says of itself, which its file's header may contradict."""

import struct
from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

import imagecodecs
from pydicom import uid

from ..errors import UserError

_JPEG, _JPEG_2000, _JP2 = b"\xff\xd8\xff", b"\xff\x4f\xff\x51", b"\0\0\0\x0cjP"
STARTS = (_JPEG, _JPEG_2000, _JP2)
"""How a frame begins, in every syntax but RLE."""

_FRAME_MARKERS = {*range(0xC0, 0xD0), 0xF7} - {0xC4, 0xC8, 0xCC}  # ITU-T T.81 table B.1, and JPEG-LS's.
_ADOBE_MARKER, _SCAN_MARKER, _FILL = 0xEE, 0xDA, 0xFF
_RLE_HEADER = struct.Struct("<16L")


class Codestream(NamedTuple):
    """A frame's rows, columns and samples a pixel, and whether an Adobe marker states its colours."""

    shape: tuple[int, int, int]
    has_adobe_marker: bool = False


def read_codestream(frame: bytes, syntax: uid.UID) -> Codestream:
    """Read the header of a JPEG, JPEG-LS or JPEG 2000 frame, or raise `UserError`."""
    found = _jpeg_2000(frame) if syntax in uid.JPEG2000TransferSyntaxes else _jpeg(frame)
    if found is None:
        raise UserError(f"a frame is damaged, or is not {syntax.name} as its header says. Export it again.")
    return found


def rle_pixels(frame: bytes) -> Iterator[int]:
    """Count the pixels in each segment of an RLE frame (PS3.5 G.5)."""
    count, *offsets = _RLE_HEADER.unpack_from(frame)
    for start, end in pairwise([*offsets[:count], len(frame)]):
        try:
            yield len(imagecodecs.packbits_decode(frame[start:end]))
        except imagecodecs.PackbitsError:  # The byte that makes its length even begins no run.
            yield len(imagecodecs.packbits_decode(frame[start : end - 1]))


def _jpeg(frame: bytes) -> Codestream | None:
    place, shapes, has_adobe_marker = frame.find(_JPEG[:2]) + 2, [], False
    while 0 < (place := frame.find(_FILL, place)) < len(frame) - 10 and frame[place + 1] != _SCAN_MARKER:
        marker, length, _, *shape = struct.unpack_from(">BHBHHB", frame, place + 1)
        if marker in _FRAME_MARKERS:
            shapes.append((shape[0], shape[1], shape[2]))
        has_adobe_marker |= marker == _ADOBE_MARKER and frame.startswith(b"Adobe", place + 4)
        place += 1 if marker == _FILL else 2 + length
    return Codestream(shapes[0], has_adobe_marker) if len(shapes) == 1 else None


def _jpeg_2000(frame: bytes) -> Codestream | None:
    if not 0 <= (place := frame.find(_JPEG_2000)) < len(frame) - 42:
        return None
    right, bottom, left, top, samples = struct.unpack_from(">4L16xH", frame, place + 8)
    return Codestream((bottom - top, right - left, samples))
