"""Sorting a folder's files into images, outlines and the rest. No pixel is decoded."""

import os
from collections import defaultdict
from pathlib import Path, PurePosixPath

from ..errors import FileError, UserError
from ..formats.kinds import IMAGE_KINDS, Kind, kind_of
from ..formats.masks import is_unedited
from ..formats.outlines.drafts import is_draft_picture, picture_of
from .folder import Folder
from .image_index import ImageIndex
from .listed import apply_lists, apply_manifest, refuse_unread_splits
from .named_splits import apply_named_splits
from .naming import Naming, count_mask_words, is_further_channel
from .pairing import Pairing
from .phantoms import Phantoms
from .sidecars import add_mask_names, add_yolo_labels

_OUTLINE_KINDS = (Kind.SEGMENTATION, Kind.ANNOTATIONS)
_UNEDITED = "a model's mask that nobody has changed, and so not an outline"


def open_folder(
    dataset_dir: Path | str | None,
    *,
    phantoms: Phantoms | None = None,
    labels_dir: Path | str | None = None,
    mask_suffix: str = "_mask",
    manifest: Path | str | None = None,
    empty_frames: str = "unlabeled",
    may_be_empty: bool = False,
) -> Folder:
    """Search `dataset_dir` and its subfolders or, without one, a folder of phantoms.

    Unless it `may_be_empty`, it must hold an image. The other arguments are the options of the same names.
    """
    root = phantoms.write() if phantoms and dataset_dir is None else Path(dataset_dir or "")
    if not root.is_dir():
        raise UserError(f"--dataset_dir {root} is not a folder.")
    folder = Folder(root=root, synthetic=dataset_dir is None)
    labels = None if labels_dir is None else labels_name(root, labels_dir, "labels_dir")
    naming = Naming(mask_suffix=mask_suffix, labels_dir=labels)
    names = dict.fromkeys([*folder.walk(PurePosixPath()), *(folder.walk(labels) if labels else ())])
    outlines = _sort(folder, {name: kind_of(root / name) for name in names}, naming)
    if not may_be_empty:
        folder.require_images()
    pairing = Pairing(folder, naming, keep_empty=empty_frames == "background")
    for name, kind in outlines.items():
        pairing.add(name, kind)
    add_yolo_labels(folder, pairing, list(names))
    add_mask_names(folder)
    table = None if manifest is None else _locate(root, manifest, "manifest")
    apply_manifest(folder, table, list(names), pairing.index)
    apply_lists(folder, pairing.index)
    apply_named_splits(folder, pairing.subsets)
    refuse_unread_splits(folder, pairing.index)
    return folder


def drop_model_masks(folder: Folder, *, empty_frames: str) -> None:
    """Take the masks that a model wrote, and that nobody has changed, from a folder's outlines."""
    for image in folder.images if folder.listed is None else folder.listed:
        outlines = [own for own in folder.images[image] if not is_draft_picture(folder.root / own.file)]
        unedited = [own for own in outlines if is_unedited(folder.root / own.file)]
        folder.images[image] = tuple(own for own in outlines if own not in unedited)
        folder.skipped |= {own.file: _UNEDITED for own in unedited}
        unseen = {own.frame for own in unedited} - {own.frame for own in folder.images[image]} - {None}
        if unseen and empty_frames == "background" and {own.frame for own in folder.images[image]} - {None}:
            cause = "some of its frames have only a model's mask, which --empty_frames would make normal. "
            folder.problems.append(FileError(image, cause + "Correct or delete those masks."))


def pair_predictions(folder: Folder, pred_dir: Path | str, mask_suffix: str) -> Folder:
    """Return a folder's images with the outlines in `pred_dir`, in place of their own."""
    place = labels_name(folder.root, pred_dir, "pred_dir")
    paired = Folder(root=folder.root, images=dict.fromkeys(folder.images, ()))
    pairing = Pairing(paired, Naming(mask_suffix=mask_suffix, labels_dir=place), keep_empty=True)
    truths = {(folder.root / outline.file).resolve() for own in folder.images.values() for outline in own}
    names = list(paired.walk(place))
    for name in names:
        if (folder.root / name).resolve() in truths:
            raise UserError(
                f"{name} is in --pred_dir, but is also read as a true outline. Move that folder out."
            )
        if (kind := kind_of(folder.root / name)) in (Kind.PICTURE, Kind.VOLUME, *_OUTLINE_KINDS):
            pairing.add(name, kind)
    add_yolo_labels(paired, pairing, names)
    return paired


def _sort(folder: Folder, kinds: dict[PurePosixPath, Kind], naming: Naming) -> dict[PurePosixPath, Kind]:
    """Enter the images and the skipped files, and return what may be outlines."""
    outlines, images = set(), []
    beside = {picture_of(Path(name)).as_posix() for name, kind in kinds.items() if kind is Kind.ANNOTATIONS}
    for name, kind in kinds.items():
        if str(name) in beside and is_draft_picture(folder.root / name):
            continue
        if kind in _OUTLINE_KINDS or (kind in IMAGE_KINDS and naming.is_mask(name)):
            outlines.add(name)
        elif kind not in IMAGE_KINDS:
            folder.skipped[str(name)] = kind.value
        elif is_further_channel(name):
            folder.skipped[str(name)] = "a further nnU-Net channel; only _0000 is read"
        else:
            images.append(name)
    outlines |= _masks_among({name: kinds[name] for name in images}, naming)
    folder.images |= {str(name): () for name in images if name not in outlines}
    return {name: kind for name, kind in kinds.items() if name in outlines}


def _masks_among(files: dict[PurePosixPath, Kind], naming: Naming) -> set[PurePosixPath]:
    """A word like `gt` or `seg` makes a mask only of a file that fits an image with fewer such words.

    Where that holds for most of a folder's files, the others are masks that lack their image.
    """
    ranks = {name: count_mask_words(name) for name in files}
    masks: set[PurePosixPath] = set()
    for rank in sorted(set(ranks.values()))[1:]:
        index = ImageIndex(str(name) for name in files if ranks[name] < rank and name not in masks)
        by_folder = defaultdict(list)
        for name in (name for name, kind in files.items() if ranks[name] == rank and kind is not Kind.DICOM):
            by_folder[name.parent].append(name)
        for names in by_folder.values():
            fitting = [name for name in names if index.of_mask(name, naming)[0]]
            masks.update(names if 2 * len(fitting) > len(names) else fitting)
    return masks


def labels_name(root: Path, labels_dir: Path | str, option: str) -> PurePosixPath:
    """Return the path from the dataset folder to the one that an option names, or raise `UserError`."""
    labels = _locate(root, labels_dir, option)
    if not labels.is_dir() or root.resolve().is_relative_to(labels.resolve()):
        raise UserError(
            f"--{option} {labels_dir} must be a folder of outlines that does not hold the images."
        )
    inside = labels.is_relative_to(root) and ".." not in labels.relative_to(root).parts
    name = labels.relative_to(root) if inside else os.path.relpath(labels.resolve(), root.resolve())
    return PurePosixPath(Path(name).as_posix())


def _locate(root: Path, given: Path | str, option: str) -> Path:
    """Find a path as typed or, failing that, inside the dataset folder."""
    for path in (Path(given), root / given):
        if path.exists():
            return path
    raise UserError(f"--{option} {given} does not exist, here or in {root}.")
