"""A pydicom decoding plugin for lossless and 12-bit JPEG, on libjpeg-turbo.

Of pydicom's own plugins for these, pylibjpeg's is under the GPL, and GDCM ends the whole process on a
damaged frame.
"""

import imagecodecs
import numpy as np
from pydicom import uid
from pydicom.pixels import get_decoder
from pydicom.pixels.decoders.base import DecodeRunner

NAME = "sonoswitch"
DECODER_DEPENDENCIES = dict.fromkeys(
    [uid.JPEGLossless, uid.JPEGLosslessSV1, uid.JPEGExtended12Bit], ("imagecodecs",)
)
_END_OF_IMAGE = b"\xff\xd9"


def is_available(syntax: str) -> bool:
    """Say whether this plugin decodes a transfer syntax."""
    return syntax in DECODER_DEPENDENCIES


def decode_frame(data: bytes, runner: DecodeRunner) -> bytes:
    """Return a frame's samples as stored. pydicom converts the colours."""
    if _END_OF_IMAGE not in data[-16:]:  # libjpeg would fill the missing rows with grey.
        raise ValueError("a frame is cut short")
    is_colour = runner.samples_per_pixel > 1
    frame = np.empty(
        (runner.rows, runner.columns, *[runner.samples_per_pixel] * is_colour),
        dtype=np.uint8 if runner.bits_stored <= 8 else np.uint16,
    )
    space = "RGB" if is_colour else None
    imagecodecs.jpeg8_decode(data, colorspace=space, outcolorspace=space, out=frame)
    runner.set_option("bits_allocated", 8 * frame.itemsize)
    runner.set_option("planar_configuration", 0)
    return frame.tobytes()


def register() -> None:
    """Offer the plugin to pydicom, under `NAME`."""
    for decoder in map(get_decoder, DECODER_DEPENDENCIES):
        if NAME not in decoder.available_plugins:
            decoder.add_plugin(NAME, (__name__, decode_frame.__name__))
