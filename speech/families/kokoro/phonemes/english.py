"""English words from misaki's dictionaries, on whose readings Kokoro was trained.

misaki chooses among a word's readings with spaCy's tagger, which is too heavy for a board. Here the
one nearest to espeak's wins, since espeak also goes by the words around it.
"""

import json
import re
import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from importlib.resources import files

from rapidfuzz.distance import Indel

from speechqueue.speech.families.kokoro.phonemes import espeak
from speechqueue.speech.families.kokoro.phonemes.symbols import VOWELS, from_ipa, from_misaki

Entry = str | Mapping[str, str | None]
"""One reading, or one for each part of speech. None means that the word is spelt out."""

_BEFORE_PAUSE = "None"
"""The key of the stressed reading that a small word has at the end of a clause."""
_WEAK_FORMS = {
    "a": ("ɐ", "ɐ"),
    "am": ("ɐm", "ɐm"),
    "an": ("ɐn", "ɐn"),
    "i": ("ˌI", "ˌI"),
    "in": ("ɪn", "ɪn"),
    "the": ("ðə", "ði"),
    "to": ("tə", "tʊ"),
}
"""Before a consonant, and before a vowel."""
_TO_BE = ("be", "been", "being", "is", "are", "was", "were")
_STARTS_WITH_VOWEL = re.compile(f"[ˈˌ]?[{VOWELS}]")
_FIRST_VOWEL = re.compile(f"(?=[{VOWELS}])")
_ENDING = re.compile(r"(?<=\w\w)(?:e?s|ed|ing|ly|n't|'d|'ll|'re|'ve)$")
_LETTERS = re.compile(r"[A-Z](?:-[A-Z])+")


def _read_dictionary(language: str) -> dict[str, Entry]:
    entries: dict[str, Entry] = {}
    for grade in ("silver", "gold"):
        name = f"{language[3:].lower()}_{grade}.json"
        entries |= json.loads(files("misaki.data").joinpath(name).read_bytes())
    return entries


def find_rare_words(words: Iterable[str]) -> set[str]:
    """Pick the words that neither dictionary has in lower case, with or without an ending."""
    common = {*_read_dictionary("en_US"), *_read_dictionary("en_GB")}

    def forms(word: str) -> set[str]:
        word = word.lower().replace("’", "'")
        stem = _ENDING.sub("", word)
        undoubled = stem[:-1] if stem[-2:-1] == stem[-1:] else stem
        return {word, stem, f"{stem}e", undoubled, re.sub("i$", "y", stem)}

    return {word for word in words if common.isdisjoint(forms(word))}


class English:
    def __init__(self, language: str) -> None:
        """Load the dictionaries of `en_US` or `en_GB`."""
        self._language = language
        self._entries = _read_dictionary(language)

    def read_clause(self, words: Sequence[str], ends_in_pause: bool) -> list[str]:
        """Read words that have no punctuation between them. Each keeps the space after it."""
        heard = espeak.read_clause(words, self._language)
        readings, padded = [""] * len(words), ["", *words, ""]
        following = None if ends_in_pause else ""
        for place in reversed(range(len(words))):
            before, word, next_word = padded[place : place + 3]
            if word == "A" and before and not next_word[:1].isupper():  # as in `plan A failed`
                reading = self._spell(word)
            elif (word.lower(), next_word) == ("used", "to") and before.lower() not in _TO_BE:
                reading = self._from_ipa("jˈuːst")
            else:
                reading = self._read(word, self._from_ipa(heard[place]), following)
            readings[place] = from_misaki(reading) + " " * bool(next_word)
            following = reading or following
        return readings

    def _read(self, word: str, heard: str, following: str | None) -> str:
        """Read a word, given espeak's reading and the sounds after it; None for a pause."""
        forms = _WEAK_FORMS.get(word.lower())
        if forms and following is not None and not word[1:].isupper():
            return forms[bool(_STARTS_WITH_VOWEL.match(following))]
        if word.lower() in ("a", "in"):
            return _stressed(self._look_up(word, heard, True) or heard, "ˈ")
        if _LETTERS.fullmatch(word):
            return self._spell(word)
        *parts, last = [word] if self._readings(word, False) else word.split("-")
        readings = [
            _WEAK_FORMS[part][0] if part in _WEAK_FORMS else self._look_up(part, heard, False)
            for part in parts
        ]
        readings.append(self._look_up(last, heard, following is None))
        if not all(readings):
            return self._from_ipa(espeak.read_alone(word, self._language))
        reading = "".join(filter(None, readings))
        return reading if word.islower() else _stressed(reading, "ˌ")

    def _look_up(self, word: str, heard: str, is_last: bool) -> str | None:
        readings = self._readings(word, is_last)
        if readings and word.isupper() and not isinstance(self._entries.get(word), str):
            readings.append(self._spell(word))

        def likeness(reading: str) -> float:
            return Indel.normalized_similarity(from_misaki(reading), heard)

        return max(readings, key=likeness, default=None)

    def _readings(self, word: str, is_last: bool) -> list[str]:
        """List a word's readings, the usual one first; or those of its stem, with an `s`."""
        word = unicodedata.normalize("NFKC", word)
        cases = (word, word.lower(), word.capitalize())
        entry = next((self._entries[case] for case in cases if case in self._entries), None)
        if isinstance(entry, str):
            return [entry]
        if entry:
            usual = ["DEFAULT", *(kind for kind in entry if kind != _BEFORE_PAUSE)]
            kinds = [_BEFORE_PAUSE] if is_last and _BEFORE_PAUSE in entry else usual
            return [reading for kind in kinds if (reading := entry[kind])]
        if len(word) > 2 and word.endswith("'s"):
            return [
                stem + s_after(stem, self._language) for stem in self._readings(word[:-2], False)
            ]
        return []

    def _spell(self, word: str) -> str:
        names = (self._entries.get(letter) for letter in word)
        return " ".join(name for name in names if isinstance(name, str))

    def _from_ipa(self, ipa: str) -> str:
        return " ".join(from_ipa(word, self._language) for word in ipa.split())


def s_after(sounds: str, language: str) -> str:
    """The sound of `'s` after these."""
    if sounds.endswith(tuple("szʃʒʧʤ")):
        return "ᵻz" if language == "en_US" else "ɪz"
    return "s" if sounds.endswith(tuple("fkptθ")) else "z"


def _stressed(reading: str, mark: str) -> str:
    """Stress the first vowel, unless some vowel is stressed."""
    return reading if re.search("[ˈˌ]", reading) else _FIRST_VOWEL.sub(mark, reading, count=1)
