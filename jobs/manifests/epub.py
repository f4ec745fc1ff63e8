"""An EPUB's chapters, as its table of contents divides them."""

import posixpath
import re
import zipfile
from collections.abc import Iterator
from dataclasses import dataclass, field
from html.entities import name2codepoint
from typing import NamedTuple
from urllib.parse import unquote
from xml.etree.ElementTree import Element

from speechqueue.jobs.manifests.manifest import Manifest
from speechqueue.jobs.manifests.markup import Paragraph, html_paragraphs, join
from speechqueue.jobs.manifests.source import Source, decode
from speechqueue.storage.errors import InputError

_PART = re.compile(r"(part|book|volume|teil|buch|partie|livre|parte|libro)\b", re.IGNORECASE)


class _Link(NamedTuple):
    path: str
    anchor: str


@dataclass
class _Entry:
    """A line of the table of contents."""

    title: str
    link: _Link
    children: list["_Entry"]


@dataclass
class _Chapter:
    title: str | None
    paragraphs: list[Paragraph] = field(default_factory=list)


def read_epub(source: Source, manifest: Manifest) -> None:
    """Add a job for each chapter, and the book's title, author and cover."""
    with source.archive() as archive:
        book = _Package(archive, source.name)
        chapters = _chapters(book)
        if not manifest.title:
            manifest.title, manifest.author = book.title, book.author
            manifest.cover = book.cover()
    if book.asides:
        manifest.warnings.append(
            f"{source.name}: skipped what is outside its reading order: {', '.join(book.asides)}"
        )
    for number, chapter in enumerate(chapters, 1):
        fields = {"text": join(chapter.paragraphs), "title": chapter.title}
        manifest.add(f"{source.name}, chapter {number}", fields, source.numbering("/###", number))


def _chapters(book: "_Package") -> list[_Chapter]:
    """One file may hold several chapters, and one chapter may run over several files."""
    titles = dict(_chapter_starts(book.contents()))
    chapters: list[_Chapter] = []
    for path in book.reading_order:
        title = titles.get(_Link(path, ""))
        for index, paragraph in enumerate(html_paragraphs(book.text(path))):
            for anchor in paragraph.anchors:
                title = titles.get(_Link(path, anchor), title)
            opens_file = index == 0 and (paragraph.is_heading or not titles or not chapters)
            if title or opens_file:
                heading = paragraph.text if paragraph.is_heading else None
                chapters.append(_Chapter(title or heading))
            chapters[-1].paragraphs.append(paragraph)
            title = None
    return chapters


def _chapter_starts(entries: list[_Entry]) -> Iterator[tuple[_Link, str]]:
    """An entry inside its parent's file is a section of it, unless the parent is a whole part."""
    for entry in entries:
        yield entry.link, entry.title
        holds_chapters = len(entries) == 1 or _PART.match(entry.title)
        for link, title in _chapter_starts(entry.children):
            if holds_chapters or link.path != entry.link.path:
                yield link, title


class _Package:
    """The book's package document, which lists its files and their order."""

    def __init__(self, archive: zipfile.ZipFile, name: str) -> None:
        self._archive = archive
        self._name = name
        self._path = (
            self._xml("META-INF/container.xml").findall(".//{*}rootfile")[0].attrib["full-path"]
        )
        self._root = self._xml(self._path)
        self._items = {item.get("id"): item for item in self._root.iterfind(".//{*}item")}
        self.title = _words(self._root.find("{*}metadata//{*}title")) or None
        self.author = ", ".join(map(_words, self._root.findall(".//{*}creator"))) or None
        spine = {
            self._locate(self._items[reference.get("idref")]): reference.get("linear") != "no"
            for reference in self._root.iterfind("{*}spine/{*}itemref")
        }
        spine.pop(self._find("properties", "nav"), None)
        self._refuse_locked(set(spine))
        pages = [path for path in spine if not re.search(r"(?i)\.(jpe?g|png|gif)$", path)]
        self.reading_order = [path for path in pages if spine[path]]
        self.asides = [p for p in pages if not spine[p] and html_paragraphs(self.text(p))]

    def text(self, path: str) -> str:
        return decode(self._archive.read(path), f"{self._name}, {path}")

    def cover(self) -> bytes | None:
        path = self._find("properties", "cover-image")
        for meta in self._root.iterfind(".//{*}meta[@name='cover']"):  # EPUB 2's way.
            if not path and meta.get("content") in self._items:
                path = self._locate(self._items[meta.get("content")])
        return self._archive.read(path) if path in self._archive.namelist() else None

    def contents(self) -> list[_Entry]:
        """From EPUB 3's navigation page, or else EPUB 2's NCX file."""
        if path := self._find("properties", "nav"):
            for nav in self._xml(path).iterfind(".//{*}nav"):
                if "toc" in nav.get("{http://www.idpf.org/2007/ops}type", "toc").split():
                    return _nav_entries(nav, path)
        if path := self._find("media-type", "application/x-dtbncx+xml"):
            return _ncx_entries(self._xml(path).findall("{*}navMap/{*}navPoint"), path)
        return []

    def _refuse_locked(self, paths: set[str]) -> None:
        """Books without DRM list their fonts here too, so only a locked page counts."""
        if "META-INF/encryption.xml" in self._archive.namelist():
            locked = self._xml("META-INF/encryption.xml").iterfind(".//{*}CipherReference")
            if paths.intersection(unquote(entry.get("URI", "")) for entry in locked):
                raise InputError(f"{self._name}: locked with DRM; use a copy that has none")

    def _find(self, attribute: str, value: str) -> str:
        items = (item for item in self._items.values() if value in item.get(attribute, "").split())
        return next(map(self._locate, items), "")

    def _locate(self, item: Element) -> str:
        return _resolve(item.attrib["href"], self._path).path

    def _xml(self, path: str) -> Element:
        from defusedxml.ElementTree import fromstring

        # Navigation pages often use HTML's entities, such as &nbsp;, without declaring them.
        text = re.sub(
            r"&(\w+);",
            lambda name: f"&#{name2codepoint[name[1]]};" if name[1] in name2codepoint else name[0],
            self.text(path).lstrip(),
        )
        root: Element = fromstring(text)
        return root


def _nav_entries(parent: Element, path: str) -> list[_Entry]:
    entries = []
    for item in parent.iterfind("{*}ol/{*}li"):
        children = _nav_entries(item, path)
        if (link := item.find("{*}a")) is None:
            entries += children
        else:
            entries.append(_Entry(_words(link), _resolve(link.get("href", ""), path), children))
    return entries


def _ncx_entries(points: list[Element], path: str) -> list[_Entry]:
    return [
        _Entry(
            _words(point.find("{*}navLabel")),
            _resolve(point.findall("{*}content")[0].get("src", ""), path),
            _ncx_entries(point.findall("{*}navPoint"), path),
        )
        for point in points
    ]


def _resolve(href: str, base: str) -> _Link:
    path, _, anchor = href.partition("#")
    path = posixpath.normpath(posixpath.join(posixpath.dirname(base), unquote(path)))
    return _Link(path, unquote(anchor))


def _words(element: Element | None) -> str:
    return "" if element is None else " ".join("".join(element.itertext()).split())
