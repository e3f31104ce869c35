"""Deciding which of a cine's regions are lesions: those that last, on frames that are `found`."""

from bisect import bisect
from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import replace

import numpy as np

from ..errors import FileError
from ..formats.masks import PackedMask
from ..formats.measurements import Lesion
from .findings import best_region
from .frame_result import FrameResult
from .motion import register, thumbnail
from .tracking import Region, Track, link, shared_px

_MIN_FRAMES = 3
_MIN_HELD_SHARE, _MIN_DICE = 0.7, 0.6
_RECALLED_TRACKS, _MAX_CHANGE, _MAX_WIDE_CHANGE = 4, 0.35, 0.08


def confirmed(frames: Sequence[FrameResult], *, may_withhold: bool) -> list[FrameResult]:
    """Return all of a cine's frames without what flickers, or is only a guess on tissue that may be normal.

    A frame that loses a region is flagged. If none would be left, all stay, and the cine is withheld.
    """
    views = sum(not frame.links for frame in frames)
    needed = min(_MIN_FRAMES, -(-len(frames) // (2 * views)))  # A stack of stills has no neighbours to ask.
    offsets = np.cumsum([frame.links[0][1:] if frame.links else (0, 0) for frame in frames], axis=0)
    kept = {region for track in link(frames) for region in _supported(frames, track, offsets, needed)}
    if not kept:
        return [
            replace(f, outcome="withheld") if may_withhold and f.outcome == "found" else f for f in frames
        ]
    return _with_returns([_only(frame, place, kept, may_withhold) for place, frame in enumerate(frames)])


def _supported(frames: Sequence[FrameResult], track: Track, offsets: np.ndarray, needed: int) -> Track:
    """On a frame that is not `found`, a region must lie mostly within the nearest one on a frame that is."""
    found = {own.place: own for own in reversed(track) if frames[own.place].outcome == "found"}
    if len(places := sorted(found)) < needed:
        return []

    def is_held(region: Region) -> bool:
        after = bisect(places, region.place)
        nearest = min(places[max(after - 1, 0) : after + 1], key=lambda place: abs(place - region.place))
        lesion, shift = _lesion(frames, region), offsets[region.place] - offsets[nearest]
        shared = shared_px(lesion, _lesion(frames, found[nearest]), shift)
        return shared >= _MIN_HELD_SHARE * lesion.measures["area_px"]

    return [region for region in track if region.place in found or is_held(region)]


def _only(frame: FrameResult, place: int, kept: Collection[Region], may_withhold: bool) -> FrameResult:
    dropped = [lesion for rank, lesion in enumerate(frame.lesions) if (place, rank) not in kept]
    if not dropped:
        return frame
    mask = frame.mask
    for lesion in dropped:
        (top, left), (height, width) = lesion.corner, lesion.inside.shape
        mask[top : top + height, left : left + width][lesion.inside.unpack() > 0] = 0
    if mask.any():
        return replace(frame, packed=PackedMask(mask), flags=[*frame.flags, "dropped"])
    flags, outcome = [flag for flag in frame.flags if flag != "edge"], "withheld" if may_withhold else "none"
    return replace(frame, packed=PackedMask(mask), flags=[*flags, "dropped"], outcome=outcome)


def _with_returns(frames: list[FrameResult]) -> list[FrameResult]:
    """Link a lesion to one that was seen earlier, where the two frames show the same picture."""
    tracks = link(frames)
    for number, track in enumerate(tracks):
        best = best_region(frames, track)
        for other in reversed(tracks[max(0, number - _RECALLED_TRACKS) : number]):
            if (
                other[-1].place < track[0].place
                and _lesion(frames, other[0]).number == _lesion(frames, best).number
            ):
                earlier = min(other, key=lambda own: _distance(_lesion(frames, own), _lesion(frames, best)))
                if (shift := _shift_if_same(frames, best, earlier)) is not None:
                    links = [
                        *(frames[best.place].links or ()),
                        (frames[earlier.place].index, shift[0], shift[1]),
                    ]
                    frames[best.place] = replace(frames[best.place], links=links)
                    break
    return frames


def _distance(first: Lesion, second: Lesion) -> float:
    names = "centre_row", "centre_col", "long_axis_px", "short_axis_px"
    return sum(abs(first.measures[name] - second.measures[name]) for name in names)


def _shift_if_same(frames: Sequence[FrameResult], now: Region, before: Region) -> list[float] | None:
    scan, lesions = frames[0].scan, (_lesion(frames, now), _lesion(frames, before))
    with suppress(FileError):  # Its file may have gone since.
        source, target = map(thumbnail, scan.frames([frames[own.place].index for own in (before, now)]))
        match = register(target, source)
        shift = (-match.shift * scan.shape).round(1).tolist()
        dice = 2 * shared_px(*lesions, shift) / sum(own.measures["area_px"] for own in lesions)
        if match.wide_change < _MAX_WIDE_CHANGE and match.changes.max() < _MAX_CHANGE and dice > _MIN_DICE:
            return shift
    return None


def _lesion(frames: Sequence[FrameResult], region: Region) -> Lesion:
    return frames[region.place].lesions[region.rank]
