"""The plain losses that the methods' formulas are written in."""

import math

import torch
import torch.nn.functional as F
from monai.losses import DiceLoss

RAMP = math.exp(-1.25)
W = 0.1 * RAMP
SOFT_DICE = DiceLoss(squared_pred=True, batch=True)


def dice(logits, label):
    return SOFT_DICE(logits.softmax(1), F.one_hot(label, logits.shape[1]).movedim(-1, 1).float())


def s(logits, label):
    return (dice(logits, label) + F.cross_entropy(logits, label)) / 2


def assert_total(method, batch, formula):
    """Both sides draw the same random numbers. Gradients are compared too, for what is held constant."""
    sides, parameters = [], [p for p in method.parameters() if p.requires_grad]
    for compute in (lambda: sum(sum(group.values()) for group in method.losses(batch)), formula):
        torch.manual_seed(1)
        loss = compute()
        slopes = torch.autograd.grad(loss, parameters, allow_unused=True, materialize_grads=True)
        sides.append((loss, torch.cat([slope.flatten() for slope in slopes])))
    (found, slope), (expected, expected_slope) = sides
    torch.testing.assert_close(found, expected, rtol=2e-5, atol=0)
    assert (slope - expected_slope).norm() < 2e-4 * expected_slope.norm()
