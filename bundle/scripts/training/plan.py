"""How many steps each stage takes."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate, pairwise, starmap

from ..errors import UserError
from .method import Stage


@dataclass(frozen=True)
class Span:
    """A stage and the numbers of its steps, which count from 0 through the whole run."""

    stage: Stage
    steps: range

    def progress(self, step: int) -> float:
        """Return the share of the stage that is done before this step."""
        return (step - self.steps.start) / len(self.steps)


class Plan:
    """A total number of steps, divided among the stages by their shares."""

    def __init__(self, stages: Sequence[Stage], steps: int) -> None:
        if steps < 1:
            raise UserError("The budget allows no training step. Raise --max_iters or --minutes.")
        shares = list(accumulate((stage.share for stage in stages), initial=0.0))
        edges = [round(steps * share / shares[-1]) for share in shares]
        spans = map(Span, stages, starmap(range, pairwise(edges)), strict=True)
        self.steps = steps
        self.spans = [span for span in spans if span.steps]

    def span_at(self, step: int) -> Span:
        """Return the span that holds a step."""
        return next(span for span in self.spans if step in span.steps)

    def cost_from(self, step: int) -> float:
        """Return the relative work of this step and all later ones."""
        return sum(len(range(max(step, s.steps.start), s.steps.stop)) * s.stage.cost for s in self.spans)
