"""Written text with its readings laid over it.

Nothing rewrites the user's words. SSML, the lexicon and the rules each add readings, so a passage
can be split anywhere between them and still give both a subtitle and what to speak.
"""

import re
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from speechqueue.domain.segments import Mark
from speechqueue.jobs.text.language import UNSPACED

_SAYABLE = re.compile(r"[^\W_]|\[\[|[$%&+=@£¥€]")
_TWO_LETTERS = re.compile(rf"[^\W{UNSPACED}]{{2}}")
_DECORATIVE = re.compile("[ﬀ-ﬆ０-９Ａ-Ｚａ-ｚ\U0001d400-\U0001d7ff]+")
_NEEDLESS_COMMA = re.compile(
    r"(?:^|(?<=[,;:!?(“‘])|(?<=\.)(?= ))(?: ?,)+(?= |$)|,(?= ?[;:!?)]| ?\.(?!\w))"
)
_SPACE_BEFORE_STOP = re.compile(r" (?=[,.!?](?!\w))")


class Reading(NamedTuple):
    """What to say in place of `text[start:end]`."""

    start: int
    end: int
    words: str


class Passage(NamedTuple):
    text: str
    """The user's words, with single spaces."""
    readings: Sequence[Reading] = ()
    """In order, and never overlapping."""

    def spoken(self) -> str:
        """The text with each reading in its place."""
        spoken = _tidy(self._spliced()) if self.readings else self.text.strip()
        if spoken.isascii():
            return spoken
        return _DECORATIVE.sub(lambda letters: unicodedata.normalize("NFKC", letters[0]), spoken)

    def covered(self) -> bytearray:
        """Return a mask with a 1 for each character that has a reading, and a 0 for the others."""
        covered = bytearray(len(self.text))
        for start, end, _ in self.readings:
            covered[start:end] = b"\1" * (end - start)
        return covered

    def with_readings(self, readings: Sequence[Reading]) -> "Passage":
        return Passage(self.text, sorted([*self.readings, *readings])) if readings else self

    def split(self, offsets: Iterable[int]) -> Iterator["Passage"]:
        """Split the passage at rising `offsets`, passing over any that is inside a reading."""
        start = first = last = 0
        for end in (*offsets, len(self.text)):
            while last < len(self.readings) and self.readings[last].start < end:
                last += 1
            if end > start and (last == first or self.readings[last - 1].end <= end):
                own = self.readings[first:last]
                moved = [Reading(a - start, b - start, words) for a, b, words in own]
                yield Passage(self.text[start:end], moved)
                start, first = end, last

    def _spliced(self) -> str:
        parts: list[str] = []
        position, after_words = 0, False
        for start, end, words in (*self.readings, Reading(len(self.text), len(self.text), "")):
            for part, is_words in ((self.text[position:start], False), (words, True)):
                if part:
                    meeting = parts[-1][-1] + part[0] if parts else ""
                    if (is_words or after_words) and _TWO_LETTERS.match(meeting):
                        parts.append(" ")  # or `B12` would become `Btwelve`
                    parts.append(part)
                    after_words = is_words
            position = end
        return "".join(parts)


class Block(NamedTuple):
    """A paragraph, a list item or a stretch of SSML: no segment reaches beyond one."""

    passage: Passage
    pause_before_seconds: float
    speed: float
    is_heading: bool = False
    marks: Sequence[Mark] = ()


class ParsedText(NamedTuple):
    blocks: Iterable[Block]
    opening_pause_seconds: float = 0.0
    closing_pause_seconds: float = 0.0
    warnings: Sequence[str] = ()


def has_words(text: str) -> bool:
    """Whether a voice would make any sound of `text`."""
    return bool(_SAYABLE.search(text))


def sayable_offsets(text: str) -> list[int]:
    """List the offsets of the characters that a voice makes a sound of."""
    return [character.start() for character in _SAYABLE.finditer(text)]


def _tidy(spoken: str) -> str:
    """Close the gaps, and drop the commas, that readings leave next to other punctuation."""
    spoken = " ".join(spoken.split())
    if "," in spoken:
        spoken = _NEEDLESS_COMMA.sub("", spoken)
    return _SPACE_BEFORE_STOP.sub("", spoken).strip()
