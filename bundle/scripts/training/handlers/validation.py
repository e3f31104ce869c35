"""Scores the method's networks during training, and keeps the best."""

import copy
import statistics
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from itertools import chain
from typing import Any

from ignite.engine import Events
from torch import nn

from ... import ranks
from ...evaluation.metrics import mean_dice
from ...evaluation.scoring import Sample, examine_samples
from ...prediction.predictor import Predictor
from ..plan import Plan
from ..trainer import MethodTrainer

_MIN_VALIDATIONS = 10


class BestWeightsHandler:
    """Validates every candidate network on the sources' own grids, and remembers the best mean Dice.

    It also validates at the end of each stage, and restores the best weights for a stage that asks
    for them. An image without a lesion scores 1 if nothing is marked, and else 0; but
    where a screen tells the normals, only lesions are scored.

    Args:
        predictor: The path from a preprocessed image to its mask.
        samples: The validation cases.
        interval: Steps between validations. A short run validates more often, about ten times in all.
        min_cases: With fewer validation patients, the best score is mostly luck, so the latest
            weights count as the best.
    """

    def __init__(
        self, *, predictor: Predictor, samples: Sequence[Sample], interval: int = 200, min_cases: int = 10
    ) -> None:
        if interval < 1:
            raise ValueError(f"val_interval must be 1 or more, not {interval}")
        lesions = [sample for sample in samples if sample.truth.max() > 0]
        self.predictor, has_lesion = predictor, bool(lesions)
        self.samples = samples = lesions if getattr(predictor.network, "screen", None) else samples
        self.chooses = has_lesion and len({sample.case.group for sample in samples}) >= min_cases
        self.interval = interval
        self.best: dict[str, Any] = {}

    def attach(self, engine: MethodTrainer) -> None:
        if self.samples:
            engine.add_event_handler(Events.ITERATION_COMPLETED, self)

    def __call__(self, engine: MethodTrainer) -> None:
        done, plan = engine.state.iteration, engine.plan
        stage_ended = done == plan.span_at(done - 1).steps.stop
        if stage_ended or done % self._interval(plan) == 0:
            self._validate(engine)
        if stage_ended and done < plan.steps and plan.span_at(done).stage.from_best:
            for network in engine.method.candidates().values():
                network.load_state_dict(self.best["weights"])

    def rehearse(self, engine: MethodTrainer) -> Callable[[Plan], float]:
        """Time one validation, and return the seconds that validation adds to any plan."""
        started = time.perf_counter()
        if self.samples:
            self._validate(engine)
        seconds = time.perf_counter() - started
        return lambda plan: seconds * (plan.steps // self._interval(plan) + len(plan.spans))

    def _interval(self, plan: Plan) -> int:
        return min(self.interval, 1 + plan.steps // _MIN_VALIDATIONS)

    def _validate(self, engine: MethodTrainer) -> None:
        step, networks = engine.state.iteration, engine.method.candidates()
        scores = {name: self._score(network) for name, network in networks.items()}
        name = max(scores, key=scores.__getitem__)
        engine.curves.add(step, {"val_dice": scores[name]})
        if not self.chooses or scores[name] >= self.best.get("dice", 0):
            weights = copy.deepcopy(networks[name].state_dict())
            self.best = {"dice": scores[name], "step": step, "network": name, "weights": weights}

    def _score(self, network: nn.Module) -> float:
        examined = examine_samples(replace(self.predictor, network=network), ranks.share(self.samples))
        own = [mean_dice(result.masks, sample.truth) for sample, result in examined]
        return statistics.fmean(chain(*ranks.gather(own)))

    def state_dict(self) -> dict[str, Any]:
        return self.best

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        self.best = dict(state)
