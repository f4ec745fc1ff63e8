"""Gathers SSML's text, readings, pauses and marks into blocks."""

import re

from speechqueue.domain.errors import InputError
from speechqueue.domain.limits import MAX_PAUSE_SECONDS
from speechqueue.domain.segments import Mark
from speechqueue.jobs.text.passages import Block, ParsedText, Passage, Reading, has_words
from speechqueue.jobs.text.sentences import ends_with_stop

_CLOSING_PUNCTUATION = re.compile(r"[.,;:!?…)”’。，！？]+")


class BlockBuilder:
    """Builds blocks. One stays open until `end_block`, and past that while it has no words."""

    def __init__(self, sentence_pause_seconds: float) -> None:
        self._sentence_pause_seconds = sentence_pause_seconds
        self._blocks: list[Block] = []
        self._last_blocks_marks: list[Mark] = []
        self._takes_punctuation = False
        """Whether the last block ended with none, and only punctuation has come since."""
        self._opening_marks: list[Mark] = []
        """Those before a break that opens the text. Their seconds count from its start."""
        self._open_block()

    def _open_block(self) -> None:
        self._texts: list[str] = []
        self._length = 0
        self._has_words = False
        self._readings: list[Reading] = []
        self._marks: list[Mark] = []
        self._pause_seconds = 0.0
        self._break_seconds: float | None = None
        """The breaks since the last block. They replace the pause that would have been there."""

    @property
    def last_text(self) -> str:
        return self._texts[-1] if self._texts else ""

    def add_text(self, text: str) -> None:
        closing = _CLOSING_PUNCTUATION.match(text)
        if closing and self._takes_punctuation and not self._texts:
            # The stop of `<prosody>slowly</prosody>.` shapes the words before it.
            self.move_marks_to_pause()
            written, readings = self._blocks[-1].passage
            passage = Passage(written + closing[0], readings)
            self._blocks[-1] = self._blocks[-1]._replace(passage=passage)
            text = text[closing.end() :]
        self._takes_punctuation &= not text
        self._append(text)

    def add_reading(self, written: str, words: str) -> None:
        if written[:1].isspace():
            self._append(" ")
        start = self._length
        self._append(written.strip() or words.strip("[]"))
        if self._length > start:
            self._readings.append(Reading(start, self._length, words))
            self._has_words |= has_words(words)
        if written[-1:].isspace():
            self._append(" ")

    def add_mark(self, name: str) -> None:
        self._marks.append(Mark(name, self._length))

    def add_pause(self, seconds: float) -> None:
        """Pause at least this long before the open block, unless a break says how long."""
        self._pause_seconds = max(self._pause_seconds, seconds)

    def add_break(self, seconds: float) -> None:
        self.move_marks_to_pause()
        self._break_seconds = (self._break_seconds or 0.0) + seconds
        if self._break_seconds > MAX_PAUSE_SECONDS:
            raise InputError(
                f"a pause of {self._break_seconds:g} s is past the limit of {MAX_PAUSE_SECONDS} s"
            )

    def move_marks_to_pause(self) -> None:
        """Put the marks since the last block in the pause after it, and not at the next word."""
        offset = len(self._blocks[-1].passage.text) if self._blocks else 0
        settled = self._last_blocks_marks if self._blocks else self._opening_marks
        settled += [Mark(mark.name, offset, self._break_seconds or 0.0) for mark in self._marks]
        self._marks = []

    def end_block(self, speed: float) -> None:
        if self._has_words:
            self._close_block(speed)
        if self._blocks:
            last_character = self._blocks[-1].passage.text[-1]
            self._takes_punctuation = not _CLOSING_PUNCTUATION.match(last_character)

    def finish(self, speed: float, warnings: list[str]) -> ParsedText:
        if self._has_words or (self._texts and self._break_seconds is None):
            self._close_block(speed)
        self.move_marks_to_pause()
        opening_seconds = self._blocks[0].pause_before_seconds if self._blocks else 0.0
        return ParsedText(self._blocks, opening_seconds, self._break_seconds or 0.0, warnings)

    def _append(self, text: str) -> None:
        text = re.sub(r"\s+", " ", text)
        if not self._texts or self._texts[-1].endswith(" "):
            text = text.lstrip()
        if text:
            self._texts.append(text)
            self._length += len(text)
            self._has_words |= has_words(text)

    def _close_block(self, speed: float) -> None:
        text, pause_seconds = "".join(self._texts).rstrip(), self._pause_before_seconds()
        marks = [
            *(Mark(m.name, 0, m.pause_seconds - pause_seconds) for m in self._opening_marks),
            *(Mark(mark.name, min(mark.offset, len(text))) for mark in self._marks),
        ]
        self._blocks.append(Block(Passage(text, self._readings), pause_seconds, speed, marks=marks))
        self._last_blocks_marks, self._opening_marks = marks, []
        self._open_block()

    def _pause_before_seconds(self) -> float:
        if self._break_seconds is not None:
            return self._break_seconds
        if not self._blocks:
            return 0.0
        if not self._pause_seconds and ends_with_stop(self._blocks[-1].passage.text):
            return self._sentence_pause_seconds
        return self._pause_seconds
