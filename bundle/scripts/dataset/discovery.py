"""Sorting a folder's files into images, outlines and the rest. No pixel is decoded."""

import os
from pathlib import Path, PurePosixPath

from ..errors import UserError
from ..formats.kinds import IMAGE_KINDS, Kind, kind_of
from .folder import Folder
from .listed import apply_lists, apply_manifest
from .naming import Naming
from .pairing import Pairing
from .phantoms import Phantoms

_OUTLINE_KINDS = (Kind.SEGMENTATION, Kind.ANNOTATIONS)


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
    labels = None if labels_dir is None else _labels_name(root, labels_dir, "labels_dir")
    naming = Naming(mask_suffix=mask_suffix, labels_dir=labels)
    names = dict.fromkeys([*folder.walk(PurePosixPath()), *(folder.walk(labels) if labels else ())])
    outlines = _sort(folder, {name: kind_of(root / name) for name in names}, naming)
    if not may_be_empty:
        folder.require_images()
    pairing = Pairing(folder, naming, keep_empty=empty_frames == "background")
    for name, kind in outlines.items():
        pairing.add(name, kind)
    apply_manifest(folder, None if manifest is None else _locate(root, manifest, "manifest"), list(names))
    apply_lists(folder)
    return folder


def pair_predictions(folder: Folder, pred_dir: Path | str, mask_suffix: str) -> Folder:
    """Return a folder's images with the outlines in `pred_dir`, in place of their own."""
    place = _labels_name(folder.root, pred_dir, "pred_dir")
    paired = Folder(root=folder.root, images=dict.fromkeys(folder.images, ()))
    pairing = Pairing(paired, Naming(mask_suffix=mask_suffix, labels_dir=place), keep_empty=True)
    truths = {(folder.root / outline.file).resolve() for own in folder.images.values() for outline in own}
    for name in paired.walk(place):
        if (folder.root / name).resolve() in truths:
            raise UserError(
                f"{name} is in --pred_dir, but is also read as a true outline. Move that folder out."
            )
        if (kind := kind_of(folder.root / name)) in (Kind.PICTURE, Kind.VOLUME, *_OUTLINE_KINDS):
            pairing.add(name, kind)
    return paired


def _sort(folder: Folder, kinds: dict[PurePosixPath, Kind], naming: Naming) -> dict[PurePosixPath, Kind]:
    """Enter the images and the skipped files, and return what may be outlines."""
    outlines = {}
    for name, kind in kinds.items():
        if kind in _OUTLINE_KINDS or (kind in IMAGE_KINDS and naming.is_mask(name)):
            outlines[name] = kind
        elif kind not in IMAGE_KINDS:
            folder.skipped[str(name)] = kind.value
        elif naming.is_further_channel(name):
            folder.skipped[str(name)] = "a further nnU-Net channel; only _0000 is read"
        else:
            folder.images[str(name)] = ()
    return outlines


def _labels_name(root: Path, labels_dir: Path | str, option: str) -> PurePosixPath:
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
