"""Paragraphs, and how a page's fragments of text are gathered into them."""

import re
from dataclasses import dataclass, field

from speechqueue.domain.errors import InputError
from speechqueue.domain.limits import MAX_JOB_CHARACTERS
from speechqueue.jobs.inputs.documents.pages.roles import NOTES
from speechqueue.jobs.inputs.documents.pages.scripts import with_fractions

LINE_BREAK = "\u2028"
"""Unlike a newline, which may only wrap a line, this always makes a pause."""

_LEAD_CHARACTERS = 40
_WORDS_OF_ONE_LETTER = "AEIOYÀАВИКОСУЯ"
_SPACES = re.compile(r"[^\S\u2028\u202f\u2009]+")
_SPACES_IN_A_LINE = re.compile(r"[^\S\n\u2028\u202f\u2009]+")
_BREAKS = re.compile(r" ?[\n\u2028][\n\u2028 ]*")


@dataclass
class Paragraph:
    text: str
    level: int = 0
    """A heading's, from 1 to 6."""
    part: str | None = None
    """The one of `roles.PARTS` that it belongs to."""
    anchors: list[str] = field(default_factory=list)
    """The ids that a link to this paragraph may name."""
    opens_page: bool = False
    """A page of the printed book began here, perhaps in the middle of a sentence."""


class ParagraphBuilder:
    def __init__(self) -> None:
        self.paragraphs: list[Paragraph] = []
        self.lead = ""
        """The end of the line so far."""
        self.anchors: list[str] = []
        self.opens_page = False
        self.is_note = False
        self.is_initial = False
        """If the paragraph turns out to be a single letter, it opens the next one."""
        self._fragments: list[str] = []
        self._initial = self._unwanted = ""
        self._unbroken_characters = 0
        """Since the last place where a chapter could start."""

    def add(self, text: str | None, keeps_lines: bool = False) -> None:
        if not text:
            return
        text, self._unwanted = text.removeprefix(self._unwanted), ""
        text = (_SPACES_IN_A_LINE if keeps_lines else _SPACES).sub(" ", text.replace("\xad", ""))
        if self._initial and text.strip():
            text = _with_initial(self._initial, text)
            self._initial = ""
        self._append(text if self.lead or keeps_lines else text.lstrip())

    def add_separated(self, text: str) -> None:
        """Add text that must not run into a number or a word before it."""
        self.add(" " * self.lead[-1:].isalnum() + text)

    def add_initial(self, letter: str) -> None:
        """Add a letter that the page shows as a picture."""
        if any(map(str.isalnum, self.lead)):
            self.add(letter)
        else:
            self._initial = letter

    def drop_brackets(self) -> None:
        """Remove the `[` before a mark, and the `]` that is about to be added."""
        self._remove_last_character()
        self._unwanted = "]"

    def break_line(self, *, always: bool) -> None:
        if always or self.lead:
            self._fragments.append(LINE_BREAK)
            self.lead = ""

    def end_cell(self) -> None:
        if last := self.lead.rstrip()[-1:]:
            while self.lead.endswith(" "):
                self._remove_last_character()
            self._append(" " if last in ".,;:!?" else ", ")

    def end_paragraph(self, level: int, part: str | None) -> None:
        """End the paragraph. Drop a wordless one, such as `* * *`; its anchors go to the next."""
        if not self._fragments:
            return
        text = re.sub("  +", " ", with_fractions("".join(self._fragments))).strip()
        text = _BREAKS.sub(_collapse_breaks, text)
        if self.is_initial and len(text.lstrip("\"'“‘«„")) == 1:
            self._initial = text
        elif any(map(str.isalnum, text)):
            part = part or (NOTES if self.is_note and not level else None)
            self._keep(Paragraph(text, level, part, self.anchors, self.opens_page))
            self.anchors, self.opens_page = [], False
        self._fragments, self.lead, self.is_note, self.is_initial = [], "", False, False

    def _keep(self, paragraph: Paragraph) -> None:
        if paragraph.level or paragraph.anchors or paragraph.part:
            self._unbroken_characters = 0
        self._unbroken_characters += len(paragraph.text)
        if self._unbroken_characters > MAX_JOB_CHARACTERS:  # The rest would take long to read.
            raise InputError(
                f"a chapter is past the limit of {MAX_JOB_CHARACTERS:,} characters a job; split it"
            )
        self.paragraphs.append(paragraph)

    def _remove_last_character(self) -> None:
        last = self._fragments.pop()
        self.lead = self.lead[: -len(last)]
        self._append(last[:-1])

    def _append(self, text: str) -> None:
        if text:
            self._fragments.append(text)
            self.lead = (self.lead + text[-_LEAD_CHARACTERS:])[-_LEAD_CHARACTERS:]


def _with_initial(letter: str, text: str) -> str:
    """Put a pictured letter before its text, unless the book repeats it there, hidden by CSS."""
    words = text.lstrip()
    if words.lstrip("\"'“‘«„").startswith(letter[-1]) and letter[-1].isupper():
        return words
    is_a_word = (text != words and letter[-1] in _WORDS_OF_ONE_LETTER) or (
        words[0].isupper() and words[1:2].islower()
    )
    return letter + " " * is_a_word + words


def _collapse_breaks(breaks: re.Match[str]) -> str:
    """Collapse a run of line breaks. Two or more leave an empty line, which parts paragraphs."""
    found = breaks[0].replace(" ", "")
    return found if len(found) == 1 else "\n\n"
