"""The record of a run's losses, step times and validation scores."""

import math
import statistics
from collections.abc import Mapping
from typing import Any

import torch

from ..errors import UserError


class NotFiniteError(UserError):
    """Training has diverged."""

    def __init__(self, step: int) -> None:
        super().__init__(
            f"The loss or the weights stopped being finite by step {step}. The last good checkpoint, if "
            "any, is kept. Start a new run with a lower --learning_rate."
        )


class Curves:
    """Named series of `(steps done, value)` points. They only grow, so another thread may read them."""

    def __init__(self) -> None:
        self.series: dict[str, list[tuple[int, float]]] = {}

    def add(self, step: int, values: Mapping[str, float]) -> None:
        """Add one point to each named series."""
        for name, value in values.items():
            self.series.setdefault(name, []).append((step, value))

    def add_losses(self, step: int, losses: Mapping[str, torch.Tensor]) -> None:
        """Fetch losses from the device, which waits for it, and refuse any that is not finite."""
        values = torch.stack(list(losses.values())).tolist()
        if not all(map(math.isfinite, values)):
            raise NotFiniteError(step)
        self.add(step, dict(zip(losses, values, strict=True)))

    def latest(self, name: str) -> float | None:
        """Return the last value of a series, if it has one."""
        return self.series[name][-1][1] if name in self.series else None

    def median_after(self, name: str, step: int) -> float:
        """Return the median of the points recorded after a step."""
        return statistics.median(value for at, value in self.series[name] if at > step)

    def state_dict(self) -> dict[str, Any]:
        return self.series

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        self.series = dict(state)
