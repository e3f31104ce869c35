"""Video files, and the video inside a DICOM file, decoded a frame at a time by PyAV."""

from bisect import bisect_right
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager
from importlib.util import find_spec
from itertools import accumulate, islice
from pathlib import Path
from typing import IO, TYPE_CHECKING, NamedTuple, cast

import numpy as np

from ..errors import UserError, reading
from .calibration import Calibration
from .grey import as_frame
from .scan import MAX_FRAMES, MAX_PIXELS, Scan, amount_error, check_size

if TYPE_CHECKING:
    from av import Packet, VideoFrame, VideoStream
    from av.container import InputContainer

SUFFIXES = (".avi", ".m4v", ".mkv", ".mov", ".mp4", ".mpeg", ".mpg", ".webm", ".wmv")
IS_INSTALLED = find_spec("av") is not None
NEEDS_EXTRA = "a video, which needs the extra `video`. In SonoSwitch's checkout, run: pip install '.[video]'"

# FFmpeg goes by content, and would follow a playlist that is named like a video to other files and hosts.
_OPTIONS = {
    "format_whitelist": "asf,avi,h264,hevc,m4v,matroska,mov,mpeg,mpegts,mpegvideo",
    "protocol_whitelist": "none",
    "max_pixels": str(MAX_PIXELS),
}


class _Entry(NamedTuple):
    """One packet. Its times are in the stream's own unit."""

    shown_at: int | None
    decoded_at: int
    is_key: bool
    is_hidden: bool


class Video:
    """The first video stream in some bytes. Whatever is wrong with them raises, so use it inside `reading`.

    Args:
        path: The file, for messages.
        source: Opens the bytes.
        stated: How many frames a header outside the video says that it has.

    Attributes:
        times_ms: When each frame is shown, from the first.
        aspect: A stored pixel's height over its width.
    """

    def __init__(self, path: Path, source: Callable[[], IO[bytes]], *, stated: int | None = None) -> None:
        if not IS_INSTALLED:
            raise UserError(f"it is {NEEDS_EXTRA}")
        self._source = source
        with self._opened() as (stream, packets):
            codec = stream.codec_context
            entries = [_entry(packet) for packet in islice(filter(_has_data, packets), 2 * MAX_FRAMES + 1)]
            check_size(path, (codec.height, codec.width), -(-len(entries) // 2))  # A field is half a frame.
            _check_whole(stream, entries)
            self.aspect = 1 / float(stream.sample_aspect_ratio or codec.sample_aspect_ratio or 1)
            unit_ms, step_ms = 1000 * float(stream.time_base or 0), 1000 / float(stream.guessed_rate or 25)
            self._starts = _starts(entries, may_reorder=codec.has_b_frames)
            is_listed = len(entries) == (stated or stream.frames) and entries[0].is_key
        times = [entry.shown_at for entry in entries if not entry.is_hidden]
        if not (is_listed and self._starts):  # Only the decoder can tell which packets give a frame.
            self._starts, times = [], [frame.pts for frame in islice(self._decoded(0), MAX_FRAMES + 1)]
        check_size(path, (1, 1), len(times))
        known = sorted({time for time in times if time is not None})
        self.times_ms = [
            (known[n] - known[0]) * unit_ms if len(known) == len(times) else n * step_ms
            for n in range(len(times))
        ]

    def frames(self, indices: Sequence[int]) -> Iterator[VideoFrame]:
        """Yield frames in any order. Decoding goes on from the last, or starts at the nearest key frame."""
        decoded, place = self._decoded(0), 0
        for index in indices:
            start = self._starts[bisect_right(self._starts, index) - 1] if self._starts else 0
            if index < place or start > place:
                decoded, place = self._decoded(start), start
            frame, place = next(islice(decoded, index - place, None), None), index + 1
            if frame is None or frame.is_corrupt:
                raise UserError(f"frame {index} is damaged. Export or copy it again.")
            yield frame

    def _decoded(self, start: int) -> Iterator[VideoFrame]:
        with self._opened() as (stream, packets):
            for packet in islice(filter(_has_data, packets), start, None):
                yield from stream.decode(packet)
            yield from stream.decode(None)

    @contextmanager
    def _opened(self) -> Iterator[tuple[VideoStream, Iterator[Packet]]]:
        import av

        with self._source() as data, av.open(data, "r", options=_OPTIONS) as file:
            cover = av.stream.Disposition.attached_pic
            stream = next((own for own in file.streams.video if not own.disposition & cover), None)
            if stream is None or stream.codec_context is None:
                raise UserError("it holds no video that can be decoded. Export it again, as H.264.")
            stream.codec_context.options = {"max_pixels": _OPTIONS["max_pixels"]}
            stream.codec_context.thread_count = 1  # With threads, damage goes unreported.
            with closing(file.demux(stream)) as packets:  # type: ignore[type-var]
                yield stream, packets


class VideoScan(Scan):
    """A video file, turned as a player would show it. It has no scale."""

    def __init__(self, path: Path) -> None:
        with reading(path):
            self._video = video = Video(path, lambda: path.open("rb"))
            (first,) = video.frames([0])
            self._stored_shape, self._axes = (first.height, first.width), _display_axes(first)
            super().__init__(
                path, self._upright(grey_of(first, self._stored_shape)).shape, len(video.times_ms)
            )
        self.calibration = Calibration(aspect=video.aspect if self._axes[0, 0] else 1 / video.aspect)
        self.times_ms = video.times_ms

    def _decode(self, indices: Sequence[int]) -> Iterator[np.ndarray]:
        with reading(self.path):
            for frame in self._video.frames(indices):
                pixels = np.ascontiguousarray(self._upright(grey_of(frame, self._stored_shape)))
                yield as_frame(pixels, levels=(0, 255))

    def _upright(self, pixels: np.ndarray) -> np.ndarray:
        across, down = self._axes.sum(0)
        return (pixels if self._axes[0, 0] else pixels.T)[::down, ::across]


def grey_of(frame: VideoFrame, shape: tuple[int, int]) -> np.ndarray:
    """Return a frame's (H, W) uint8 brightness from black to white, or refuse one of another shape."""
    if (frame.height, frame.width) != shape:
        raise UserError(
            f"a frame has {frame.height} rows and {frame.width} columns, not {shape[0]} and {shape[1]}. "
            "Export it again, at one size."
        )
    return frame.to_ndarray(format="gray", dst_color_range="JPEG", threads=1)


def _has_data(packet: Packet) -> bool:
    return packet.size > 0


def _entry(packet: Packet) -> _Entry:
    if packet.is_corrupt:
        raise UserError("it is cut short or damaged inside a frame. Export or copy it again.")
    return _Entry(packet.pts, packet.dts or 0, packet.is_keyframe, packet.is_discard)


def _check_whole(stream: VideoStream, entries: Sequence[_Entry]) -> None:
    """A whole file may hold fewer frames than it states: an AVI that dropped some, a trimmed MP4."""
    size = cast("InputContainer", stream.container).size or 0
    is_cut = any(own.pos + own.size > size for own in stream.index_entries)
    if stream.container.format.name == "avi":
        times = [0, *(entry.decoded_at for entry in entries)]
        is_cut |= times[-1] + int(np.diff(times).max(initial=1)) < stream.frames
    if is_cut and len(entries) < stream.frames:
        raise amount_error(len(entries), stream.frames, unit="frames")


def _starts(entries: Sequence[_Entry], *, may_reorder: bool) -> list[int]:
    """Return the packets from which decoding gives exactly the frames from that number on, if 0 is one."""
    times = [entry.shown_at for entry in entries if entry.shown_at is not None]
    if any(entry.is_hidden for entry in entries) or (may_reorder and len(times) < len(entries)):
        return []
    earliest = list(accumulate(reversed(times), min))[::-1]
    starts = [
        n for n, own in enumerate(entries) if own.is_key and (not may_reorder or times[n] == earliest[n])
    ]
    return starts if starts[:1] == [0] else []


def _display_axes(frame: VideoFrame) -> np.ndarray:
    """Return where a stored x and y go on the screen, as rows of 0 and 1 or -1 (ISO 14496-12, 6.2.2)."""
    stated = frame.side_data.get("DISPLAYMATRIX")
    matrix = np.frombuffer(cast(bytes, stated), np.int32).reshape(3, 3)[:2, :2] if stated else np.eye(2)
    kept = np.eye(2, dtype=int)[:: 1 if np.abs(matrix[0]).argmax() == 0 else -1]
    return kept * np.where(matrix < 0, -1, 1)
