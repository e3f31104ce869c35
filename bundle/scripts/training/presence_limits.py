"""Setting the two limits of presence from known lesions, known normals and unlabelled scans."""

from dataclasses import dataclass

import numpy as np
from scipy import special, stats

_FALSE_ALARMS, _MISSES = 0.03, 0.025  # Real rates differ, since real tails are not a Gaussian's.
_MIN_NORMALS, _MIN_LESIONS, _MIN_PATIENTS = 5, 10, 3
_CLEAR_SHARE, _MIN_CAUTION = 0.4, 0.5
_SLOPES, _ROUNDS = (2, 8), 30


@dataclass(frozen=True, kw_only=True)
class Strengths:
    """The screen's `strength` on training images, each by a direction that knew no outline of its patient.

    Attributes:
        normals: Of outlined normals, and of those that were made by cutting a lesion out.
        patients: How many patients the lesions are from.
        has_outlined_normals: Whether a person has marked some scan as normal.
    """

    lesions: np.ndarray
    normals: np.ndarray
    unlabeled: np.ndarray
    patients: int
    has_outlined_normals: bool

    @property
    def evidence_of_normals(self) -> float:
        """From 0 to 1: how sure it is that the archive has normals, by how many unlabelled scans look so."""
        if self.has_outlined_normals or len(self.normals) < _MIN_NORMALS or not len(self.unlabeled):
            return float(self.has_outlined_normals)
        median = np.median(self.normals)
        faint_lesions = (self.lesions < median).mean()
        share = ((self.unlabeled < median).mean() - faint_lesions) / max(0.5 - faint_lesions, 0.1)
        return float(np.clip(share / _CLEAR_SHARE, 0, 1))

    def calibration(self) -> tuple[float, float]:
        """Return the slope and the middle of a sigmoid that tells lesions from normals of equal spread."""
        lesion = self.lesions.mean()
        normal = self.normals.mean() if len(self.normals) else lesion - 1
        variance = max(np.r_[self.lesions - lesion, self.normals - normal].var(), 0.01)
        return float(np.clip((lesion - normal) / variance, *_SLOPES)), float(lesion + normal) / 2

    def limits(self) -> tuple[float, float]:
        """Return the strength below which a scan is `none`, and that from which it is `found`."""
        if len(self.normals) < _MIN_NORMALS:  # Unless outlines are few, the structure fills the scans.
            return -np.inf, np.inf if len(self.lesions) < _MIN_NORMALS else -np.inf
        (lesion, normal, spread), evidence = self._mixture(), self.evidence_of_normals
        count = len(self.lesions) + len(self.normals) + len(self.unlabeled)
        found_from = normal + spread * _reach(count, _FALSE_ALARMS)
        caution = max(evidence, _MIN_CAUTION)  # An archive of lesions alone may still meet normals later.
        found_from = caution * found_from + (1 - caution) * self.normals.mean()
        if evidence < 1 or len(self.lesions) < _MIN_LESIONS or self.patients < _MIN_PATIENTS:
            return -np.inf, found_from
        by_outlines = self.lesions.mean() - self.lesions.std(ddof=1) * _reach(len(self.lesions), 2 * _MISSES)
        return min(lesion - spread * _reach(count, _MISSES), by_outlines, found_from), found_from

    def _mixture(self) -> tuple[float, float, float]:
        """Fit two Gaussians of one spread by EM, in which known cases keep their kind."""
        values, known = (
            np.r_[self.lesions, self.normals, self.unlabeled],
            len(self.lesions) + len(self.normals),
        )
        places, prior = np.arange(len(values)), 0.5
        is_lesion = 1.0 * (places < len(self.lesions))
        is_normal = (1 - is_lesion) * (places < known)
        for _ in range(_ROUNDS):
            lesion, normal = np.average(values, weights=is_lesion), np.average(values, weights=is_normal)
            squares = is_lesion @ (values - lesion) ** 2 + is_normal @ (values - normal) ** 2
            variance = max(squares / (is_lesion + is_normal).sum(), 1e-4)
            odds = (lesion - normal) * (self.unlabeled - (lesion + normal) / 2) / variance + special.logit(
                prior
            )
            is_lesion[known:], is_normal[known:] = special.expit(odds), special.expit(-odds)
            prior = (is_lesion[known:].sum() + 0.5) / (len(self.unlabeled) + 1)
        return lesion, normal, variance**0.5


def _reach(count: int, tail: float) -> float:
    """Return the spreads from the mean that a new value exceeds with this probability."""
    return stats.t.isf(tail, count - 1) * (1 + 1 / count) ** 0.5
