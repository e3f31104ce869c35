"""Fitting what a trained model judges its own results by."""

from collections.abc import Iterable

import numpy as np
import torch
from monai.data import MetaTensor

from .. import randomness
from ..formats.scan import spread
from ..prediction.familiarity import Familiarity, bordered, with_other_gain
from ..prediction.flags import Reviewer, confidence_limit, confidence_of
from ..prediction.predictor import Predictor
from .outline_statistics import has_empty_outline
from .training_set import TrainingSet

_IMAGES, _CHANGED = 200, 32


def fit_reviewer(predictor: Predictor, dataset: TrainingSet) -> Reviewer:
    """Use an even sample of the training files, each by its middle frame, and no held-out one."""
    files, groups = (
        dataset.labeled + dataset.unlabeled,
        dataset.groups["labeled"] + dataset.groups["unlabeled"],
    )
    places, rng = np.array(spread(len(files), _IMAGES)), randomness.stream(0, "borders")
    images = [torch.tensor(files[n]["image"][len(files[n]["image"]) // 2]).float() for n in places]
    features, confidences, presences = _describe(predictor, images)
    some = spread(len(images), _CHANGED)
    shifts = [
        _describe(predictor, (change(images[n], rng) for n in some))[0] - features[some]
        for change in (bordered, with_other_gain)
    ]
    screen = getattr(predictor.network, "screen", None)
    # Without a screen, only a network that has learned from normal scans is believed when it marks nothing.
    limits = screen.limits.tolist() if screen else [0.5 * has_empty_outline(dataset.labels), 0]
    unseen_lesions = (places >= len(dataset.labeled)) & (presences >= max(limits))
    return Reviewer(
        min_confidence=confidence_limit(confidences[unseen_lesions].tolist()),
        familiarity=Familiarity.fit(features, [groups[n] for n in places], *shifts),
        limits=limits,
    )


def _describe(predictor: Predictor, images: Iterable[torch.Tensor]) -> list[np.ndarray]:
    """Return the images' features, confidences and presences."""
    found = predictor.outputs({"image": MetaTensor(image)} for image in images)
    rows = [(own["features"], confidence_of(own["pred"][None])[0], own["presence"]) for _, own in found]
    return [torch.stack(column).double().numpy() for column in zip(*rows, strict=True)]
