"""Rows from XLSX and ODS, streamed, with each cell as the sheet shows it.

A cell's stored value is not enough: the id `010` is the number 10 in a format, and `50%` is 0.5.
"""

import datetime
import re
import warnings
import zipfile
from collections.abc import Iterator
from decimal import ROUND_HALF_UP, Decimal
from typing import Any
from xml.etree.ElementTree import Element

from speechqueue.jobs.manifests.source import Row

Sheet = tuple[str, Iterator[Row]]

_MAX_ROWS, _MAX_COLUMNS = 1_048_576, 16_384  # As in Excel and LibreOffice.
_NUMBER_FORMAT = re.compile(r"([^0#?]*)([#,]*)(0*)(?:\.(0+))?([^0#?]*)")
_OFFICE, _STYLE, _TABLE, _TEXT = (
    f"{{urn:oasis:names:tc:opendocument:xmlns:{name}:1.0}}"
    for name in ("office", "style", "table", "text")
)


def sheets(archive: zipfile.ZipFile, *, hidden: bool = False) -> Iterator[Sheet]:
    """The name and rows of each visible sheet, and with `hidden` of the others too.

    Taking the next sheet ends the last one's rows.
    """
    read = _ods_sheets if "content.xml" in archive.namelist() else _xlsx_sheets
    return read(archive, hidden)


def _xlsx_sheets(archive: zipfile.ZipFile, hidden: bool) -> Iterator[Sheet]:
    import openpyxl

    # It warns of every feature that it would lose on saving, and nothing is saved.
    warnings.filterwarnings("ignore", module="openpyxl")
    workbook = openpyxl.load_workbook(archive.fp, read_only=True, data_only=True, keep_links=False)
    for sheet in workbook.worksheets:
        if hidden or sheet.sheet_state == "visible":
            sheet.reset_dimensions()  # Some programs declare a size that would cut rows off.
            rows = (Row(n, [_shown(cell) for cell in row]) for n, row in enumerate(sheet.rows, 1))
            yield sheet.title, (row for row in rows if any(row.cells))


def _shown(cell: Any) -> str:
    match value := cell.value:
        case None:
            return ""
        case str():
            # XML cannot hold control characters, so Excel writes a carriage return as _x000D_.
            return re.sub(r"(_x000D_|\r)\n?", "\n", value).strip()
        case bool():
            return str(value).upper()
        case int() | float():
            return _formatted(value, cell.number_format)
        case datetime.time() if "AM/PM" in cell.number_format.upper():
            clock = f"{value.hour % 12 or 12}:{value:%M:%S}".removesuffix(":00")
            return f"{clock} {'PM' if value.hour >= 12 else 'AM'}"
        case datetime.datetime() | datetime.time():
            return re.sub(r"( 00:00)?:00$", "", str(value))
    return str(value)


def _formatted(number: float, number_format: str) -> str:
    """Apply leading zeros, decimals, thousands, percent and currency. Other formats are ignored."""
    positive = re.sub(r"\[\$([^\]-]*)[^\]]*\]", r"\1", number_format.split(";")[0])
    match = _NUMBER_FORMAT.fullmatch(re.sub(r'\[[^\]]*\]|[_*].|["\\]', "", positive))
    if not match or not (match[2] or match[3]):
        return f"{number:.15g}"
    before, grouping, zeros, decimals, after = match.groups("")
    # Spreadsheets keep 15 digits and round a half up, where a float's format rounds it to even.
    size = Decimal(f"{abs(number):.15g}").scaleb(2 * ("%" in after) + len(decimals))
    size = size.to_integral_value(ROUND_HALF_UP).scaleb(-len(decimals))
    width = len(zeros) + bool(decimals) + len(decimals)
    digits = f"{size:0{width}{',' * (',' in grouping)}.{len(decimals)}f}"
    return f"{'-' * (number < 0)}{before}{digits}{after}".strip()


def _ods_sheets(archive: zipfile.ZipFile, hidden: bool) -> Iterator[Sheet]:
    from defusedxml.ElementTree import iterparse

    hidden_styles = set()
    events = iterparse(archive.open("content.xml"), ("start", "end"))
    for event, element in events:
        if event == "end" and element.tag == f"{_STYLE}style":
            if any(child.get(f"{_TABLE}display") == "false" for child in element):
                hidden_styles.add(element.get(f"{_STYLE}name"))
        elif event == "end" and element.tag == f"{_TABLE}table-row":
            element.clear()
        elif event == "start" and element.tag == f"{_TABLE}table":
            style = element.get(f"{_TABLE}style-name", "")
            if hidden or style not in hidden_styles:
                yield element.get(f"{_TABLE}name", ""), _ods_rows(events)


def _ods_rows(events: Iterator[tuple[str, Element]]) -> Iterator[Row]:
    number = 1
    for event, element in events:
        if event == "end" and element.tag == f"{_TABLE}table":
            return
        if event == "end" and element.tag == f"{_TABLE}table-row":
            repeats = min(int(element.get(f"{_TABLE}number-rows-repeated", 1)), _MAX_ROWS)
            if cells := _ods_cells(element):
                yield from (Row(number + repeat, cells) for repeat in range(repeats))
            number += repeats
            element.clear()


def _ods_cells(row: Element) -> list[str]:
    """The cells up to the last that holds something; a row often ends in thousands that do not."""
    cells: list[str] = []
    column = 0
    for cell in row:
        text = "\n".join(map(_ods_text, cell.findall(f"{_TEXT}p"))).strip()
        text = text or cell.get(f"{_OFFICE}string-value") or cell.get(f"{_OFFICE}value", "")
        stop = min(column + int(cell.get(f"{_TABLE}number-columns-repeated", 1)), _MAX_COLUMNS)
        if text:
            cells += [""] * (column - len(cells)) + [text] * (stop - column)
        column = stop
    return cells


def _ods_text(element: Element) -> str:
    if element.tag == f"{_TEXT}s":
        return " " * min(int(element.get(f"{_TEXT}c", 1)), 100)
    own = {f"{_TEXT}tab": "\t", f"{_TEXT}line-break": "\n"}.get(element.tag, element.text or "")
    return own + "".join(_ods_text(child) + (child.tail or "") for child in element)
