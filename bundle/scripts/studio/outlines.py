"""Saving a frame's outline as the mask that training reads, and keeping the one that it replaces."""

import threading
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path, PurePosixPath

import numpy as np

from ..errors import FileError, StaleError, UserError
from ..files import atomic_write, digest, exists
from ..formats.masks import encode_outline, is_model_guided, is_unedited
from ..formats.outlines.region import UNKNOWN, OutlineRef
from ..prediction.recent import Recent
from .archive import Archive, Entry

_HISTORY, _KEPT_MASKS = ".history", 8
_TIME = "%Y-%m-%dT%H.%M.%S.%fZ"


@dataclass(frozen=True, kw_only=True)
class Outline:
    """What is saved for a frame.

    Attributes:
        mask: Its class numbers, if it is outlined. A normal frame's are all 0.
        file: The mask file that the studio writes for it.
        revision: Changes whenever that file does.
        is_guided: Whether it is a model's mask that a person has approved.
        locked: Why it cannot be changed here, if it cannot.
    """

    mask: np.ndarray | None
    file: OutlineRef
    revision: str
    is_guided: bool = False
    locked: str = ""


class Outlines:
    """The outline files of an archive. Several threads may use it at once."""

    def __init__(self, archive: Archive) -> None:
        self._archive, self._root, self._lock = archive, archive.root, threading.Lock()
        self._written: dict[str, tuple[str, str]] = {}
        self._masks = Recent[tuple[np.ndarray | None]](_KEPT_MASKS)

    def read(self, entry: Entry, frame: int) -> Outline:
        """Return a frame's outline as the files have it now. An unreadable scan raises `FileError`."""
        archive, count = self._archive, self._archive.open(entry).count
        known = [own for own in entry.outlines if own.frame in (None, frame)]
        pictures = [own for own in known if self._is_editable(own) and (own.frame is not None or count == 1)]
        file = pictures[0] if pictures else archive.new_outline(entry, frame)
        path, others = self._root / file.file, [own for own in known if own != file]
        revision, own = digest(path), [file] * (exists(path) and not is_unedited(path))
        try:
            is_shared = archive.read(entry, others, frame)
            if is_shared is None and own:  # Each click saves, and cannot wait for the file to be decoded.
                (mask,) = self._masks.get((file, revision), lambda: (archive.read(entry, own, frame),))
            else:
                mask = archive.read(entry, [*others, *own], frame)
        except FileError as error:
            return Outline(mask=None, file=file, revision=revision, locked=str(error))
        if is_shared is not None:
            locked = f"It is outlined in {others[0].file}. Change it there."
        elif mask is not None and (mask == UNKNOWN).any():
            locked = f"{file.file} has ignored pixels, which the studio would lose. Change it there."
        else:
            locked = "" if pictures else archive.why_unpaired(entry, file)
        return Outline(
            mask=None if mask is None else mask.clip(0).astype(np.uint8),
            file=file,
            revision=revision,
            is_guided=is_model_guided(path),
            locked=locked,
        )

    def save(
        self,
        entry: Entry,
        frame: int,
        mask: np.ndarray | None,
        *,
        seen: str,
        visit: str = "",
        is_guided: bool = False,
    ) -> Outline:
        """Replace a frame's outline or, without a mask, take it away.

        Args:
            entry: The scan.
            frame: From 0.
            mask: (H, W) uint8 class numbers.
            seen: The `revision` that the person was looking at.
            visit: Names one sitting at this frame. Of its many saves, only the last is kept to be restored.
            is_guided: Whether the mask is a model's, so that no score may rest on it.

        Raises:
            StaleError: The outline has changed since.
            UserError: It is locked.
        """
        content = None if mask is None else encode_outline(mask, is_guided=is_guided)
        # One key erases an outline or calls its frame normal, so that must never lose it.
        visit = visit if mask is not None and mask.any() else ""
        return self._replace(entry, frame, content, seen=seen, visit=visit, mask=mask)

    def versions(self, entry: Entry, frame: int) -> dict[str, datetime]:
        """Return when each earlier outline of a frame was saved, by its name, the newest first."""
        found = {}
        for path in sorted(self._history(entry, frame).glob("*.png"), reverse=True):
            with suppress(ValueError):
                found[path.stem] = datetime.strptime(path.stem, _TIME).replace(tzinfo=UTC)
        return found

    def restore(self, entry: Entry, frame: int, version: str, *, seen: str) -> Outline:
        """Bring back one of `versions`. The present outline joins them."""
        if version not in self.versions(entry, frame):
            raise UserError("There is no such earlier outline.")
        content = (self._history(entry, frame) / f"{version}.png").read_bytes()
        return self._replace(entry, frame, content, seen=seen)

    def _replace(
        self,
        entry: Entry,
        frame: int,
        content: bytes | None,
        *,
        seen: str,
        visit: str = "",
        mask: np.ndarray | None = None,
    ) -> Outline:
        with self._lock:
            before = self.read(entry, frame)
            if before.locked:
                raise UserError(before.locked)
            if before.revision != seen:
                raise StaleError("This outline was changed elsewhere, so yours was not saved.")
            self._archive.classes.declare()
            path = self._root / before.file.file
            if exists(path) and not (visit and self._written.get(str(path)) == (visit, seen)):
                saved = datetime.fromtimestamp(path.stat().st_mtime, UTC)
                _write(self._history(entry, frame) / f"{saved:{_TIME}}.png", path.read_bytes())
            if content is None:
                path.unlink(missing_ok=True)
            else:
                _write(path, content)
            if mask is not None:
                self._masks.get((before.file, digest(path)), lambda: (mask,))
            others = tuple(own for own in entry.outlines if own != before.file)
            entry.outlines = (*others, before.file) if content else others
            after = self.read(entry, frame)
            self._written[str(path)] = visit, after.revision
            marked = {} if after.mask is None else {frame: bool(after.mask.any())}
            entry.has_lesion = {n: own for n, own in entry.has_lesion.items() if n != frame} | marked
            return after

    def _is_editable(self, outline: OutlineRef) -> bool:
        """With `--labels_dir`, nothing outside it is written."""
        path = PurePosixPath(outline.file)
        may_write = self._archive.options.labels_dir is None or self._archive.labels in path.parents
        return may_write and path.suffix.lower() == ".png"

    def _history(self, entry: Entry, frame: int) -> Path:
        return self._root / self._archive.labels / _HISTORY / entry.name / str(frame)


def _write(path: Path, content: bytes) -> None:
    try:
        with atomic_write(path) as stream:
            stream.write(content)
    except OSError as error:
        remedy = "If the archive is read-only, start the studio with --labels_dir."
        raise UserError(f"The outline was not saved: {path}: {error.strerror}. {remedy}") from error
