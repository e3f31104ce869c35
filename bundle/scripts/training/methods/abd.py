"""Adaptive bidirectional displacement (Chi et al., CVPR 2024), in its form on BCP."""

import torch

from ...ops.exchange import displace_patches
from .two_students import Pair, TwoStudents


class AdaptiveDisplacement(TwoStudents):
    """Each view's least confident patch gives way to a confident one of the other view."""

    def exchange(self, views: Pair, logits: Pair) -> torch.Tensor:
        return displace_patches(views, logits, skip_share=0.5)
