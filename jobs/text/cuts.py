"""Fitting sentences to a voice's cap: cutting the long ones, and packing the short ones.

Both go first by written length, and only then by spoken length. A change to the lexicon therefore
moves no boundary outside the segment that holds the word.
"""

import re
import unicodedata
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

from speechqueue.domain.errors import InputError
from speechqueue.jobs.text.language import UNSPACED_CHARACTER
from speechqueue.jobs.text.passages import Passage

_CLAUSE_ENDS = (
    re.compile(r"""[;:.!?…]["'”’)]* |[；：]|(?<![‘“(])(?:—|--) ?| [-–] """),
    re.compile(r"""[,،)]["'”’]* |[，、]| (?=\()"""),
    re.compile(r" (?=(?:and|but|or|which|who|that|because|when|while|if) )"),
)
_WORD_END = re.compile(" ")


class Fragment(NamedTuple):
    """A piece of a block, in both its forms."""

    text: str
    """With any space that follows it, so that fragments join into the block's text."""
    spoken: str


def cut(sentence: Passage, cap: int) -> Iterator[Fragment]:
    """Cut at clauses, then at words, then anywhere, until no fragment speaks more than `cap`."""
    written_length = len(sentence.text.rstrip())
    limit = cap
    if written_length <= cap:
        spoken = sentence.spoken()
        if len(spoken) <= cap:
            yield Fragment(sentence.text, spoken)
            return
        limit = max(1, written_length * cap // len(spoken))
    parts = list(sentence.split(_offsets(sentence, limit)))
    if len(parts) == 1:
        yield from _cut_reading(sentence, cap)
    else:
        for part in parts:
            yield from cut(part, cap)


def pack(fragments: Iterable[Fragment], cap: int) -> Iterator[Fragment]:
    """Join neighbours for as long as they fit."""
    for written_run in _runs(fragments, cap, lambda fragment: len(fragment.text)):
        for run in _runs(written_run, cap + 1, lambda fragment: len(fragment.spoken) + 1):
            gaps = ("" if UNSPACED_CHARACTER.match(part.text[-1:]) else " " for part in run)
            spoken = "".join(part.spoken + gap for part, gap in zip(run, gaps, strict=True))
            yield Fragment("".join(part.text for part in run), spoken.rstrip())


def _runs(
    fragments: Iterable[Fragment], limit: int, measure: Callable[[Fragment], int]
) -> Iterator[list[Fragment]]:
    run: list[Fragment] = []
    length = 0
    for fragment in fragments:
        if run and length + measure(fragment) > limit:
            yield run
            run, length = [], 0
        run.append(fragment)
        length += measure(fragment)
    if run:
        yield run


def _offsets(sentence: Passage, limit: int) -> Iterator[int]:
    """Yield the offsets to cut at, about every `limit` characters and never inside a reading."""
    text = sentence.text.rstrip()
    inside = bytearray(len(sentence.text) + 1)
    for first, last, _ in sentence.readings:
        inside[first + 1 : last] = b"\1" * (last - first - 1)
    start = 0
    while len(text) - start > limit:
        start = _best_offset(text, inside, start, limit)
        if start < len(text):
            yield start


def _best_offset(text: str, inside: bytearray, start: int, limit: int) -> int:
    """Pick the strongest boundary in reach. Even the last two parts, as scraps sound clipped."""
    reach = start + limit
    aim = min(reach, (start + len(text)) // 2)
    scrap = limit // 5
    searches = [(ends, start + scrap, min(reach, len(text) - scrap)) for ends in _CLAUSE_ENDS]
    for ends, low, high in (*searches, (_WORD_END, start, reach + 1)):
        offsets = [end.end() for end in ends.finditer(text, low, high) if not inside[end.end()]]
        if offsets:
            return min(offsets, key=lambda offset: abs(offset - aim))
    for offset in range(aim, start, -1):
        if not inside[offset] and not unicodedata.category(text[offset]).startswith("M"):
            return offset
    return inside.index(0, max(aim, start + 1))


def _cut_reading(reading: Passage, cap: int) -> Iterator[Fragment]:
    """Cut the words of one long reading, such as a URL's, and share its text out among them."""
    text, spoken = reading.text, reading.spoken()
    if len(spoken) > cap and "[[" in spoken:
        raise InputError(f"the phonemes of {text.strip()!r:.60} pass the cap of {cap} characters")
    parts = list(cut(Passage(spoken), cap))
    for number, part in enumerate(parts):
        share = slice(len(text) * number // len(parts), len(text) * (number + 1) // len(parts))
        yield Fragment(text[share], part.spoken)
