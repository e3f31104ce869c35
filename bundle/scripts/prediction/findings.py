"""A lesion through all the frames that show it, and the frame on which to measure it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from ..formats.measurements import Lesion
from .frame_result import FrameResult
from .tracking import Region, Track, link

_CONFIDENCE_SLACK = 0.05
_HAMPEL_REACH, _HAMPEL_LIMIT, _MIN_OUTLIER_SHARE = 3, 3 * 1.4826, 0.05


@dataclass(frozen=True, kw_only=True)
class Finding:
    """One lesion of a scan.

    Attributes:
        number: From 1, the largest first.
        best_frame: The frame with its largest section that can be trusted.
        lesion: That section, with its `measures`.
        regions: For each frame that shows it, its places in that frame's `lesions`.
    """

    number: int
    class_name: str
    best_frame: int
    lesion: Lesion
    regions: Mapping[int, Sequence[int]]

    @property
    def first_frame(self) -> int:
        """The first frame that shows it."""
        return min(self.regions)

    @property
    def last_frame(self) -> int:
        """The last frame that shows it."""
        return max(self.regions)


def find_findings(frames: Sequence[FrameResult], classes: Sequence[str]) -> list[Finding]:
    """Return a finding for each track. Of a still, those are its lesions."""
    pairs = [(best_region(frames, track), track) for track in link(frames)]
    pairs.sort(key=lambda pair: -frames[pair[0].place].lesions[pair[0].rank].measures["area_px"])
    findings = []
    for number, (best, track) in enumerate(pairs, 1):
        regions: dict[int, list[int]] = {}
        for place, rank in track:
            regions.setdefault(frames[place].index, []).append(rank)
        lesion = frames[best.place].lesions[best.rank]
        name = classes[lesion.number] if classes else str(lesion.number)
        findings.append(
            Finding(
                number=number,
                class_name=name,
                best_frame=frames[best.place].index,
                lesion=lesion,
                regions=regions,
            )
        )
    return findings


def best_region(frames: Sequence[FrameResult], track: Track) -> Region:
    """Return the largest section that a person drew, or that the model has grounds for.

    Those are the sections on `found` frames that are no outliers among their neighbours, and of which the
    model is nearly as confident as it gets. A test that none passes is left out.
    """
    if len(track) == 1:
        return track[0]
    regions = list({region.place: region for region in reversed(track)}.values())[::-1]
    own = [frames[place] for place, _ in regions]
    measures = [frames[place].lesions[rank].measures for place, rank in regions]
    areas, lengths = (np.array([row[name] for row in measures]) for name in ("area_px", "long_axis_px"))
    is_drawn, confidences = (
        np.array([f.is_corrected for f in own]),
        np.array([f.confidence or 0 for f in own]),
    )
    is_trusted = ~(_is_outlier(areas**0.5) | _is_outlier(lengths))
    is_found = np.array([frame.outcome != "withheld" for frame in own])
    is_trusted = next(test for test in (is_found & is_trusted, is_found, is_trusted, areas > 0) if test.any())
    is_trusted &= confidences >= np.quantile(confidences[is_trusted], 0.75) - _CONFIDENCE_SLACK
    return regions[int(np.argmax(areas * (is_trusted | is_drawn)))]


def _is_outlier(values: np.ndarray) -> np.ndarray:
    """Hampel's test, upwards only. The top of a sweep passes it, since its neighbours differ as much."""
    windows = sliding_window_view(
        np.pad(values, _HAMPEL_REACH, constant_values=np.nan), 2 * _HAMPEL_REACH + 1
    )
    medians = np.nanmedian(windows, axis=1)
    distances = abs(windows - medians[:, None])
    deviations = np.nanmedian(distances, axis=1)
    return values - medians > np.maximum(_HAMPEL_LIMIT * deviations, _MIN_OUTLIER_SHARE * medians)
