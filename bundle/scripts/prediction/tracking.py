"""Linking the regions of a scan's frames into tracks, one for each lesion. It needs only their masks."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from scipy.cluster.hierarchy import DisjointSet

from ..formats.measurements import Lesion
from .frame_result import FrameResult

_MAX_MISSED_FRAMES = 4
_MIN_OVERLAP = 0.25
_FRAGMENT_SHARE, _APART_SHARE = 0.25, 0.5


class Region(NamedTuple):
    """A lesion on one frame: the frame's place among those given, and the lesion's among that frame's."""

    place: int
    rank: int


Track = list[Region]
"""The regions of one lesion, in order."""


def link(frames: Sequence[FrameResult]) -> list[Track]:
    """Return tracks that hold every region once.

    A region continues the one of its class that it overlaps best, on the frame before or a few further back.
    Tracks that touch are then joined, unless they are mostly seen side by side: those are two lesions.
    """
    places = {frame.index: place for place, frame in enumerate(frames)}
    tracks: list[Track] = []
    numbers: dict[Region, int] = {}
    touching = []
    for place, frame in enumerate(frames):
        regions = [Region(place, rank) for rank in range(len(frame.lesions))]
        for earlier, shift, is_return in _earlier(frames, places, place) if frame.lesions else ():
            if earlier < place - 1 and not is_return and all(region in numbers for region in regions):
                break
            for rank, other in _overlapping(frame.lesions, frames[earlier].lesions, shift):
                region, number = Region(place, rank), numbers[Region(earlier, other)]
                if region not in numbers and tracks[number][-1].place == earlier and not is_return:
                    numbers[region] = number
                    tracks[number].append(region)
                elif is_return or earlier == place - 1:
                    touching.append((region, number))
        for region in regions:
            if numbers.setdefault(region, len(tracks)) == len(tracks):
                tracks.append([region])
    return _joined(frames, tracks, dict.fromkeys((numbers[region], number) for region, number in touching))


def shared_px(lesion: Lesion, earlier: Lesion, shift: Sequence[float] | np.ndarray) -> int:
    """Count the pixels that a region has in common with one that has moved by `shift`."""
    corners = lesion.corner, earlier.corner + np.round(shift).astype(int)
    start = np.maximum(*corners)
    size = np.minimum(corners[0] + lesion.inside.shape, corners[1] + earlier.inside.shape) - start
    if size.min() <= 0:
        return 0
    first, second = (
        own.inside.unpack()[top:, left:][: size[0], : size[1]]
        for own, (top, left) in zip((lesion, earlier), start - corners, strict=True)
    )
    return int(np.count_nonzero(first & second))


def _earlier(
    frames: Sequence[FrameResult], places: dict[int, int], place: int
) -> Iterator[tuple[int, np.ndarray, bool]]:
    """Yield the places of frames to look at, the motion since, and whether the probe has come back there."""
    index, moved = frames[place].index, np.zeros(2)
    for earlier, *shift in frames[place].links or ():
        if earlier < index - 1 and earlier in places:
            yield places[earlier], np.array(shift), True
    for earlier in range(index - 1, index - 2 - _MAX_MISSED_FRAMES, -1):
        links = frames[places[earlier + 1]].links
        steps = [(0.0, 0.0)] if links is None else [own[1:] for own in links if own[0] == earlier]
        if not steps or earlier not in places:
            return
        yield places[earlier], (moved := moved + steps[0]), False


def _overlapping(now: Sequence[Lesion], before: Sequence[Lesion], shift: np.ndarray) -> list[tuple[int, int]]:
    """Return the ranks of the pairs that overlap, those of the highest Dice first."""
    if not before:
        return []
    starts = np.array([own.corner for own in before]) + shift
    stops, pairs = starts + [own.inside.shape for own in before], []
    for rank, lesion in enumerate(now):
        is_near = (starts < lesion.corner + lesion.inside.shape).all(1) & (stops > lesion.corner).all(1)
        for other in (n for n in np.flatnonzero(is_near).tolist() if before[n].number == lesion.number):
            shared = shared_px(lesion, before[other], shift)
            areas = lesion.measures["area_px"], before[other].measures["area_px"]
            if shared >= _MIN_OVERLAP * min(areas):
                pairs.append((-shared / sum(areas), rank, other))
    return [(rank, other) for _, rank, other in sorted(pairs)]


def _joined(
    frames: Sequence[FrameResult], tracks: Sequence[Track], touching: dict[tuple[int, int], None]
) -> list[Track]:
    groups = DisjointSet(range(len(tracks)))
    areas = [
        {place: frames[place].lesions[rank].measures["area_px"] for place, rank in own} for own in tracks
    ]
    for pair in touching:
        roots = groups[pair[0]], groups[pair[1]]
        shorter, longer = sorted((areas[root] for root in roots), key=len)
        sizes = [sorted((area, longer[place])) for place, area in shorter.items() if place in longer]
        apart = sum(small > _FRAGMENT_SHARE * large for small, large in sizes)
        if apart <= _APART_SHARE * len(longer) and groups.merge(*roots):
            longer.update({place: max(area, longer.get(place, 0)) for place, area in shorter.items()})
            areas[groups[roots[0]]] = longer
    return sorted(sorted(region for n in group for region in tracks[n]) for group in groups.subsets())
