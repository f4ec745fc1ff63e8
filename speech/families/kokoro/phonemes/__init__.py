"""Text to Kokoro's symbols. Punctuation is kept, since the model pauses and intones by it."""

import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import groupby
from typing import Literal, NamedTuple

from speechqueue.speech.errors import SegmentError
from speechqueue.speech.families.kokoro.phonemes import espeak
from speechqueue.speech.families.kokoro.phonemes.english import English, s_after
from speechqueue.speech.families.kokoro.phonemes.symbols import from_ipa
from speechqueue.speech.families.words import (
    PHONEME_BLOCK,
    is_unreadable,
    split_words,
    warn_of_unsaid,
)

PAUSES = ";:,.!?—…"

_OTHER_MARKS = "«»„–―।॥[]"
_AS_KNOWN_MARKS = str.maketrans(f"{_OTHER_MARKS}’‘", "“”“——..()''", "¡¿")
_PART = re.compile(
    r"""(?:[^;:,.!?—…"“”()] | (?<=\w)\.(?=\w) | (?<=\d)[:,](?=\d))+ | (?P<mark>.)""", re.VERBOSE
)


class Phonemes(NamedTuple):
    symbols: str
    word_spans: list[tuple[int, int]]
    """The first and past-the-last symbol of each word, without its punctuation."""
    warnings: tuple[str, ...]


@dataclass
class _Part:
    """A word, or as much of one as is read in one way."""

    word: int
    kind: Literal["text", "phonemes", "mark", "possessive"]
    """The last is an `'s` after phonemes."""
    written: str
    sounds: str = ""


class Phonemiser:
    def __init__(self, symbols: Collection[str]) -> None:
        self._known = symbols
        self._english = cache(English)

    def read(self, text: str, language: str) -> Phonemes:
        words = split_words(text)
        parts = [part for number, word in enumerate(words) for part in _split(number, word)]
        self._sound(parts, language)
        symbols, spans, unsaid = "", dict[int, tuple[int, int]](), []
        for part in parts:
            sounds = "".join(symbol for symbol in part.sounds if symbol in self._known)
            if sounds != part.sounds or _is_unreadable(part, language):
                unsaid.append(words[part.word])
            sounds = sounds.lstrip() if symbols[-1:] in ("", " ") else sounds
            if part.kind != "mark" and sounds.strip():
                first, _ = spans.get(part.word, (len(symbols), 0))
                spans[part.word] = first, len(symbols) + len(sounds.rstrip())
            symbols += sounds
        if not spans:
            raise SegmentError(f"the voice can say nothing of {text!r:.80}")
        word_spans, symbols = _all_spans(spans, len(words)), symbols.rstrip()
        # The model learnt from sentences, and slurs the end of a bare word or heading.
        stop = "." if word_spans[-1][1] == len(symbols) else ""
        return Phonemes(symbols + stop, word_spans, warn_of_unsaid(unsaid))

    def read_word(self, word: str, language: str) -> str:
        return self._read_clause([word.translate(_AS_KNOWN_MARKS)], language, None)[0].strip()

    def _sound(self, parts: Sequence[_Part], language: str) -> None:
        """Give each part its sounds, and the space that follows them."""
        done = 0
        for kind, group in groupby(parts, lambda part: part.kind):
            run = list(group)
            done += len(run)
            after = parts[done] if done < len(parts) else None
            written = [part.written for part in run]
            if kind == "text":
                sounds = self._read_clause(written, language, after)
            elif kind == "possessive":
                sounds = [s_after(parts[done - 2].sounds, language)]
            else:
                sounds = written if kind == "mark" else [from_ipa(x, language) for x in written]
            for part, next_part, its_sounds in zip(run, [*run[1:], after], sounds, strict=True):
                ends_word = next_part is not None and next_part.word != part.word
                has_space = kind == "text" and next_part is not after
                part.sounds = its_sounds + " " * (ends_word and not has_space)

    def _read_clause(self, words: Sequence[str], language: str, after: _Part | None) -> list[str]:
        if language.startswith("en"):
            pauses = after is None or (after.kind == "mark" and after.written in f"{PAUSES}”)")
            return self._english(language).read_clause(words, pauses)
        return [from_ipa(ipa, language) for ipa in espeak.read_clause(words, language)]


def _split(number: int, word: str) -> Iterator[_Part]:
    for index, piece in enumerate(PHONEME_BLOCK.split(word)):
        if index % 2:
            yield _Part(number, "phonemes", piece[2:-2])
            continue
        for found in _PART.finditer(piece.translate(_AS_KNOWN_MARKS).replace("...", "…")):
            if found["mark"]:
                yield _Part(number, "mark", found[0])
            elif index and found.span() == (0, 2) and found[0] == "'s":
                yield _Part(number, "possessive", found[0])
            elif text := found[0].strip("'"):
                yield _Part(number, "text", text)


def _is_unreadable(part: _Part, language: str) -> bool:
    if part.kind != "text" or part.written.isascii():
        return False
    reading = espeak.read_alone(part.written, language).replace(espeak.TIE, "")
    return is_unreadable(part.written, reading, language)


def _all_spans(spans: dict[int, tuple[int, int]], count: int) -> list[tuple[int, int]]:
    """List every word's span. A silent one is put where the word before it ends."""
    listed, end = [], min(spans.values())[0]
    for word in range(count):
        listed.append(spans.get(word, (end, end)))
        end = listed[-1][1]
    return listed
