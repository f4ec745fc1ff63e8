"""An EPUB's package document, which lists its files, their order and what they are."""

import re
import zipfile
from dataclasses import dataclass
from html.entities import name2codepoint
from urllib.parse import unquote

from speechqueue.domain.errors import InputError
from speechqueue.jobs.inputs.documents.pages.markup import (
    Element,
    decode_page,
    parse_xml,
    read_member,
    text_of,
)
from speechqueue.jobs.inputs.documents.pages.reader import Hyperlink, resolve
from speechqueue.jobs.inputs.documents.pages.roles import PARTS
from speechqueue.jobs.inputs.encodings import code_page_of
from speechqueue.jobs.text.language import parse_language

_EPUB_TYPE = "{http://www.idpf.org/2007/ops}type"


@dataclass
class TocEntry:
    """A line of the table of contents."""

    title: str
    link: Hyperlink
    children: list["TocEntry"]


class EpubPackage:
    def __init__(self, archive: zipfile.ZipFile, name: str, code_page: str) -> None:
        self._archive, self._name, self._code_page = archive, name, code_page
        self._files = set(archive.namelist())
        self._path = (
            self._xml("META-INF/container.xml").findall(".//{*}rootfile")[0].attrib["full-path"]
        )
        self._root = self._xml(self._path)
        self._items = {item.get("id"): item for item in self._root.iterfind(".//{*}item")}
        self.title = text_of(self._root.find("{*}metadata//{*}title")) or None
        self.author = ", ".join(map(text_of, self._root.findall(".//{*}creator"))) or None
        declared = map(text_of, self._root.findall("{*}metadata//{*}language"))
        self.languages = [language for language in declared if parse_language(language).code]
        if self.languages:
            self._code_page = code_page_of(self.languages[0])
        spine = {
            self._locate(self._items[reference.get("idref")]): reference.get("linear") != "no"
            for reference in self._root.iterfind("{*}spine/{*}itemref")
        }
        self._refuse_locked(set(spine))
        self.navigation_page = self._find("properties", "nav")
        self._navs = (
            self._xml(self.navigation_page).findall(".//{*}nav") if self.navigation_page else []
        )
        pages = [path for path in spine if not re.search(r"(?i)\.(jpe?g|png|gif)$", path)]
        self.reading_order = [path for path in pages if spine[path]]
        self.asides = [path for path in pages if not spine[path] and path != self.navigation_page]

    def text(self, path: str) -> str:
        data = read_member(self._archive, path, self._name)
        return decode_page(data, f"{self._name}, {path}", self._code_page)

    def style_sheet(self, path: str) -> str:
        """Read a style sheet, or "" if the book lacks it, as many do. Only its ASCII matters."""
        data = read_member(self._archive, path, self._name) if path in self._files else b""
        return data.decode("utf-8-sig", "replace")

    def style_sheet_named(self, href: str) -> str:
        """Read the style sheet that another imports, finding it by its file name."""
        name = "/" + resolve(href, "").path.rpartition("/")[2]
        return self.style_sheet(min((p for p in self._files if f"/{p}".endswith(name)), default=""))

    def cover(self) -> bytes | None:
        path = self._find("properties", "cover-image")
        for meta in self._root.iterfind(".//{*}meta[@name='cover']"):  # EPUB 2's way.
            if not path and meta.get("content") in self._items:
                path = self._locate(self._items[meta.get("content")])
        return self._archive.read(path) if path in self._files else None

    def contents(self) -> list[TocEntry]:
        """Read the table of contents from EPUB 3's navigation page, or else EPUB 2's NCX file."""
        for nav in self._navs:
            if "toc" in nav.get(_EPUB_TYPE, "toc").split():
                return _nav_entries(nav, self.navigation_page)
        if path := self._find("media-type", "application/x-dtbncx+xml"):
            return _ncx_entries(self._xml(path).findall("{*}navMap/{*}navPoint"), path)
        return []

    def marked_pages(self) -> dict[Hyperlink, str]:
        """Where each of `PARTS` starts, by EPUB 2's guide and EPUB 3's landmarks."""
        guide = self._root.iterfind("{*}guide/{*}reference")
        marks = [(mark.get("type", ""), mark, self._path) for mark in guide]
        links = (link for nav in self._navs for link in nav.iterfind(".//{*}a"))
        marks += [(link.get(_EPUB_TYPE, ""), link, self.navigation_page) for link in links]
        kinds = [
            (resolve(mark.get("href", ""), base), kind)
            for types, mark, base in marks
            for kind in types.lower().replace("other.", "").split()
        ]
        # With no page for the cover or contents, some programs point them at the story's start.
        story = {link for link, kind in kinds if kind in ("text", "bodymatter")}
        return {link: PARTS[kind] for link, kind in kinds if kind in PARTS and link not in story}

    def _refuse_locked(self, paths: set[str]) -> None:
        """Refuse a book with an encrypted page. Fonts do not count: DRM-free books list them."""
        if "META-INF/encryption.xml" in self._files:
            locked = self._xml("META-INF/encryption.xml").iterfind(".//{*}CipherReference")
            if paths.intersection(unquote(entry.get("URI", "")) for entry in locked):
                raise InputError(f"{self._name}: locked with DRM; use a copy that has none")

    def _find(self, attribute: str, value: str) -> str:
        items = (item for item in self._items.values() if value in item.get(attribute, "").split())
        return next(map(self._locate, items), "")

    def _locate(self, item: Element) -> str:
        return resolve(item.attrib["href"], self._path).path

    def _xml(self, path: str) -> Element:
        # Navigation pages often use HTML's entities, such as &nbsp;, without declaring them.
        text = re.sub(
            r"&(\w+);",
            lambda name: f"&#{name2codepoint[name[1]]};" if name[1] in name2codepoint else name[0],
            re.sub(r"^\s*<\?xml[^>]*>", "", self.text(path)),
        )
        return parse_xml(text.encode(), f"{self._name}, {path}")


def _nav_entries(parent: Element, path: str) -> list[TocEntry]:
    entries = []
    for item in parent.iterfind("{*}ol/{*}li"):
        children = _nav_entries(item, path)
        if (link := item.find("{*}a")) is None:
            entries += children
        else:
            entries.append(TocEntry(text_of(link), resolve(link.get("href", ""), path), children))
    return entries


def _ncx_entries(points: list[Element], path: str) -> list[TocEntry]:
    return [
        TocEntry(
            text_of(point.find("{*}navLabel")),
            resolve(point.findall("{*}content")[0].get("src", ""), path),
            _ncx_entries(point.findall("{*}navPoint"), path),
        )
        for point in points
    ]
