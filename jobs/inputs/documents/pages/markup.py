"""A page's markup as a tree of elements, within the limits of one page."""

import re
import zipfile
from typing import Any, TypeAlias

from lxml import etree

from speechqueue.domain.errors import InputError
from speechqueue.domain.limits import MAX_PAGE_BYTES, MAX_PAGE_TAGS
from speechqueue.jobs.inputs.encodings import decode, detect, legacy_encoding
from speechqueue.jobs.inputs.source import check_limit, limit_error

Element: TypeAlias = Any
"""lxml's, which has no type annotations."""

_DECLARED_ENCODING = re.compile(rb"""(?i)<[^<>]*\b(?:charset|encoding) ?= ?["']?([\w-]+)""")
_END_OF_PAGE = re.compile(r"(?i)</(?:body|html) *>")


def read_member(archive: zipfile.ZipFile, path: str, name: str) -> bytes:
    """Read one page of a book, checking its size before it is unpacked."""
    check_size(archive.getinfo(path).file_size, f"{name}, {path}")
    return archive.read(path)


def check_size(size_bytes: int, name: str) -> None:
    if size_bytes > MAX_PAGE_BYTES:
        raise limit_error(name, f"{MAX_PAGE_BYTES >> 20} MB a page of markup", "split it")


def decode_page(data: bytes, name: str, code_page: str) -> str:
    """Decode a page as Unicode, or else in the encoding it declares, or else in `code_page`."""
    check_size(len(data), name)
    declared = _DECLARED_ENCODING.search(data, 0, 1024)
    code_page = (declared and legacy_encoding(declared[1].decode())) or code_page
    return decode(data, name, code_page, detect(data, code_page))


def parse_html(page: str, name: str) -> Element:
    """Parse HTML or XHTML, mending broken markup. Prefixes stay in names, as in `epub:type`."""
    parser = etree.HTMLParser(
        encoding="utf-8", huge_tree=True, remove_comments=True, remove_pis=True, collect_ids=False
    )
    # Browsers show what follows the end of the body, but the parser would drop it.
    root = _parse(_END_OF_PAGE.sub("", page).encode() + b"<p>", parser, name)
    if parser.error_log.filter_types(etree.ErrorTypes.ERR_RESOURCE_LIMIT):
        raise InputError(f"{name}: its tags are nested too deeply to be read; close them")
    return root


def parse_xml(data: bytes, name: str) -> Element:
    """Parse XML without expanding entities or fetching anything."""
    parser = etree.XMLParser(resolve_entities=False, remove_comments=True, remove_pis=True)
    return _parse(data, parser, name)


def _parse(data: bytes, parser: Any, name: str) -> Element:
    check_limit(name, data.count(b"<"), MAX_PAGE_TAGS, "tags a page", "split it")
    return etree.fromstring(data, parser)


def tag_of(element: Element) -> str:
    """Return the tag without its namespace or prefix. An entity that was not expanded has none."""
    tag = element.tag
    return tag.rpartition("}")[2].rpartition(":")[2] if isinstance(tag, str) else ""


def text_of(element: Element | None) -> str:
    return "" if element is None else " ".join("".join(element.itertext()).split())


def languages_of(root: Element) -> list[str]:
    """List the languages that an HTML page declares for all of itself."""
    return list(root.xpath("@lang | @*[name() = 'xml:lang']"))
