"""Video files, and DICOM files that hold one, written with PyAV."""

from fractions import Fraction
from pathlib import Path

import av
from pydicom.encaps import encapsulate

from tests import dicoms


def write(path, frames, codec="libx264", *, times_ms=None, prepare=None, muxer=None, **options):
    """Encode (H, W) uint8 frames, 25 a second or at given times. `prepare` may change the stream first."""
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    with av.open(str(path), "w", options=muxer) as file:
        stream = file.add_stream(codec, rate=25, options={"g": "8", "qmax": "4"} | options)
        stream.codec_context.pix_fmt = "yuvj420p" if codec == "mjpeg" else "yuv420p"
        stream.codec_context.time_base = unit = Fraction(1, 1000 if times_ms else 25)
        for index, pixels in enumerate(frames):
            if not index:
                stream.codec_context.height, stream.codec_context.width = pixels.shape
                if prepare:
                    prepare(stream)
            frame = av.VideoFrame.from_ndarray(pixels[..., None].repeat(3, 2), format="rgb24")
            frame.pts, frame.time_base = times_ms[index] if times_ms else index, unit
            file.mux(stream.encode(frame))
        file.mux(stream.encode())
    return Path(path)


def as_dicom(video, frames, syntax, *, fragments=1, **tags):
    """The header of these frames, around a video file's bytes."""
    dataset = dicoms.ultrasound(frames[..., None].repeat(3, 3), "RGB", **tags)
    dataset.PhotometricInterpretation, dataset.file_meta.TransferSyntaxUID = "YBR_PARTIAL_420", syntax
    dataset.PixelData = encapsulate([video.read_bytes()], fragments, has_bot=False)
    return dataset
