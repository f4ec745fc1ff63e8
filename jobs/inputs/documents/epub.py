"""An EPUB's chapters, as its table of contents divides them."""

from collections import Counter
from collections.abc import Iterator
from functools import cache

from speechqueue.domain.limits import MAX_JOB_CHARACTERS
from speechqueue.jobs.inputs.documents.chapters import PART_TITLE, Chapter, Document, heading_of
from speechqueue.jobs.inputs.documents.epub_package import EpubPackage, TocEntry
from speechqueue.jobs.inputs.documents.pages.markup import languages_of, parse_html
from speechqueue.jobs.inputs.documents.pages.paragraphs import Paragraph
from speechqueue.jobs.inputs.documents.pages.reader import Hyperlink, PageReader, resolve
from speechqueue.jobs.inputs.documents.pages.styles import Styles, sheets_of
from speechqueue.jobs.inputs.source import Source, check_limit


def read_epub(source: Source) -> Document:
    with source.archive() as archive:
        book = EpubPackage(archive, source.name, source.code_page)
        pages = _EpubReader(book, source.name)
        chapters = _chapters(book, pages, source.name)
        asides = _EpubReader(book, source.name)  # What it leaves out is not counted.
        outside = [path for path in book.asides if asides.read(path)]
        languages = book.languages or pages.languages[:1]
        details = book.title, book.author, book.cover()
        return Document(chapters, pages.left_out, languages, *details, outside)


class _EpubReader:
    def __init__(self, book: EpubPackage, name: str) -> None:
        self.left_out = Counter[str]()
        self.languages: list[str] = []
        self._book, self._name = book, name
        self._reader = PageReader(self.left_out)
        self._styles = cache(lambda sheets: Styles(sheets, book.style_sheet_named))

    def read(self, path: str) -> list[Paragraph]:
        root = parse_html(self._book.text(path), f"{self._name}, {path}")
        self.languages += languages_of(root)
        sheets = sheets_of(root, lambda href: self._book.style_sheet(resolve(href, path).path))
        return self._reader.read(root, self._styles(sheets), path)


def _chapters(book: EpubPackage, pages: _EpubReader, name: str) -> list[Chapter]:
    """Split a book into chapters. A file may hold several, and one may run over several files."""
    titles, marks = dict(_chapter_starts(book.contents())), book.marked_pages()
    chapters: list[Chapter] = []
    navigation: list[tuple[int, Chapter]] = []
    characters = 0
    for path in book.reading_order:
        paragraphs = pages.read(path)
        if path == book.navigation_page:
            for paragraph in paragraphs:
                paragraph.part = "contents"
            # It takes no number from the chapters, since it is in the reading order of few books.
            navigation = [(len(chapters), Chapter(None, paragraphs, 0))] if paragraphs else []
            continue
        starts = _link_targets(titles, path, paragraphs)
        _mark_parts(paragraphs, _link_targets(marks, path, paragraphs), starts)
        for index, paragraph in enumerate(paragraphs):
            if index in starts or (index == 0 and (paragraph.level or not titles or not chapters)):
                title = starts.get(index) or heading_of(paragraph)
                chapters.append(Chapter(title, number=len(chapters) + 1))
                characters = 0
            chapters[-1].paragraphs.append(paragraph)
            characters += 0 if paragraph.part else len(paragraph.text)
        origin = f"{name}, chapter {len(chapters)}"  # Past the limit, no more files are read.
        check_limit(origin, characters, MAX_JOB_CHARACTERS, "characters a job", "split it")
    for place, chapter in navigation:
        chapters.insert(place, chapter)
    return chapters


def _link_targets(links: dict[Hyperlink, str], path: str, page: list[Paragraph]) -> dict[int, str]:
    """The values of the links that lead into a page, by the index of their paragraph."""
    return {
        index: value
        for index, paragraph in enumerate(page)
        for anchor in ([""] if index == 0 else []) + paragraph.anchors
        if (value := links.get(Hyperlink(path, anchor)))
    }


def _mark_parts(page: list[Paragraph], marks: dict[int, str], starts: dict[int, str]) -> None:
    """Extend each marked part, such as the index, to the next chapter, file or like heading."""
    part, level = None, 0
    for index, paragraph in enumerate(page):
        if index in marks:
            part, level = marks[index], paragraph.level or (0 if marks[index] == "index" else 6)
        elif index in starts or 0 < paragraph.level <= level:
            part = None
        paragraph.part = paragraph.part or part


def _chapter_starts(entries: list[TocEntry]) -> Iterator[tuple[Hyperlink, str]]:
    """Yield each chapter's link and title from the table of contents.

    An entry inside its parent's file is a section of it, unless the parent is a whole part.
    """
    for entry in entries:
        yield entry.link, entry.title
        holds_chapters = len(entries) == 1 or PART_TITLE.match(entry.title)
        for link, title in _chapter_starts(entry.children):
            if holds_chapters or link.path != entry.link.path:
                yield link, title
