"""Dividing the training patients for cross-validation."""

from dataclasses import replace

from .. import randomness
from ..errors import UserError
from .cases import Case, Split, scorable


def draw_folds(split: Split, count: int, seed: int) -> list[Split]:
    """Return `count` splits. Each outlined training group is the test of one, and trains the others.

    Validation cases stay as they are, and the split's own test cases are in none.
    """
    groups = sorted({case.group for case in split.with_role("train") if scorable(split.root, case.masks)})
    if len(groups) < count:
        raise UserError(
            f"--folds {count} needs as many outlined patients to train on, but there are {len(groups)}."
        )
    turns = dict(zip(groups, randomness.stream(seed, "folds").permutation(len(groups)) % count, strict=True))
    cases = [case for case in split.cases if case.split != "test"]
    split = replace(split, drawn=frozenset())

    def tested(case: Case) -> Case:
        return replace(case, split="test", masks=scorable(split.root, case.masks))

    return [
        replace(split, cases=tuple(tested(c) if turns.get(c.group) == fold else c for c in cases))
        for fold in range(count)
    ]
