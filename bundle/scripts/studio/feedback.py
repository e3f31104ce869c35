"""Adding the results that a person has approved to the training folder."""

import shutil
from pathlib import Path, PurePosixPath

from ..dataset.naming import stem
from ..errors import FileError, UserError
from ..files import atomic_write, exists, parts_of
from ..formats.kinds import open_scan
from ..formats.scan import Scan
from ..results.records import ScanRecord
from .archive import Archive
from .assistant import are_same_classes
from .outlines import Outlines
from .review import Review, best_frame


def add_approved(review: Review, archive: Archive, outlines: Outlines) -> tuple[int, list[str]]:
    """Give the archive each approved scan, with its mask as an outline that no score will rest on.

    Of a cine, only the frames that a person corrected and the one that was shown first become outlines.
    No file is replaced. Return how many scans gained an outline, and why any could not.
    """
    added, failures = 0, []
    for record in (record for record in review.records() if record.signature):
        try:
            added += _add(record, review, archive, outlines)
        except (UserError, OSError) as error:
            failures.append(f"{record.input}: {getattr(error, 'cause', error)}")
    return added, failures


def _add(record: ScanRecord, review: Review, archive: Archive, outlines: Outlines) -> bool:
    if not are_same_classes(record.classes, archive.classes.names):
        raise UserError(f"its classes, {', '.join(record.classes[1:])}, are not the training folder's.")
    scan, is_new = review.open(record), False
    name = _name_in(archive, record, scan)
    if archive.folder.listed is not None and name not in archive.folder.listed:
        raise UserError("the training folder uses only the scans that its lists name. Add it to one.")
    if name not in archive.folder.images:
        _copy(scan.path, archive.root / name)
    entry = archive.add(name)
    for frame in {best_frame(record), *(own.frame for own in record.frames if own.is_corrected)}:
        if (outline := outlines.read(entry, frame)).mask is None:
            outlines.save(
                entry, frame, review.mask(record, scan, frame), seen=outline.revision, is_guided=True
            )
            is_new = True
    return is_new


def _name_in(archive: Archive, record: ScanRecord, scan: Scan) -> str:
    """A scan keeps its path as far as it can, since that may be what names its patient."""
    root, own = archive.root.resolve(), PurePosixPath(record.input)
    place = scan.path.parent.resolve() / scan.path.name
    if place.is_relative_to(root) and place.relative_to(root).as_posix() in archive.folder.images:
        return place.relative_to(root).as_posix()
    start = len(stem(own.name))
    for name in (own, own.with_name(f"{own.name[:start]}-{record.scan_id[:8]}{own.name[start:]}")):
        if str(name) in archive.folder.images and open_scan(root / name).id == record.scan_id:
            return str(name)
        # Beside `a.png`, an `a.jpg` would make `a_mask.png` fit both.
        if stem(name.name) not in (stem(path.name) for path in (root / name).parent.glob("*")):
            return str(name)
    raise FileError(record.input, "the training folder has other files of its name.")


def _copy(source: Path, target: Path) -> None:
    pairs = [(part, target.parent / part.relative_to(source.parent)) for part in parts_of(source)[1:]]
    if any(exists(copy) for _, copy in pairs):
        raise UserError("the training folder has another data file of its name.")
    for part, copy in (*pairs, (source, target)):
        with part.open("rb") as original, atomic_write(copy) as stream:
            shutil.copyfileobj(original, stream)
