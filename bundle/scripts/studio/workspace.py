"""All that one studio has open."""

import threading
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from ..dataset.check import DatasetOptions
from ..errors import UserError
from ..registry.lookup import FoundModel, NoModelError, find_model
from .archive import Archive
from .assistant import Assistant
from .outlines import Outlines
from .queue import Queue
from .review import Review
from .trainer import Progress, Trainer


@dataclass(frozen=True)
class Dataset:
    """The folder to outline and to train on."""

    archive: Archive
    outlines: Outlines
    queue: Queue
    trainer: Trainer


class Workspace:
    """Opens the dataset in the background, so that the page can be shown meanwhile.

    Args:
        assistant: The models.
        review: The results, if there are any to review.
        dataset: How to read the scans, if there are any to outline.
        trainer_for: Makes the trainer of the outlines in a folder.
        choose_model: Gives the model for the first drafts, or raises `NoModelError`.
    """

    def __init__(
        self,
        *,
        assistant: Assistant,
        review: Review | None,
        dataset: DatasetOptions | None,
        trainer_for: Callable[[Path], Trainer],
        choose_model: Callable[[], FoundModel],
    ) -> None:
        self.assistant, self._review = assistant, review
        self.has_dataset, self.has_results = dataset is not None, review is not None
        self._dataset: Future[Dataset] = Future()
        self._drafting_run, self.model_note = "", ""
        if dataset is None:
            self._dataset.set_exception(UserError("Start the studio with --dataset_dir for that."))
            assistant.start()
        else:
            threading.Thread(
                target=self._open, args=(dataset, trainer_for, choose_model), daemon=True
            ).start()

    @property
    def dataset(self) -> Dataset:
        """Waits until it is open, or raises `UserError` with why it cannot be."""
        return self._dataset.result()

    @property
    def review(self) -> Review:
        """The results, or else `UserError` is raised."""
        if self._review is None:
            raise UserError("Start the studio with --results_dir for that.")
        return self._review

    def training(self) -> Progress:
        """Return how the latest run stands. Once it has finished, its model makes the drafts."""
        progress = self.dataset.trainer.progress()
        if progress.state == "finished" and progress.folder != self._drafting_run:
            self._drafting_run = progress.folder
            self._draft_with(lambda: find_model(progress.folder, None))
        return progress

    def close(self) -> None:
        """End the work in the background. A training goes on."""
        self.assistant.close()
        if self._review:
            self._review.close()

    def _open(
        self,
        options: DatasetOptions,
        trainer_for: Callable[[Path], Trainer],
        choose_model: Callable[[], FoundModel],
    ) -> None:
        try:
            archive = Archive(options)
            trainer = trainer_for(archive.root / archive.labels)
            latest = trainer.progress()
            self._dataset.set_result(Dataset(archive, Outlines(archive), Queue(archive), trainer))
        except Exception as error:
            self._dataset.set_exception(error)
            return
        finally:
            self.assistant.start()  # Only now, since its imports would slow the opening of a large folder.
        self._drafting_run = latest.folder if latest.state == "finished" else ""
        self._draft_with(choose_model)
        if self._drafting_run and not self.assistant.has_model:
            self._draft_with(lambda: find_model(latest.folder, None))
        self.assistant.learn_from(archive)

    def _draft_with(self, choose: Callable[[], FoundModel]) -> None:
        try:
            with suppress(NoModelError):
                self.assistant.draft_with(found := choose())
                self.model_note = f"Drafts by {found}."
        except UserError as error:
            self.model_note = f"There are no drafts. {error}"
