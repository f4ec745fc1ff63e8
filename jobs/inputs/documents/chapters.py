"""A document's chapters, the text that each is spoken as, and the jobs that they become."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field

from speechqueue.domain.wording import count
from speechqueue.jobs.inputs.documents.pages.paragraphs import Paragraph
from speechqueue.jobs.inputs.documents.pages.roles import NOTES
from speechqueue.jobs.inputs.manifest import Manifest
from speechqueue.jobs.inputs.source import Source
from speechqueue.jobs.text.sentences import ends_with_stop

PART_TITLE = re.compile(
    r"(?i)(?:part|book|volume|teil|buch|partie|livre|parte|libro|часть|книга|том)\b"
)
"""How the title of something that holds chapters begins."""


@dataclass
class Chapter:
    title: str | None
    paragraphs: list[Paragraph] = field(default_factory=list)
    number: int | None = None
    """Its place in the book; None where it is the whole document."""


@dataclass
class Document:
    chapters: Sequence[Chapter]
    left_out: Counter[str]
    """How many of each kind of thing on its pages are not spoken."""
    languages: Sequence[str] = ()
    """Those that it says it is written in."""
    title: str | None = None
    author: str | None = None
    cover: bytes | None = None
    outside: Sequence[str] = ()
    """Its files that hold text, but are not in its reading order."""


def add_document(document: Document, source: Source, manifest: Manifest, all_pages: bool) -> None:
    """Add a job for each chapter, the book's details, and a warning of what is left out."""
    left_out = document.left_out
    for chapter in document.chapters:
        _mark_headings(chapter.paragraphs)
        parts = Counter(paragraph.part for paragraph in chapter.paragraphs)
        is_story = None in parts
        unread = {part for part in parts if is_story and part and (part == NOTES or not all_pages)}
        left_out.update({f"{'note' if p == NOTES else p} paragraph": parts[p] for p in unread})
        fields = {
            "text": _join(chapter.paragraphs, unread),
            "title": chapter.title,
            "is_chapter": chapter.number is not None,
            "document": source.name,
            "declared_languages": document.languages,
            "part": None if is_story else parts.most_common(1)[0][0],
        }
        if chapter.number is None:
            manifest.add_whole(source, fields)
        else:
            origin = f"{source.name}, chapter {chapter.number}"
            manifest.add(origin, fields, source.numbering("/###", chapter.number))
    if not manifest.title:
        manifest.title, manifest.author = document.title, document.author
        manifest.cover = document.cover or manifest.cover
    if outside := ", ".join(document.outside):
        manifest.warnings.append(
            f"{source.name}: skipped what is outside its reading order: {outside}"
        )
    if counts := [count(number, kind) for kind, number in sorted(left_out.items()) if number]:
        manifest.warnings.append(f"{source.name}: not spoken: {', '.join(counts)}")


def single_chapter(paragraphs: list[Paragraph], title: str | None = None) -> list[Chapter]:
    """Make one chapter of all the paragraphs, named by its opening heading or else by `title`."""
    return [Chapter(heading_of(paragraphs[0]) or title, paragraphs)] if paragraphs else []


def split_at_headings(paragraphs: list[Paragraph]) -> list[Chapter]:
    """Start a chapter at each heading of the highest level that occurs twice, or above it."""
    deepest = _chapter_level([p for p in paragraphs if p.level and not p.part])
    chapters: list[Chapter] = []
    for previous, paragraph in zip([None, *paragraphs], paragraphs, strict=False):
        # A chapter's number and its name are often two headings.
        is_subtitle = previous is not None and previous.level == paragraph.level
        if previous is None or (0 < paragraph.level <= deepest and not is_subtitle):
            chapters.append(Chapter(heading_of(paragraph), number=len(chapters) + 1))
        chapters[-1].paragraphs.append(paragraph)
    return chapters if len(chapters) > 1 else single_chapter(paragraphs)


def heading_of(paragraph: Paragraph) -> str | None:
    """A heading as a title of one line."""
    if not paragraph.level:
        return None
    lines = [line for line in paragraph.text.splitlines() if line]
    return "".join(line + (": " if line[-1].isalnum() else " ") for line in lines[:-1]) + lines[-1]


def _chapter_level(headings: Sequence[Paragraph]) -> int:
    counts = Counter(heading.level for heading in headings)
    levels = sorted(counts)
    for level, below in zip(levels, [*levels[1:], None], strict=False):
        parts = sum(bool(PART_TITLE.match(h.text)) for h in headings if h.level == level)
        if counts[level] > 1 and (parts < 2 or below is None):
            return level
    return 0


def _mark_headings(paragraphs: Sequence[Paragraph]) -> None:
    """Mark a heading with only notes below it as notes too, and likewise for the other parts."""
    below: dict[int, set[str | None]] = {level: set() for level in range(1, 7)}
    for paragraph in reversed(paragraphs):
        if not paragraph.level:
            for parts in below.values():
                parts.add(paragraph.part)
            continue
        if None not in below[paragraph.level]:
            paragraph.part = paragraph.part or min(below[paragraph.level], key=str, default=None)
        below |= {level: set() for level in range(paragraph.level, 7)}


def _join(paragraphs: Sequence[Paragraph], unread: set[str]) -> str:
    """Join the spoken paragraphs, with only a line wrap where a page or note cuts a sentence."""
    texts: list[str] = []
    is_unfinished = is_cut = False
    for paragraph in paragraphs:
        if paragraph.part in unread:
            is_cut = True
            continue
        goes_on = is_unfinished and (is_cut or paragraph.opens_page) and not paragraph.level
        texts += ["\n" if goes_on else "\n\n", paragraph.text]
        is_unfinished, is_cut = not (paragraph.level or ends_with_stop(paragraph.text)), False
    return "".join(texts[1:])
