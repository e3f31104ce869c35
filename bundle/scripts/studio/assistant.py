"""The models that help a person to outline: the outliner, and the trained model's drafts."""

import threading
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from contextlib import suppress
from itertools import islice
from pathlib import Path

import numpy as np
import torch

from ..errors import FileError, UserError
from ..prediction.outliner import Outliner
from ..prediction.predictor import Predictor
from ..prediction.recent import Recent
from ..prediction.result import ScanResult
from ..registry.lookup import FoundModel
from .archive import Archive
from .background import Latest
from .views import readable

_FIRST_ADAPTATION, _GROWTH, _MAX_EXAMPLES = 3, 2, 50
_KEPT_DRAFTS = 16


class Assistant:
    """Loads, prepares and adapts in the background, so that a person waits for as little as can be.

    Attributes:
        status: What the outliner is doing, or why there is none.
    """

    def __init__(self, *, weights_dir: Path | None, device: torch.device) -> None:
        self.status, self._weights_dir, self._device = "The outliner is loading.", weights_dir, device
        self._published: Future[Outliner] = Future()
        self._adapted: Outliner | None = None
        self._learnt_from = 0
        self._ahead: tuple[Sequence[Callable[[], np.ndarray]], Sequence[str]] = (), ()
        self._predictor: Predictor | None = None
        self._drafts = Recent[ScanResult](_KEPT_DRAFTS)
        self._preparing, self._adapting, self._stop = Latest(), Latest(), threading.Event()

    def start(self) -> None:
        """Begin to load the outliner."""
        # A download may hang, and must not keep the process from ending.
        threading.Thread(target=self._load, daemon=True).start()

    @property
    def outliner(self) -> Outliner:
        """The best one so far. If there is none, this raises `UserError` with the cause."""
        return self._adapted or self._published.result()

    @property
    def has_model(self) -> bool:
        """Whether a trained model makes drafts."""
        return self._predictor is not None

    def close(self) -> None:
        """Give up the work in the background."""
        self._stop.set()
        self._ahead = (), ()

    def draft_with(self, found: FoundModel) -> None:
        """Take the drafts from this model from now on."""
        self._predictor = Predictor.of(found.model, self._device)

    def draft(self, pixels: np.ndarray, classes: Sequence[str]) -> ScanResult | None:
        """Return what the model makes of a frame, if there is one that draws these classes."""
        predictor = self._predictor
        if predictor is None or not are_same_classes(predictor.classes, classes):
            return None
        key = predictor.model_key, pixels.shape, pixels.tobytes()
        return self._drafts.get(key, lambda: predictor.examine(pixels))

    def prepare(self, frames: Sequence[Callable[[], np.ndarray]], classes: Sequence[str] = ()) -> None:
        """Encode and draft the frames that a person will come to next, and no longer those before."""
        self._ahead = frames, classes
        self._preparing.submit(self._prepare_ahead)

    def learn_from(self, archive: Archive) -> None:
        """Adapt the outliner to an archive's outlines, each time that they have doubled."""
        count = min(_MAX_EXAMPLES, sum(entry.state == "outlined" for entry in archive.entries.values()))
        due = min(_MAX_EXAMPLES, max(_FIRST_ADAPTATION, _GROWTH * self._learnt_from))
        if count >= due > self._learnt_from:
            self._learnt_from = count
            self._published.add_done_callback(lambda _: self._adapting.submit(lambda: self._adapt(archive)))

    def _prepare_ahead(self) -> None:
        frames, classes = request = self._ahead
        for load in frames:
            with suppress(UserError):  # Showing that frame will give the cause.
                if self._ahead is request:
                    self.draft(pixels := load(), classes)
                if self._ahead is request and self._published.done():
                    self.outliner.prepare(pixels)

    def _load(self) -> None:
        try:
            published = Outliner.load(self._weights_dir, device=self._device)
        except Exception as error:
            self.status = readable(f"Only the brush works. {error}")
            self._published.set_exception(UserError(self.status))
        else:
            self.status = "The outliner is ready."
            self._published.set_result(published)
            self._preparing.submit(self._prepare_ahead)

    def _adapt(self, archive: Archive) -> None:
        if self._published.exception() is None:
            examples = []
            outlined = (entry for entry in archive.entries.values() if entry.state == "outlined")
            for entry in islice(outlined, _MAX_EXAMPLES):
                frame = max(entry.has_lesion, key=entry.has_lesion.__getitem__, default=0)
                with suppress(FileError):
                    if (mask := archive.read(entry, entry.outlines, frame)) is not None:
                        examples.append((next(archive.open(entry).frames([frame])), mask))
            self.status = f"The outliner is learning from {len(examples)} outlines."
            self._adapted = self._published.result().adapted(examples, stop=self._stop)
            self.status = f"The outliner has learnt from {len(examples)} outlines."


def are_same_classes(first: Sequence[str], second: Sequence[str]) -> bool:
    """Say whether two lists of names mean the same. A single class may go by any name."""
    return list(first) == list(second) or len(first) == len(second) == 2
