"""The cells of an OpenDocument spreadsheet, which saves each one's text as the sheet shows it."""

import zipfile
from collections.abc import Iterator
from itertools import groupby
from xml.etree.ElementTree import Element

from speechqueue.domain.errors import InputError
from speechqueue.jobs.inputs.tables.workbooks.spreadsheet_xml import (
    SUPERSCRIPTS,
    Cell,
    Sheet,
    WorkbookPackage,
)

_CELLS = ("table-cell", "covered-table-cell")
_MANIFEST = "META-INF/manifest.xml"


def is_ods(archive: zipfile.ZipFile) -> bool:
    return not {"content.xml", _MANIFEST}.isdisjoint(archive.namelist())


def sheets(archive: zipfile.ZipFile) -> Iterator[Sheet]:
    package = WorkbookPackage(archive)
    manifest = package.elements(_MANIFEST) if _MANIFEST in archive.namelist() else ()
    if any(element.tag == "encryption-data" for element in manifest):
        raise InputError("is locked with a password; save a copy without one")
    table: Element | None = None

    def latest_table(element: Element) -> Element | None:
        nonlocal table
        return (table := element if element.tag == "table" else table)

    hidden, raised = set[str](), set[str]()
    # Drawings and links to other files may hold tables, which are not sheets.
    stream = package.elements("content.xml", "style", "shapes", "dde-link", *_CELLS)
    for sheet, elements in groupby(stream, latest_table):
        if sheet is not None:
            is_visible = sheet.get("style-name") not in hidden
            yield Sheet(sheet.get("name", ""), is_visible, _cells(elements, raised))
            continue
        for style in elements:
            if any(child.get("display") == "false" for child in style):
                hidden.add(style.attrib["name"])
            if any(
                child.get("text-position", "").startswith((*"123456789", "sup")) for child in style
            ):
                raised.add(style.attrib["name"])


def _cells(elements: Iterator[Element], raised: set[str]) -> Iterator[Cell]:
    row = next_row = column = height = 1
    for element in elements:
        if element.tag == "table-row":
            height = _count(element, "number-rows-repeated")
            row, next_row, column = next_row, next_row + height, 1
        elif element.tag in _CELLS:
            width = _count(element, "number-columns-repeated")
            text = "\n".join([_text(p, raised) for p in element.findall("p")]).strip()
            if text := text or element.get("string-value") or element.get("value", ""):
                yield Cell(row, column, text, height, width)
            elif element.get("formula") and not (len(element) or element.get("value-type")):
                yield Cell(row, column, None, height, width)
            column += width


def _text(element: Element, raised: set[str]) -> str:
    if element.tag == "s":
        return " " * min(_count(element, "c"), 100)
    text = {"tab": "\t", "line-break": "\n"}.get(element.tag, element.text or "")
    for child in element:
        text += _text(child, raised) + (child.tail or "")
    return text.translate(SUPERSCRIPTS) if element.get("style-name") in raised else text


def _count(element: Element, name: str) -> int:
    return max(1, int(element.get(name, 1)))
