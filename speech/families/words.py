"""Which phonemes belong to which word, and which words are in a script that a voice cannot read."""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from itertools import accumulate, groupby, pairwise

from rapidfuzz.distance import Levenshtein

_STRESS = frozenset("ˈˌ")
PHONEME_BLOCK = re.compile(r"(\[\[.*?\]\])")
_CODE_POINT_READINGS = re.compile("^(?:sɪmbəl|lˌɛtə|lˌɛɾɚ).{12}")
"""How espeak begins when it reads out the number of a character that it does not know."""

_LANGUAGES_BY_SCRIPT = {
    "ARABIC": "ar fa ku ps sd ug ur",
    "ARMENIAN": "hy",
    "BENGALI": "as bn",
    "CJK": "cmn ja ko yue zh",
    "CYRILLIC": "ba be bg kk ky mk ru sr tt uk",
    "DEVANAGARI": "hi mr ne",
    "GEORGIAN": "ka",
    "GREEK": "el grc",
    "HANGUL": "ko",
    "HEBREW": "he",
    "HIRAGANA": "ja",
    "KATAKANA": "ja",
    "MALAYALAM": "ml",
    "TAMIL": "ta",
    "TELUGU": "te",
    "THAI": "th",
}


def split_words(text: str) -> list[str]:
    """Split a text at its spaces. Each word of a [[phoneme block]] gets brackets of its own."""
    return PHONEME_BLOCK.sub(lambda block: "]] [[".join(block[0].split()), text).split()


def warn_of_unsaid(words: Iterable[str]) -> tuple[str, ...]:
    quoted = ", ".join(map(repr, dict.fromkeys(words)))
    return (f"the voice cannot say {quoted}",) if quoted else ()


def is_unreadable(word: str, reading: str, language: str | None) -> bool:
    """Whether espeak's reading of a word outside ASCII is no way to say it."""
    if not reading:
        return not is_punctuation(word)
    return is_foreign(word, language) or bool(_CODE_POINT_READINGS.match(reading))


def is_sound(phoneme: str) -> bool:
    return phoneme[0].isalnum() and phoneme not in _STRESS


def is_punctuation(text: str) -> bool:
    return all(unicodedata.category(character).startswith("P") for character in text)


def is_foreign(word: str, language: str | None) -> bool:
    """Whether espeak would only name the word's letters. A lone letter, like π, is its name."""
    letters = [character for character in word if character.isalpha()]
    if language is None or (len(letters) == 1 and unicodedata.category(letters[0]) != "Lo"):
        return False
    code = language.partition("_")[0]
    scripts = {unicodedata.name(letter, "").partition(" ")[0] for letter in letters}
    return any(code not in _LANGUAGES_BY_SCRIPT.get(script, code).split() for script in scripts)


def align_words(
    readings: Sequence[Sequence[str]], phonemes: Sequence[str]
) -> list[tuple[int, int]]:
    """Each word's first and past-the-last place in `phonemes`, given how it is read alone.

    Counting spaces will not do: espeak joins "on the" and makes several words of "1984".
    `phonemes` ends with a space, where a silent last word is put.
    """
    tokens = [_tokens(reading) for reading in readings]
    alone = [
        _spell(reading, token)
        for reading, word in zip(readings, tokens, strict=True)
        for token in word
    ]
    heard = _tokens(phonemes)
    # The fewest edits, since the longest match would pair a word with its twin further on.
    edits = Levenshtein.opcodes(alone, [_spell(phonemes, token) for token in heard])
    places: list[list[int]] = []
    for _, group in groupby(edits, lambda edit: edit.tag == "equal"):
        run = list(group)
        places += _distribute(
            alone[run[0].src_start : run[-1].src_end], heard[run[0].dest_start : run[-1].dest_end]
        )
    spans, end = [], 0
    for start, stop in pairwise(accumulate(map(len, tokens), initial=0)):
        own = [place for token in places[start:stop] for place in token]
        first, end = (own[0], own[-1] + 1) if own else (end, end)
        spans.append((first, end))
    return spans


def _tokens(phonemes: Sequence[str]) -> list[list[int]]:
    """The places of the sounds between each two spaces. Punctuation is a pause, and no word's."""
    runs = groupby(range(len(phonemes)), lambda place: phonemes[place] == " ")
    sounds = (
        [place for place in run if unicodedata.category(phonemes[place][0])[0] not in "PZ"]
        for _, run in runs
    )
    return [token for token in sounds if token]


def _spell(phonemes: Sequence[str], token: Sequence[int]) -> str:
    return "".join(phonemes[place] for place in token if phonemes[place] not in _STRESS)


def _distribute(alone: Sequence[str], heard: list[list[int]]) -> list[list[int]]:
    """Give heard tokens to those read alone: one each, or else by length."""
    if len(alone) == len(heard):
        return heard
    places = [place for token in heard for place in token]
    ends = list(accumulate(map(len, alone), initial=0))
    edges = [round(end * len(places) / max(1, ends[-1])) for end in ends]
    return [places[start:stop] for start, stop in pairwise(edges)]
