"""Telling a mistyped label from a class of its own."""

import re
from collections.abc import Collection, Mapping
from difflib import SequenceMatcher

from ..formats.outlines.region import IGNORE
from .legend import BACKGROUND, class_of

_SHORTEST_WORD, _LIKENESS = 4, 0.75
_RARITY_FOR_TWO_SLIPS = 10


def likely_typos(counts: Mapping[str, int], known: Collection[str]) -> dict[str, str]:
    """Return the word that each likely typo stands for, given how many images use each plain label.

    A typo is nearly a label that is more common. Short words and numbers tell real classes apart, as in
    `LV` and `LA`, or `BI-RADS 3` and `BI-RADS 4`. What is `known` is never a typo.
    """
    names = {name: n for name, n in counts.items() if class_of(name, {}) is None and not name.startswith("#")}
    words = dict.fromkeys((BACKGROUND, IGNORE), sum(counts.values()) + 1) | names
    ranked = sorted(words, key=lambda word: (word not in known, -words[word], word))
    typos: dict[str, str] = {}
    for name in (name for name in names if name not in known):
        for word in ranked[: ranked.index(name)]:
            if _is_slip(name, word, 1 + (words[word] >= _RARITY_FOR_TWO_SLIPS * names[name])):
                typos.setdefault(name, word)
    return typos


def _is_slip(typed: str, meant: str, slips: int) -> bool:
    first, second = (re.findall(r"\d+|[^\W\d_]+", text) for text in (typed, meant))
    if "".join(first) == "".join(second) or (first[:-1] == second and typed[-1].isdecimal()):
        return bool(first)
    differing = [pair for pair in zip(first, second, strict=False) if pair[0] != pair[1]]
    if len(first) != len(second) or len(differing) != 1:
        return False
    (one, other), longest = differing[0], max(map(len, differing[0]))
    matcher = SequenceMatcher(None, one, other)
    shared = sum(block.size for block in matcher.get_matching_blocks())
    is_word = one.isalpha() and longest >= _SHORTEST_WORD
    return is_word and longest - shared <= slips and shared >= _LIKENESS * longest
