"""A batch's own pronunciations: whole words or phrases, each with a respelling or phonemes."""

import re
import unicodedata
from collections.abc import Mapping

from speechqueue.domain.errors import InputError
from speechqueue.jobs.cleaning import clean
from speechqueue.jobs.text.characters import strip_unprintable
from speechqueue.jobs.text.language import UNSPACED, Language
from speechqueue.jobs.text.passages import Passage, Reading

MAX_WORD_CHARACTERS = 200

_LETTER = re.compile(rf"[^\W_{UNSPACED}]")
_TOKEN = re.compile(rf"{_LETTER.pattern}+|\S")
_CONTRACTION = re.compile(r"'(?:t|ll|re|ve|d|m)\b")
_POSSESSIVE = re.compile(r"'[sS]\b")
_PHONEMES = re.compile(r"\[\[[^\[\]]*[^\[\] ][^\[\]]*\]\]")


class Lexicon:
    """Maps words to respellings, or to IPA phonemes written as `/.../` or `[[...]]`.

    A word in lower case matches in any case. One with a capital matches only as it is written or
    all in capitals, so that `US` leaves `us` alone. The longest phrase wins.
    """

    def __init__(self, entries: Mapping[str, str]) -> None:
        checked = dict(checked_entry(word, spoken) for word, spoken in entries.items())
        in_capitals = {word.upper(): say for word, say in checked.items() if not word.islower()}
        self._spoken = in_capitals | checked
        lengths: dict[str, set[int]] = {}
        for word in self._spoken:
            lengths.setdefault(_TOKEN.findall(word)[0].lower(), set()).add(len(word))
        self._lengths = {token: sorted(found, reverse=True) for token, found in lengths.items()}

    def apply(self, sentence: Passage, language: Language) -> Passage:
        """Add a reading for each listed word that has none yet."""
        text = sentence.text.replace("’", "'")
        covered = sentence.covered()
        readings: list[Reading] = []
        for token in _TOKEN.finditer(text):
            if readings and token.start() < readings[-1].end:
                continue
            reading = self._longest(text, token)
            if reading and covered.find(1, reading.start, reading.end) < 0:
                readings.append(reading)
        if language.english:
            readings = [_with_possessive(reading, text, covered) for reading in readings]
        return sentence.with_readings(readings)

    def _longest(self, text: str, token: re.Match[str]) -> Reading | None:
        start = token.start()
        for length in self._lengths.get(token[0].lower(), ()):
            written = text[start : start + length]
            spoken = self._spoken.get(written) or self._spoken.get(written.lower())
            if spoken and _is_whole(text, start, start + len(written)):
                return Reading(start, start + len(written), spoken)
        return None


def checked_entry(word: str, spoken: str) -> tuple[str, str]:
    """Return an entry in the form that is matched and spoken, or raise an `InputError`."""
    word, spoken = (" ".join(strip_unprintable(clean(cell)).split()) for cell in (word, spoken))
    if not word:
        raise InputError(f"the lexicon gives {spoken!r:.60} for an empty word")
    if not spoken:
        raise InputError(f"the lexicon has no respelling or phonemes for {word!r:.60}")
    if max(len(word), len(spoken)) > MAX_WORD_CHARACTERS:
        raise InputError(
            f"the lexicon's entry for {word!r:.60} is past the limit of "
            f"{MAX_WORD_CHARACTERS} characters a side"
        )
    spoken = re.sub(r"^/([^/]+)/$", r"[[\1]]", spoken)
    if re.search(r"[\[\]]", _PHONEMES.sub("", spoken)):
        raise InputError(
            f"the lexicon's entry for {word!r:.60} has a stray bracket; "
            "write phonemes as /.../ or [[...]]"
        )
    return word.replace("’", "'"), spoken


def _is_whole(text: str, start: int, end: int) -> bool:
    return not (_in_word(text, start) or _in_word(text, end) or _CONTRACTION.match(text, end))


def _in_word(text: str, offset: int) -> bool:
    pair = text[offset - 1 : offset + 1] if offset else ""
    return len(pair) == 2 and all(
        _LETTER.match(character) or unicodedata.category(character).startswith("M")
        for character in pair
    )


def _with_possessive(reading: Reading, text: str, covered: bytearray) -> Reading:
    """Take `'s` into the phonemes before it. Left outside, it would be read as the letter."""
    start, end, words = reading
    if not words.endswith("]]") or not _POSSESSIVE.match(text, end) or any(covered[end : end + 2]):
        return reading
    phonemes = words.removesuffix("]]").rstrip()
    ending = "ɪz" if phonemes[-1] in "szʃʒ" else "s" if phonemes[-1] in "ptkfθ" else "z"
    return Reading(start, end + 2, f"{phonemes}{ending}]]")
