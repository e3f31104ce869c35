"""Saying which option would pair the masks that were found without an image."""

from bisect import bisect_right
from collections import Counter
from collections.abc import Collection, Sequence
from itertools import takewhile
from pathlib import PurePosixPath

from .naming import stem

_USUAL = "Put the mask of a.png beside it as a_mask.png, or in labels/a.png, or pair them in a manifest."


def advise_on_pairing(images: Collection[str], masks: Sequence[str]) -> str:
    """Show an image and a mask that were found, and the option under which most such masks pair."""
    if not images or not masks:
        return _USUAL
    by_stem = {stem(PurePosixPath(image).name): image for image in images}
    stems, options, examples = sorted(by_stem), Counter[str](), {}
    for mask in map(PurePosixPath, masks):
        own = stem(mask.name)
        nearest = stems[bisect_right(stems, own) - 1]
        if own.startswith(nearest):
            image = PurePosixPath(by_stem[nearest])
            inner = zip(mask.parent.parts[::-1], image.parent.parts[::-1], strict=False)
            shared = len(list(takewhile(lambda pair: pair[0] == pair[1], inner)))
            folder = PurePosixPath(*mask.parent.parts[: len(mask.parent.parts) - shared])
            words = [f"--labels_dir '{folder}'"] * bool(folder.parts)
            words += [f"--mask_suffix='{own.removeprefix(nearest)}'"] * (own != nearest)
            options[option := " ".join(words)] += bool(words)
            examples[option] = image, mask
    if not options.total():
        return f"There are images like {next(iter(images))} and masks like {masks[0]}. {_USUAL}"
    option = options.most_common(1)[0][0]
    return "There are images like {} and masks like {}. To pair them, give {}.".format(
        *examples[option], option
    )
