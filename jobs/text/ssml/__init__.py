"""SSML as blocks. It is read as a stream, with no entities and to a limited depth."""

import re
from dataclasses import dataclass, field
from xml.parsers import expat

from speechqueue.domain.errors import InputError
from speechqueue.domain.options import RequestOptions
from speechqueue.jobs.text.characters import list_examples
from speechqueue.jobs.text.language import UNSPACED_CHARACTER, Language, parse_language
from speechqueue.jobs.text.marks import without_brackets
from speechqueue.jobs.text.passages import ParsedText, has_words
from speechqueue.jobs.text.sentences import ends_with_stop
from speechqueue.jobs.text.ssml import say_as
from speechqueue.jobs.text.ssml.blocks import BlockBuilder
from speechqueue.jobs.text.ssml.tags import (
    UNSPOKEN_TAGS,
    Attributes,
    Namespaces,
    Tag,
    break_seconds,
    find_ignored,
    phonemes_of,
    speed_of,
    voice_of,
)

MAX_DEPTH = 32

_MAX_IGNORED_NAMED = 20
_START = re.compile(
    r"(?s)\s*+(?>(?:<\?xml[^>]*>|<!--.*?-->)\s*)*+<(?:!DOCTYPE )?(?:[\w.-]+:)?speak[\s>/\[]"
)
_READING_TAGS = ("sub", "say-as", "phoneme")
_MARK_NAMES = {"mark": "name", "bookmark": "mark"}
"""The attribute that holds the name, for each tag that is a mark."""
_HOLDS_ONLY_TEXT = (*_READING_TAGS, "break")
_HOLDS_WHOLE_WORDS = ("w", "token", "voice", "mstts:turn")


def is_ssml(text: str) -> bool:
    return bool(_START.match(text))


def read_ssml(text: str, options: RequestOptions, language: Language) -> ParsedText:
    """Parse SSML into blocks. Raise an `InputError` with the first fault's line and column."""
    reader = _SsmlReader(options, language)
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
    return reader.finish()


def _refuse_doctype(*_: object) -> None:
    raise InputError("a DOCTYPE could declare entities, which are not supported; remove it")


@dataclass
class _Element:
    tag: Tag
    speed: float
    voice: str = ""
    is_spoken: bool = True
    texts: list[str] = field(default_factory=list)


class _SsmlReader:
    """Turns the parser's events into blocks. Only a pause or a change of speed ends one."""

    def __init__(self, options: RequestOptions, language: Language) -> None:
        self._options = options
        self._language = language
        self._blocks = BlockBuilder(options["sentence_pause"])
        self._namespaces = Namespaces()
        self._open = [_Element(Tag("", {}), options["speed"])]
        self._ignored: dict[str, None] = {}
        self._voices: set[str] = set()
        self._follows_end_tag = False

    def open(self, name: str, attributes: Attributes) -> None:
        if len(self._open) > MAX_DEPTH:
            raise InputError(f"tags are nested past the limit of {MAX_DEPTH}")
        parent = self._open[-1]
        if not parent.is_spoken:
            self._open.append(parent)
            return
        tag = self._namespaces.resolve(name, attributes)
        self._check(tag, parent.tag)
        speed = speed_of(tag, parent.speed, parent.voice)
        if tag.name in ("p", "s", "break") or speed != parent.speed:
            self._blocks.end_block(parent.speed)
        if tag.name in ("p", "s"):
            self._add_pause(tag)
        elif tag.name == "break":
            self._blocks.add_break(break_seconds(tag))
        elif tag.name in _MARK_NAMES:
            self._blocks.add_mark(tag.required(_MARK_NAMES[tag.name]))
        elif self._follows_end_tag and speed == parent.speed and tag.name not in _READING_TAGS:
            self._separate_words(tag)
        voice = voice_of(tag) or parent.voice
        self._open.append(_Element(tag, speed, voice, tag.name not in UNSPOKEN_TAGS))

    def close(self, _: str) -> None:
        element = self._open.pop()
        tag, written = element.tag, "".join(element.texts)
        if tag.name in ("p", "s") or element.speed != self._open[-1].speed:
            self._blocks.end_block(element.speed)
        if tag.name in ("p", "s"):
            self._blocks.move_marks_to_pause()
            self._add_pause(tag)
        elif tag.name == "break" and written.strip():
            raise InputError('<break> holds no text; write it as <break time="1s"/>')
        elif tag.name in _READING_TAGS:
            self._note_voice()
            self._add_reading(tag, written)
        self._follows_end_tag |= tag.name not in _MARK_NAMES

    def add_text(self, text: str) -> None:
        element = self._open[-1]
        if element.tag.name in _HOLDS_ONLY_TEXT:
            element.texts.append(text)
        elif element.is_spoken:
            if has_words(text):
                self._note_voice()
            self._blocks.add_text(text)
            self._follows_end_tag = False

    def finish(self) -> ParsedText:
        warning = f"SSML with no effect: {list_examples(self._ignored, _MAX_IGNORED_NAMED)}"
        return self._blocks.finish(self._options["speed"], [warning] if self._ignored else [])

    def _check(self, tag: Tag, parent: Tag) -> None:
        self._ignored |= dict.fromkeys(find_ignored(tag))
        if parent.name in _HOLDS_ONLY_TEXT or (parent.name and tag.name == "speak"):
            raise InputError(f"<{tag.name}> cannot go inside <{parent.name}>")
        asked = tag.attributes.get("xml:lang")
        if parse_language(asked).code not in ("", self._language.code):
            self._ignored[f'xml:lang="{asked:.20}" (set the job\'s voice or language)'] = None

    def _note_voice(self) -> None:
        self._voices.add(self._open[-1].voice)
        if len(self._voices) > 1:
            raise InputError(
                "<voice> is supported only around the whole text, as a job has one voice; "
                "make a job of each voice's part"
            )

    def _add_pause(self, tag: Tag) -> None:
        options = self._options
        self._blocks.add_pause(
            options["paragraph_pause"] if tag.name == "p" else options["sentence_pause"]
        )

    def _separate_words(self, tag: Tag) -> None:
        """Add a space between two elements, since a program that writes SSML may put none."""
        text = self._blocks.last_text
        ends_word = tag.name in _HOLDS_WHOLE_WORDS or ends_with_stop(text)
        if ends_word and not UNSPACED_CHARACTER.match(text[-1:]):
            self._blocks.add_text(" ")

    def _add_reading(self, tag: Tag, written: str) -> None:
        """Add a tag's reading, or its text like any other where the tag cannot be followed."""
        text, words = " ".join(written.split()), None
        if tag.name == "sub":
            words = without_brackets(tag.required("alias"))
        elif tag.name == "say-as":
            kind = tag.required("interpret-as").lower()
            words = say_as.read(text, kind, tag.attributes.get("format", ""), self._language)
            if kind in say_as.CENSORED_KINDS:
                written = written.replace(written.strip(), "****", 1)
                self._ignored[f"say-as {kind}'s tone (the word is not spoken)"] = None
            elif words is None:
                self._ignored[f"say-as {kind}"] = None
        elif (alphabet := tag.attributes.get("alphabet", "ipa").lower()) == "ipa":
            words = phonemes_of(tag)
        elif text:
            self._ignored[f"phonemes in {alphabet:.40} (the written word is spoken)"] = None
        else:
            raise InputError(f"the alphabet {alphabet!r:.40} is not supported; use ipa")
        if words is None:
            self._blocks.add_text(written)
        else:
            self._blocks.add_reading(written, words)
