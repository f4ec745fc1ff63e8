"""Lining up the letters that a recogniser heard with those of the text."""

import unicodedata
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np
from rapidfuzz.distance import Levenshtein

from speechqueue.speech.decoding.steps import Array
from speechqueue.speech.families.words import is_punctuation

_WORD_BREAKS = "|", " "
_LEAD_FRAMES = 1
"""A recogniser marks a letter this long after its sound begins."""
_LAST_LETTER_FRAMES = 3


class Letter(NamedTuple):
    character: str
    token: int
    word: int
    """Which word it is in: of the text, or of what was heard."""
    frame: int = 0
    """Where it was heard."""


class Pair(NamedTuple):
    """A written letter and a heard one. One of them is None where the other has no partner."""

    written: Letter | None
    heard: Letter | None
    word: int
    """The text's word that answers for it."""
    frames: slice
    """From the heard letter to the next, or between the two that a missing one should have been."""


class Alphabet:
    """A recogniser's letters. Digits and signs are left out, as one stands for many sounds."""

    def __init__(self, vocabulary: Mapping[str, int]) -> None:
        letters = {t: id for t, id in vocabulary.items() if len(t) == 1 and _is_letter(t)}
        self._characters = {id: token.lower() for token, id in letters.items()}
        self._tokens = {character: id for id, character in self._characters.items()}
        self._breaks = {vocabulary[token] for token in _WORD_BREAKS if token in vocabulary}

    def spell(self, word: str, number: int) -> list[Letter] | None:
        """Return a word's letters, or None if the recogniser cannot write how it sounds."""
        if "[[" in word:
            return None
        letters = []
        for written in unicodedata.normalize("NFC", word).lower():
            plain = (
                c for c in unicodedata.normalize("NFKD", written) if not unicodedata.combining(c)
            )
            for character in written if written in self._tokens else plain:
                if character in self._tokens:
                    letters.append(Letter(character, self._tokens[character], number))
                elif not is_punctuation(character) or character in "%&@#/":
                    return None
        return letters

    def decode(self, logits: Array) -> list[Letter]:
        """Read the likeliest token of each frame, by CTC's rule that a run of one token is one."""
        best, letters, word = logits.argmax(axis=1), [], 0
        for frame in np.flatnonzero(np.diff(best, prepend=-1)).tolist():
            if (token := int(best[frame])) in self._characters:
                letters.append(Letter(self._characters[token], token, word, frame))
            word += token in self._breaks
        return letters


def _is_letter(character: str) -> bool:
    return unicodedata.category(character)[0] in "LM"


def align(words: Sequence[list[Letter] | None], heard: Sequence[Letter], frames: int) -> list[Pair]:
    """Pair the letters with the fewest edits. A word that has no spelling takes the spare ones."""
    written = [letter for word in words for letter in word or ()]
    unspelt = [number for number, word in enumerate(words) if word is None]
    edges = [0, *(letter.frame for letter in heard), frames]
    pairs = []
    tokens = ([letter.token for letter in letters] for letters in (written, heard))
    for kind, start, stop, heard_start, heard_stop in Levenshtein.opcodes(*tokens).as_list():
        for step in range(max(stop - start, heard_stop - heard_start)):
            ours, theirs = start + step, heard_start + step
            if kind == "delete":
                between = slice(edges[heard_start], edges[heard_start + 1] + 1)
                pairs.append(Pair(written[ours], None, written[ours].word, between))
                continue
            letter = None if kind == "insert" else written[ours]
            word = letter.word if letter else _owner(written, start, unspelt)
            pairs.append(Pair(letter, heard[theirs], word, slice(*edges[theirs + 1 : theirs + 3])))
    return pairs


def _owner(written: Sequence[Letter], place: int, unspelt: Sequence[int]) -> int:
    """Find the word that spare letters before `written[place]` belong to."""
    before = written[place - 1].word if place else -1
    after = written[place].word if place < len(written) else None
    # The alignment may have matched a few of an unspelt word's letters with its neighbours'.
    near = [n for n in unspelt if before - 1 <= n and (after is None or n <= after + 1)]
    return min(near, key=lambda n: abs(n - before - 1), default=before if place else after or 0)


def time_words(pairs: Sequence[Pair], words: Sequence[list[Letter] | None]) -> Iterator[list[int]]:
    """Yield each word's first and past-the-last frame. Unheard ones share their gap."""
    onsets, endings = dict[int, int](), dict[int, int]()
    for written, heard, word, _ in pairs:
        if heard and (written or words[word] is None):
            onsets.setdefault(word, heard.frame - _LEAD_FRAMES)
            endings[word] = heard.frame + _LAST_LETTER_FRAMES
    end = min(onsets.values(), default=0)
    for word, letters in enumerate(words):
        following = min((later for later in onsets if later > word), default=None)
        start = stop = max(end, onsets.get(word, end))
        if word in onsets:
            stop = endings[word] if following is None else min(endings[word], onsets[following])
        elif following is not None and letters != []:
            stop += (onsets[following] - end) // (following - word)
        end = max(start, stop)
        yield [start, end]
