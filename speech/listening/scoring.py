"""How far each word is from what was heard, by the worst short stretch that it has a part in.

A recogniser spells names and homophones in its own way, which changes a few letters among many that
match. A voice that goes wrong loses, adds or garbles several in a row. So each edit has a cost and
each match a credit, and the stretch with the highest sum decides. The costs are in missing
consonants, and were fitted to damaged clips of texts that benchmarks/listening.py leaves out.
"""

from collections import Counter
from collections.abc import Collection, Sequence
from itertools import accumulate

import numpy as np

from speechqueue.speech.decoding.steps import Array
from speechqueue.speech.listening.alignment import Letter, Pair

_MATCH = -0.55
_SIMILAR, _DIFFERENT = 0.1, 0.7
_MISSING_WEAK, _MISSING = 0.8, 1.0
_EXTRA_WEAK, _EXTRA = 0.2, 1.35
_WHOLE_WORD = 0.8
"""For a word that is mostly missing or extra, on top of its letters."""
_WORDLESS_FRAME = 0.25
"""For each loud frame with no new letter, after the `_LETTER_FRAMES` that one may last."""
_LETTER_FRAMES = 9
_UNSURE_FRAME = 0.15
_CUT_OFF = 2.0
"""For a clip that ends in the middle of a sound."""
_HALF_SCORE_COST = 2.45
_MOST_BLAME = 4
"""A word answers for a stretch only up to this many times its own part in it."""

_WEAK = "aeiouyh"
_ALIKE = ("aeiouyhw", "ckqgx", "szc", "td", "pb", "fvp", "mn", "jg")


def score_words(
    pairs: Sequence[Pair],
    words: Sequence[Sequence[Letter] | None],
    chances: Array,
    is_loud: Array,
    is_cut_off: bool,
) -> list[float]:
    """Score each word from 0 to 1. `chances` are those of each frame's tokens."""
    costs = np.array([_letter_cost(pairs, place, chances) for place in range(len(pairs))])
    doubts = 1 - chances.max(axis=1)
    for place, pair in enumerate(pairs):
        if pair.heard:
            wordless = max(0, int(is_loud[pair.frames].sum()) - _LETTER_FRAMES)
            costs[place] += _WORDLESS_FRAME * wordless + _UNSURE_FRAME * doubts[pair.frames].sum()
    costs[_middles_of_lone_words(pairs)] += _WHOLE_WORD
    owners = np.array([pair.word for pair in pairs], np.int64)
    costs[np.array([words[word] is None for word in owners], bool)] = 0
    costs[-1:] += _CUT_OFF * is_cut_off
    worst, own = np.zeros((2, len(words)))
    np.maximum.at(worst, owners, _worst_ending(costs) + _worst_ending(costs[::-1])[::-1] - costs)
    np.add.at(own, owners, np.maximum(costs, 0))
    scores: list[float] = (
        np.exp2(-np.minimum(worst, _MOST_BLAME * own) / _HALF_SCORE_COST).round(3).tolist()
    )
    return scores


def _letter_cost(pairs: Sequence[Pair], place: int, chances: Array) -> float:
    """An edit costs less the nearer the recogniser came to hearing what is written."""
    written, heard, _, frames = pairs[place]
    around = [*pairs[max(0, place - 1) : place], *pairs[place + 1 : place + 2]]
    if written and heard:
        if written.token == heard.token:
            return _MATCH
        alike = any(written.character in each and heard.character in each for each in _ALIKE)
        return (_SIMILAR if alike else _DIFFERENT) * float(1 - chances[frames, written.token].max())
    if written:
        cost = _MISSING_WEAK if _is_weak(written, [pair.written for pair in around]) else _MISSING
        if any(pair.heard and pair.heard.token == written.token for pair in around):
            return cost
        return cost * float(1 - chances[frames, written.token].max())
    assert heard
    cost = _EXTRA_WEAK if _is_weak(heard, [pair.heard for pair in around]) else _EXTRA
    return cost * float(chances[heard.frame, heard.token])


def _is_weak(letter: Letter, neighbours: Collection[Letter | None]) -> bool:
    """Whether it is one that spellings often differ by: a vowel, or half of a double letter."""
    return letter.character in _WEAK or any(n and n.token == letter.token for n in neighbours)


def _middles_of_lone_words(pairs: Sequence[Pair]) -> list[int]:
    """Find a place in each written or heard word most of whose letters have no partner."""
    middles = []
    for sides in ([pair[:2] for pair in pairs], [(pair.heard, pair.written) for pair in pairs]):
        places: dict[int, list[int]] = {}
        lone = Counter[int]()
        for place, (letter, partner) in enumerate(sides):
            if letter:
                places.setdefault(letter.word, []).append(place)
                lone[letter.word] += partner is None
        middles += [
            its[len(its) // 2] for w, its in places.items() if lone[w] >= max(2, 0.6 * len(its))
        ]
    return middles


def _worst_ending(costs: Array) -> Array:
    """For each place, the highest sum of a stretch that ends there."""
    return np.array(list(accumulate(costs, lambda total, cost: max(total, 0) + cost)))
