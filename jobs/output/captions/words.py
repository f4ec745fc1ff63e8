"""A sentence as timed words, each with what it costs to end a line or a caption after it."""

import re
from collections.abc import Iterator, Sequence
from enum import IntEnum
from itertools import accumulate, pairwise
from typing import NamedTuple

from wcwidth import iter_graphemes, iter_line_breaks, width

from speechqueue.jobs.output.cues import Cue, spoken_length
from speechqueue.jobs.text.language import UNSPACED_CHARACTER, Language
from speechqueue.jobs.text.rules import word_set

LINE_COLUMNS = 42
"""A wide character, such as a Chinese one, takes two columns, and a combining mark none."""

_PAUSE_MS = 250
"""A silence this long between two words ends a clause, whatever the punctuation says."""
_DISTANCE_COST = 0.15  # A pause one second further from where it was expected must be this longer.

_CLOSERS = r"""["'”’»›)\]」』）】》]*"""
_CLAUSE_END = re.compile(rf"""(?:[;:!?…—–；：！？。؛؟।]|\.\.|--|^-|\.["'”’»)]){_CLOSERS}$""")
_COMMA = re.compile(rf"[,，、،)）]{_CLOSERS}$")
_DASH = re.compile(r"\w[,.!?”’]*(?:—|--)$")
_OPENING = re.compile(r"[(（“„«「¿¡]")
_LONE_OPENER = re.compile(r"[(\[“‘„«‹¿¡$£€#§]+")
_LONE_CLOSER = re.compile(r"[;:!?.,…%—–\-)\]”’»›]+")
_UNSPLITTABLE = re.compile("[เ-ไເ-ໄ].|.[ะาๅๆະາໆ]")  # Thai and Lao vowels, with their consonant.

_CONJUNCTIONS = word_set(
    "although and as because but if nor or since so than that though unless until when where "
    "whether which while who whom whose"
)
_PREPOSITIONS = word_set(
    "about after against among at before between by during for from in into of on over through "
    "to under upon with within without"
)
_DETERMINERS = word_set("a an every her his i its my no our the their very your")


class Break(IntEnum):
    """The kinds of place between two words, by how much a break there hinders reading."""

    SENTENCE = 0
    CLAUSE = 1
    COMMA = 2
    BEFORE_CONJUNCTION = 4
    BEFORE_PREPOSITION = 6
    SPACE = 9
    WITHIN_PHRASE = 15
    AFTER_HYPHEN = 18
    """Or after a slash, in a word that no line can hold."""
    WITHIN_WORD = 25


class Word(NamedTuple):
    """A word, or a part of one that is too wide for a line or whose script has no spaces."""

    text: str
    """With the space that follows it, if one does."""
    start_ms: int
    end_ms: int
    break_after: Break = Break.SENTENCE


def timed_words(sentence: Cue, language: Language) -> list[Word]:
    """Split a sentence wherever a line may end. Times that the voice did not give are estimated."""
    timed = sentence.words or [sentence]
    words = [word for each in timed for word in _time(each, sentence, language)]
    words[0] = words[0]._replace(start_ms=to_ms(sentence.start_seconds))
    last = words[-1]._replace(end_ms=to_ms(sentence.end_seconds))
    if UNSPACED_CHARACTER.match(last.text.rstrip("”’ ")[-1:]):
        last = last._replace(text=last.text.rstrip())
    for index, (word, following) in enumerate(pairwise(words)):
        kind = _classify(word.text, following.text, language)
        if following.start_ms - word.end_ms >= _PAUSE_MS and kind < Break.WITHIN_PHRASE:
            kind = min(kind, Break.COMMA)
        words[index] = word._replace(break_after=kind)
    return [*words[:-1], last]


def to_ms(seconds: float) -> int:
    return round(seconds * 1000)


def _split(word: str) -> Iterator[str]:
    """Split after a dash, in a script with no spaces, and wherever else a line would overflow."""
    if word.isascii() and len(word) <= LINE_COLUMNS and "--" not in word:
        yield word
        return
    is_too_wide = width(word) > LINE_COLUMNS
    start = 0
    for end in (place.index for place in iter_line_breaks(word)):
        part = word[start:end]
        is_unspaced = UNSPACED_CHARACTER.search(word, end - 1, end + 1)
        if is_too_wide or is_unspaced or end == len(word) or _DASH.search(part):
            yield from _letters(part) if width(part) > LINE_COLUMNS else [part]
            start = end


def _letters(text: str) -> list[str]:
    letters: list[str] = []
    for letter in iter_graphemes(text):
        is_bound = letters and _UNSPLITTABLE.fullmatch(letters[-1][-1] + letter[0])
        if is_bound and width(letters[-1] + letter) <= LINE_COLUMNS:
            letters[-1] += letter
        else:
            letters.append(letter)
    return letters


def _classify(text: str, following: str, language: Language) -> Break:
    word, after = text.rstrip(), following.rstrip()
    if _LONE_OPENER.fullmatch(word) or _LONE_CLOSER.fullmatch(after):
        return Break.WITHIN_WORD  # French sets its marks off with spaces.
    is_unspaced = UNSPACED_CHARACTER.search(word[-1] + after[0])
    if word == text and not (is_unspaced or _DASH.search(word)):
        return Break.AFTER_HYPHEN if re.search(r"\w[/-]$", word) else Break.WITHIN_WORD
    if _CLAUSE_END.search(word):
        return Break.CLAUSE
    if _COMMA.search(word) or _OPENING.match(after):
        return Break.COMMA
    if is_unspaced:
        return Break.SPACE if word == text else Break.BEFORE_CONJUNCTION
    if word[-1] == "." or word[-1].isdigit() or (word.istitle() and after.istitle()):
        return Break.WITHIN_PHRASE  # As in `Dr. Lee`, `5 km` and `New York`.
    return _classify_by_words(word.lower(), after.lower(), language)


def _classify_by_words(word: str, after: str, language: Language) -> Break:
    """Keep an article, preposition or conjunction with what it leads."""
    if language.code not in ("en", ""):  # In most languages those are the shortest words.
        if len(word) <= 3:
            return Break.WITHIN_PHRASE
        return Break.BEFORE_PREPOSITION if len(after) <= 3 else Break.SPACE
    if word in _DETERMINERS or word in _PREPOSITIONS or word in _CONJUNCTIONS:
        return Break.WITHIN_PHRASE
    if after in _CONJUNCTIONS:
        return Break.BEFORE_CONJUNCTION
    return Break.BEFORE_PREPOSITION if after in _PREPOSITIONS else Break.SPACE


def _time(timed: Cue, sentence: Cue, language: Language) -> Iterator[Word]:
    """Share a cue's time out among its parts: by its pauses for clauses, and then by length."""
    start, end = to_ms(timed.start_seconds), to_ms(timed.end_seconds)
    texts = [text for word in timed.text.split() for text in _with_space([*_split(word)])]
    if len(texts) == 1:
        yield Word(texts[0], start, end)
        return
    lengths = list(accumulate(map(spoken_length, texts), initial=0))
    kinds = (_classify(*pair, language) for pair in pairwise(texts))
    edges = [0, *(n for n, kind in enumerate(kinds, 1) if kind <= Break.COMMA), len(texts)]
    pauses = [(to_ms(first), to_ms(last)) for first, last in sentence.find_pauses()]
    spans = _clause_spans([lengths[edge] for edge in edges], start, end, pauses)
    for (first, stop), (start, end) in zip(pairwise(edges), spans, strict=True):
        own = [length - lengths[first] for length in lengths[first : stop + 1]]
        times = (start + (end - start) * length // own[-1] for length in own)
        for text, span in zip(texts[first:stop], pairwise(times), strict=True):
            yield Word(text, *span)


def _with_space(parts: list[str]) -> list[str]:
    return [*parts[:-1], f"{parts[-1]} "]


def _clause_spans(
    edges: Sequence[int], start: int, end: int, pauses: Sequence[tuple[int, int]]
) -> Iterator[tuple[int, int]]:
    """End each clause at the longest pause near where the lengths, summed in `edges`, put it.

    Not every comma has a pause, so one that lies nearer to another clause's end is left to that.
    """
    for before, edge, after in zip(edges, edges[1:], edges[2:], strict=False):
        pace = (end - start) / (edges[-1] - before)
        expected = start + round((edge - before) * pace)
        earliest, latest = (start + expected) / 2, expected + (after - edge) * pace / 2
        near = [p for p in pauses if earliest < p[0] < latest and p[1] < end]
        clause_end, next_start = max(
            [(expected, expected), *near],
            key=lambda p: p[1] - p[0] - _DISTANCE_COST * abs((p[0] + p[1]) / 2 - expected),
        )
        yield start, clause_end
        start = next_start
    yield start, end
