"""The one Ignite engine that runs every method."""

import time
from collections.abc import Callable, Generator, Mapping, Sequence
from contextlib import ExitStack, closing
from typing import Any, Protocol

import numpy as np
import torch
from monai.engines import IterationEvents, Trainer

from .. import randomness, ranks
from ..errors import UserError
from ..hardware import upload
from .batches import TwoStreamBatches
from .curves import Curves
from .events import StepEvents
from .method import Batch, Method
from .optimizer import UpdateRunner
from .plan import Plan, Span
from .prefetch import prefetched, spare_cores
from .replay import Replayed, Tensors
from .tuning import choose_recorder, compile_networks

_MAX_LOG_INTERVAL = 20
_POINTS_PER_CURVE = 1000


class Handler(Protocol):
    """Anything that attaches to the engine. One that has a `state_dict` is checkpointed with it."""

    def attach(self, engine: MethodTrainer) -> None: ...


class MethodTrainer(Trainer):
    """Takes a method through its stages.

    The engine's data are step numbers: a step's batch and random draws follow from
    (seed, step, rank), so a checkpoint needs no loader or generator state. A run is one Ignite epoch.

    Args:
        device: Where to train.
        method: The networks and their updates.
        batches: Gives the augmented batch of each step.
        seed: Seeds every draw.
        method_handlers: The recipe's handlers by name; `None` leaves one out.
        train_handlers: Handlers that watch the run: validation, checkpoints, progress, tracking.
        max_epochs: A budget in passes over the outlined images, for tools that set this MONAI property.
        amp: Compute the networks in bfloat16.
        compile: Pass the method's networks through `torch.compile`.
        cuda_graph: Replay the teacher's pass and the updates as CUDA graphs.

    Attributes:
        step: The number of the step under way, from 0.
        resources: Handlers enter their contexts here; these close however the run ends.
    """

    plan: Plan

    def __init__(
        self,
        *,
        device: torch.device,
        method: Method,
        batches: TwoStreamBatches,
        seed: int = 0,
        method_handlers: Mapping[str, Handler | None] | None = None,
        train_handlers: Sequence[Handler] = (),
        max_epochs: int | None = None,
        amp: bool = False,
        compile: bool = False,
        cuda_graph: bool = False,
    ) -> None:
        super().__init__(device, 1, data_loader=(), event_names=[StepEvents], decollate=False)
        _check_batch(method, batches.labeled_size, batches.unlabeled_size)
        self._recorder = choose_recorder(method, device) if cuda_graph else None
        method_handlers = method_handlers or {}
        if missing := [name for name in method.required_handlers if method_handlers.get(name) is None]:
            raise UserError(
                f"{type(method).__name__} cannot train without method_handlers#{missing[0]}. Restore it."
            )
        self.method = method.to(device).train()
        self._wants_compiling = compile
        self.batches = batches
        self.seed = seed
        self.epoch_budget = max_epochs
        self.bfloat16 = amp
        self.curves = Curves()
        self.resources = ExitStack()
        self.span: Span | None = None
        self._updates: list[UpdateRunner] = []
        self.step = 0
        self._unlogged_seconds: list[float] = []
        self.handlers = [handler for handler in method_handlers.values() if handler is not None]
        self.handlers += train_handlers
        self._register_handlers(self.handlers)

    def set_steps(self, steps: int) -> None:
        """Plan a run of this many steps in all."""
        self.plan = Plan(self.method.stages, steps)
        self.state.epoch_length = steps

    def run(self) -> None:  # type: ignore[override]
        """Take the steps that the plan has left."""
        self.data_loader = range(self.state.iteration, self.plan.steps)
        if self.data_loader:
            ranks.copy_first(self.method.state_dict().values())
            if self._wants_compiling:
                compile_networks(self.method)
            with self.resources, closing(self.take_steps(self.data_loader)) as self._taking:
                super().run()

    def rng(self, purpose: str) -> np.random.Generator:
        """Return the current step's generator for one purpose."""
        return randomness.stream(self.seed, purpose, self.step, ranks.own())

    def autocast(self) -> torch.autocast:
        """Return the context in which networks run."""
        return torch.autocast(self.state.device.type, torch.bfloat16, enabled=self.bfloat16)

    def replayed(self, function: Callable[[Tensors], Tensors]) -> Callable[[Tensors], Tensors]:
        """Return a function as a step should call it: `Replayed`, if the run uses CUDA graphs."""
        return Replayed(function, self._recorder) if self._recorder else function

    def take_step(self, step: int) -> Tensors:
        """Take one step by itself."""
        (losses,) = self.take_steps(range(step, step + 1))
        return losses

    def take_steps(self, steps: range) -> Generator[Tensors]:
        """Run each step's handlers and updates, and yield its losses, which stay on the device."""
        with closing(prefetched(self._load, steps, spare_cores(self.state.device))) as batches:
            for step in steps:
                self._turn_to(step)
                yield self._train_on(next(batches))

    def _turn_to(self, step: int) -> None:
        self.step = step
        seed = int(self.rng("torch").integers(2**63))
        torch.default_generator.manual_seed(
            seed
        )  # `torch.manual_seed` spends a millisecond on other devices.
        if torch.cuda.is_initialized():
            torch.cuda.manual_seed(seed)

    def _load(self, step: int) -> Batch:
        self._turn_to(step)  # This may be a worker.
        return self.batches.load(step, self.rng, unlabeled=self.plan.span_at(step).stage.unlabeled)

    def _train_on(self, loaded: Batch) -> Tensors:
        step, span = self.step, self.plan.span_at(self.step)
        if span is not self.span:
            self._enter(span)
            self.fire_event(StepEvents.STAGE_STARTED)
        batch = {name: upload(values, self.state.device) for name, values in loaded.items()}
        batch["label"] = batch["label"].long()
        batch["progress"] = torch.full((), span.progress(step), device=self.state.device)
        self.state.batch = batch
        self.fire_event(StepEvents.BATCH_READY)
        for update in self._updates:
            update.follow_schedule(span.progress(step))
        losses = self._update(batch)
        self.fire_event(IterationEvents.MODEL_COMPLETED)
        ranks.average(losses.values())
        ranks.copy_first(self.method.buffers())
        return {"loss": torch.stack(list(losses.values())).sum()} | {
            f"loss_{k}": v for k, v in losses.items()
        }

    def _iteration(self, engine: Trainer, step: int) -> dict[str, torch.Tensor]:  # type: ignore[override]
        started = time.perf_counter()
        losses = next(self._taking)
        # Reading a loss makes the host wait for the device, so long runs read only some.
        interval = min(_MAX_LOG_INTERVAL, 1 + self.plan.steps // _POINTS_PER_CURVE)
        logged = step % interval == 0 or step == self.plan.span_at(step).steps[-1]
        if logged:
            self.curves.add_losses(step + 1, losses)
        self._unlogged_seconds.append(time.perf_counter() - started)
        if logged:
            self.curves.add(step + 1, {"seconds_per_step": float(np.mean(self._unlogged_seconds))})
            self._unlogged_seconds.clear()
        return losses

    def _enter(self, span: Span | None) -> None:
        self.span = span
        updates = self.method.updates() if span else []
        self._updates = [
            UpdateRunner(update, self.state.device, self.autocast, capturable=bool(self._recorder))
            for update in updates
        ]
        self._update = self.replayed(
            lambda batch: {name: loss for update in self._updates for name, loss in update(batch).items()}
        )

    def _stateful(self) -> list[Any]:
        return [
            self.method,
            self.curves,
            *self._updates,
            *(h for h in self.handlers if hasattr(h, "state_dict")),
        ]

    def snapshot(self) -> dict[str, Any]:
        """Return all that a resumed run needs, as tensors and plain types. The tensors are not copies."""
        return {"step": self.state.iteration, "parts": [part.state_dict() for part in self._stateful()]}

    def restore(self, snapshot: Mapping[str, Any]) -> None:
        """Go back to a snapshot taken under the same plan, or before the first step."""
        self.state.iteration = snapshot["step"]
        self._enter(self.plan.span_at(snapshot["step"] - 1) if snapshot["step"] else None)
        for part, state in zip(self._stateful(), snapshot["parts"], strict=True):
            part.load_state_dict(state)


def _check_batch(method: Method, labeled: int, unlabeled: int) -> None:
    method.check_batch(labeled, unlabeled)
    processes = ranks.count()
    remedy = "Start fewer processes, or raise --labeled_batch and --unlabeled_batch."
    if labeled % processes or unlabeled % processes:
        raise UserError(f"{processes} processes cannot share {labeled} + {unlabeled} images evenly. {remedy}")
    try:
        method.check_batch(labeled // processes, unlabeled // processes)
    except UserError as error:
        raise UserError(f"{error} That is the share of each of {processes} processes. {remedy}") from None
