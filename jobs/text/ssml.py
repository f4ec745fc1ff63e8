"""SSML as blocks. It is read as a stream, with no entities and to a limited depth."""

import re
from dataclasses import dataclass, field
from xml.parsers import expat

from speechqueue.jobs.limits import MAX_PAUSE_SECONDS
from speechqueue.jobs.request import Options
from speechqueue.jobs.text import say_as
from speechqueue.jobs.text.language import Language, parse_language
from speechqueue.jobs.text.marks import without_brackets
from speechqueue.jobs.text.passages import Block, Document, Passage, Reading, has_words
from speechqueue.jobs.text.sentences import ends_with_stop
from speechqueue.storage.errors import InputError

MAX_DEPTH = 32

_START = re.compile(r"(?s)\s*+(?>(?:<\?xml[^>]*>|<!--.*?-->)\s*)*+<(?:!DOCTYPE )?speak[\s>/\[]")
_ATTRIBUTES = {
    "speak": ("version", "xmlns", "xmlns:xsi", "xsi:schemaLocation", "xml:lang"),
    "p": ("xml:lang",),
    "s": ("xml:lang",),
    "break": ("time", "strength"),
    "sub": ("alias",),
    "say-as": ("interpret-as", "format", "detail"),
    "phoneme": ("ph", "alphabet"),
    "prosody": ("rate",),
}
_HOLDS_ONLY_TEXT = ("sub", "say-as", "phoneme", "break")
_STRENGTH_SECONDS = {
    "none": 0,
    "x-weak": 0.1,
    "weak": 0.2,
    "medium": 0.4,
    "strong": 0.7,
    "x-strong": 1.2,
}
_RATES = {"x-slow": 0.5, "slow": 0.75, "medium": 1, "default": 1, "fast": 1.25, "x-fast": 1.75}
_DECIMAL = r"(\d{1,9}(?:\.\d{0,9})?|\.\d{1,9})"
_CLOSING_MARKS = re.compile(r"[.,;:!?…)”’。，！？]+")


def is_ssml(text: str) -> bool:
    return bool(_START.match(text))


def read_ssml(text: str, options: Options, language: Language) -> Document:
    """Raises an `InputError` that gives the line and column of the first fault."""
    reader = _Reader(options, language)
    parser = expat.ParserCreate()
    parser.buffer_text = True
    parser.StartElementHandler = reader.open
    parser.EndElementHandler = reader.close
    parser.CharacterDataHandler = reader.add_text
    parser.StartDoctypeDeclHandler = _refuse_doctype
    try:
        parser.Parse(re.sub(r"^\s+(?=<\?xml)", "", text), True)
    except expat.ExpatError as error:
        hint = "close every tag, and write & as &amp; and < as &lt;"
        problem = f"{expat.ErrorString(error.code)}; {hint}"
        raise InputError(
            f"SSML line {error.lineno}, column {error.offset + 1}: {problem}"
        ) from None
    except InputError as error:
        raise InputError(f"SSML line {parser.CurrentLineNumber}: {error}") from None
    opening_seconds = reader.blocks[0].pause_before_seconds if reader.blocks else 0.0
    return Document(reader.blocks, opening_seconds, reader.break_seconds or 0.0, [*reader.warnings])


def _refuse_doctype(*_: object) -> None:
    raise InputError("a DOCTYPE could declare entities, which are not supported; remove it")


@dataclass
class _Element:
    tag: str
    attributes: dict[str, str]
    speed: float
    texts: list[str] = field(default_factory=list)


class _Reader:
    """Gathers text into a block until a tag calls for a pause or another speed."""

    def __init__(self, options: Options, language: Language) -> None:
        self.blocks: list[Block] = []
        self.warnings: dict[str, None] = {}
        self.break_seconds: float | None = None
        """The breaks since the last block. They replace the pause that would have been there."""
        self._options = options
        self._language = language
        self._open = [_Element("", {}, options.speed)]
        self._pause_seconds = 0.0
        self._texts: list[str] = []
        self._length = 0
        self._has_words = False
        self._readings: list[Reading] = []

    def open(self, tag: str, attributes: dict[str, str]) -> None:
        self._check(tag, attributes)
        speed = self._open[-1].speed
        if tag == "prosody":
            speed = _speed(speed, _required(tag, attributes, "rate").lower())
        self._at_edge(tag)
        if tag == "break":
            self._add_break(_break_seconds(attributes))
        self._open.append(_Element(tag, attributes, speed))

    def close(self, tag: str) -> None:
        self._at_edge(tag)
        element = self._open.pop()
        written = "".join(element.texts)
        if tag == "break" and written.strip():
            raise InputError('<break> holds no text; write it as <break time="1s"/>')
        if tag in _HOLDS_ONLY_TEXT and tag != "break":
            self._add_reading(written, self._words(element, " ".join(written.split())))

    def add_text(self, text: str) -> None:
        if self._open[-1].tag in _HOLDS_ONLY_TEXT:
            self._open[-1].texts.append(text)
            return
        if not self._texts and self.blocks and (marks := _CLOSING_MARKS.match(text)):
            # The stop of `<prosody>slowly</prosody>.` shapes the words before it.
            written, readings = self.blocks[-1].passage
            if not _CLOSING_MARKS.match(written[-1]):
                passage = Passage(written + marks[0], readings)
                self.blocks[-1] = self.blocks[-1]._replace(passage=passage)
                text = text[marks.end() :]
        self._append(text)

    def _check(self, tag: str, attributes: dict[str, str]) -> None:
        if tag not in _ATTRIBUTES:
            raise InputError(f"<{tag:.40}> is not supported; the tags are {', '.join(_ATTRIBUTES)}")
        parent = self._open[-1].tag
        if parent in _HOLDS_ONLY_TEXT or (parent and tag == "speak"):
            raise InputError(f"<{tag}> cannot go inside <{parent}>")
        if len(self._open) > MAX_DEPTH:
            raise InputError(f"tags are nested past the limit of {MAX_DEPTH}")
        for name in attributes:
            if name not in _ATTRIBUTES[tag] and not name.startswith("xmlns:"):
                takes = ", ".join(_ATTRIBUTES[tag])
                raise InputError(f"{name:.40} is not supported on <{tag}>, which takes {takes}")
        if parse_language(attributes.get("xml:lang")).code not in ("", self._language.code):
            self.warnings["xml:lang is not followed; set the job's voice or language"] = None

    def _words(self, element: _Element, written: str) -> str:
        tag, attributes = element.tag, element.attributes
        if tag == "sub":
            return without_brackets(_required(tag, attributes, "alias"))
        if tag == "phoneme":
            return _phonemes(attributes)
        kind = _required(tag, attributes, "interpret-as").lower()
        if kind not in say_as.KINDS:
            raise InputError(f"say-as {kind!r:.40} is not supported; use {', '.join(say_as.KINDS)}")
        if self._language.english:
            said = say_as.say_in_english(written, kind, attributes.get("format"), self._language)
            if said is None:
                raise InputError(f"say-as cannot read {written!r:.60} as {kind}")
            return said
        if kind in say_as.SPELLED_KINDS:
            return say_as.spaced_out(written)
        self.warnings[f"say-as {kind} is for English; the voice reads it in its own way"] = None
        return without_brackets(written)

    def _add_reading(self, written: str, words: str) -> None:
        if written[:1].isspace():
            self._append(" ")
        start = self._length
        self._append(written.strip() or words.strip("[]"))
        if self._length > start:
            self._readings.append(Reading(start, self._length, words))
            self._has_words |= has_words(words)
        if written[-1:].isspace():
            self._append(" ")

    def _append(self, text: str) -> None:
        text = re.sub(r"\s+", " ", text)
        if not self._texts or self._texts[-1].endswith(" "):
            text = text.lstrip()
        if text:
            self._texts.append(text)
            self._length += len(text)
            self._has_words |= has_words(text)

    def _add_break(self, seconds: float) -> None:
        self.break_seconds = (self.break_seconds or 0.0) + seconds
        if self.break_seconds > MAX_PAUSE_SECONDS:
            raise InputError(
                f"a pause of {self.break_seconds:g} s is past the limit of {MAX_PAUSE_SECONDS} s"
            )

    def _at_edge(self, tag: str) -> None:
        if tag in ("sub", "say-as", "phoneme"):
            return
        if self._has_words or (tag == "speak" and self._texts and self.break_seconds is None):
            self._end_block()
        if tag in ("p", "s"):
            seconds = self._options.paragraph_pause if tag == "p" else self._options.sentence_pause
            self._pause_seconds = max(self._pause_seconds, seconds)

    def _end_block(self) -> None:
        pause_seconds = self._pause_seconds
        if self.break_seconds is not None:
            pause_seconds = self.break_seconds
        elif not self.blocks:
            pause_seconds = 0.0
        elif not pause_seconds and ends_with_stop(self.blocks[-1].passage.text):
            pause_seconds = self._options.sentence_pause
        passage = Passage("".join(self._texts).rstrip(), self._readings)
        self.blocks.append(Block(passage, pause_seconds, self._open[-1].speed))
        self._texts, self._length, self._has_words, self._readings = [], 0, False, []
        self._pause_seconds, self.break_seconds = 0.0, None


def _required(tag: str, attributes: dict[str, str], name: str) -> str:
    value = " ".join(attributes.get(name, "").split())
    if not value:
        raise InputError(f'<{tag}> needs {name}="..."')
    return value


def _phonemes(attributes: dict[str, str]) -> str:
    if attributes.get("alphabet", "ipa").lower() != "ipa":
        raise InputError(f"the alphabet {attributes['alphabet']!r:.40} is not supported; use ipa")
    phonemes = _required("phoneme", attributes, "ph").strip("/[] ")
    if not phonemes or re.search(r"[\[\]]", phonemes):
        raise InputError(f"ph={attributes['ph']!r:.60} is not IPA")
    return f"[[{phonemes}]]"


def _break_seconds(attributes: dict[str, str]) -> float:
    if "time" in attributes:
        time = re.fullmatch(rf"{_DECIMAL} ?(m?s)", attributes["time"].strip().lower())
        if not time:
            raise InputError(f"break time {attributes['time']!r:.40} should be like 500ms or 1.5s")
        return float(time[1]) / (1000 if time[2] == "ms" else 1)
    strength = attributes.get("strength", "medium").lower()
    if strength not in _STRENGTH_SECONDS:
        choices = ", ".join(_STRENGTH_SECONDS)
        raise InputError(f"break strength {strength!r:.40} should be one of {choices}")
    return float(_STRENGTH_SECONDS[strength])


def _speed(outer_speed: float, rate: str) -> float:
    """`slow`, `80%`, `-20%` or `0.8`, applied to the speed around the tag."""
    if rate in _RATES:
        factor = _RATES[rate]
    elif percent := re.fullmatch(rf"([-+]?){_DECIMAL}%", rate):
        factor = bool(percent[1]) + float(percent[1] + percent[2]) / 100
    elif re.fullmatch(_DECIMAL, rate):
        factor = float(rate)
    else:
        raise InputError(f"prosody rate {rate!r:.40} should be like 80%, or {', '.join(_RATES)}")
    speed = round(outer_speed * factor, 6)
    return Options.parse({"speed": speed}, f"prosody rate {rate}").speed
