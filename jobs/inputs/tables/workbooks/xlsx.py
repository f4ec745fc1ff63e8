"""The cells of an Excel workbook, each as its number format shows it.

openpyxl would do, but it pads each row to its last column, hides whether a formula was ever
calculated, cannot open Strict Open XML, and takes too long to reach a limit.
"""

import posixpath
import re
import zipfile
from collections.abc import Iterator
from datetime import datetime, time, timedelta
from decimal import Decimal
from functools import lru_cache
from xml.etree.ElementTree import Element

from speechqueue.domain.errors import InputError
from speechqueue.domain.limits import MAX_TABLE_COLUMNS
from speechqueue.jobs.inputs.tables.workbooks import number_formats
from speechqueue.jobs.inputs.tables.workbooks.number_formats import EPOCH_1900, EPOCH_1904, ISO_DATE
from speechqueue.jobs.inputs.tables.workbooks.spreadsheet_xml import (
    SUPERSCRIPTS,
    Cell,
    Sheet,
    WorkbookPackage,
)

_ASIAN_DATES = (*range(27, 37), *range(50, 59), *range(71, 82))
# A file names these by number alone. Dates that follow the viewer's locale become ISO's.
_BUILT_IN_FORMATS = {
    **dict.fromkeys(_ASIAN_DATES, f"[>=1]{ISO_DATE};h:mm:ss"),
    **dict(enumerate(("General", "0", "0.00", "#,##0", "#,##0.00"))),
    **dict.fromkeys((5, 6, 42), "$#,##0"),
    **dict.fromkeys((7, 8, 44), "$#,##0.00"),
    **dict(enumerate(("0%", "0.00%", "0.00E+00", "# ?/?", "# ??/??"), 9)),
    **dict(enumerate((ISO_DATE, "d-mmm-yy", "d-mmm", "mmm-yy"), 14)),
    **dict(enumerate(("h:mm AM/PM", "h:mm:ss AM/PM", "h:mm", "h:mm:ss"), 18)),
    22: f"{ISO_DATE} hh:mm",
    **dict.fromkeys((37, 38, 41), "#,##0"),
    **dict.fromkeys((39, 40, 43), "#,##0.00"),
    **dict(enumerate(("mm:ss", "[h]:mm:ss", "mm:ss.0", "##0.0E+0", "@"), 45)),
}
_MAX_FORMAT_CHARACTERS = 1000  # Excel allows 255.
_ESCAPE = re.compile(r"_x(00[01][0-9A-F]|005F)_", re.IGNORECASE)
_DURATION = re.compile(r"P(?:(\d+)D)?T?(?:(\d+)H)?(?:(\d+)M)?(?:([\d.]+)S)?")
_ELAPSED = re.compile(r"\[[hms]+\]", re.IGNORECASE)
_TRUE = ("1", "true")


class FormattedNumber(str):
    """A number as the sheet shows it. An option wants `plain`: 0.9, where the sheet has 90%."""

    __slots__ = ("plain",)
    plain: str


class XlsxWorkbook:
    def __init__(self, archive: zipfile.ZipFile) -> None:
        self._package = WorkbookPackage(archive)
        path = self._relationships("")["officeDocument"]
        if path.endswith(".bin"):
            raise InputError("is a binary workbook (.xlsb) inside; save it as .xlsx")
        self._paths = self._relationships(path)
        self._sheets = []
        self._epoch, self._is_stale = EPOCH_1900, False
        for element in self._package.elements(path):
            if element.tag == "sheet" and "id" in element.attrib:
                self._sheets.append(element)
            elif element.tag == "workbookPr" and element.get("date1904") in _TRUE:
                self._epoch = EPOCH_1904
            elif element.tag == "calcPr":
                self._is_stale = element.get("fullCalcOnLoad") in _TRUE
        self._formats = self._read_formats()
        self._strings: list[str] = []
        self._unread_strings = (_text(item) for item in self._part("sharedStrings", "si"))

    def sheets(self) -> Iterator[Sheet]:
        for sheet in self._sheets:
            cells = self._cells(self._paths[sheet.attrib["id"]])
            yield Sheet(sheet.attrib["name"], sheet.get("state", "visible") == "visible", cells)

    def _relationships(self, path: str) -> dict[str, str]:
        """The paths that a file links to, by each link's id and also by its type."""
        folder, name = posixpath.split(path)
        return {
            key: posixpath.normpath(posixpath.join(folder, link.attrib["Target"])).lstrip("/")
            for link in self._package.elements(posixpath.join(folder, "_rels", f"{name}.rels"))
            if link.tag == "Relationship"
            for key in (link.attrib["Id"], posixpath.basename(link.attrib["Type"]))
        }

    def _part(self, kind: str, *tags: str) -> Iterator[Element]:
        """The elements with these tags, from a file that a workbook may lack."""
        if path := self._paths.get(kind):
            yield from (found for found in self._package.elements(path, *tags) if found.tag in tags)

    def _read_formats(self) -> dict[str, str]:
        """The number format of each style, by its index as a cell spells it."""
        lists = {element.tag: element for element in self._part("styles", "numFmts", "cellXfs")}
        codes = _BUILT_IN_FORMATS | {
            int(custom.attrib["numFmtId"]): custom.attrib["formatCode"]
            for custom in lists.get("numFmts", ())
        }
        if max(map(len, codes.values())) > _MAX_FORMAT_CHARACTERS:
            raise ValueError("a number format is too long")
        return {
            str(index): codes.get(int(style.get("numFmtId", 0)), "General")
            for index, style in enumerate(lists.get("cellXfs", ()))
        }

    def _cells(self, path: str) -> Iterator[Cell]:
        row = column = 0
        for element in self._package.elements(path, "c"):
            if element.tag == "row":
                row, column = int(float(element.get("r", row + 1))), 0
            elif element.tag == "c":
                column = _column(element.get("r", "").rstrip("0123456789")) or column + 1
                if len(element) and (text := self._cell_text(element)) != "":
                    yield Cell(row, column, text)

    def _cell_text(self, cell: Element) -> str | None:
        kind, value = cell.get("t", "n"), cell.findtext("v")
        code = self._formats.get(cell.get("s", "0"), "General")
        # Libraries that write a formula leave its value out, or save 0 and ask to recalculate.
        is_blank = not value and (value is None or kind != "str") and kind != "inlineStr"
        if (is_blank or (self._is_stale and value == "0")) and cell.find("f") is not None:
            return None
        if kind == "inlineStr" and (inline := cell.find("is")) is not None:
            text = _text(inline)
        elif not value or kind == "e":
            return value or ""
        elif kind == "s":
            text = self._string(int(value))
        elif kind == "b":
            return "TRUE" if value in _TRUE else "FALSE"
        elif kind == "d" and code == "General":
            return value.replace("T", " ")
        elif kind in ("d", "n"):
            return self._number(self._days(value, code) if kind == "d" else value, code)
        else:
            text = _unescaped(value)
        return (text if code == "General" else number_formats.format_text(text, code)).strip()

    def _string(self, index: int) -> str:
        """A shared string. The table is read only as far as it is needed."""
        while index >= len(self._strings):
            if (text := next(self._unread_strings, None)) is None:
                raise ValueError(f"it lacks the shared string {index}")
            self._strings.append(text)
        return self._strings[index]

    def _number(self, value: str, code: str) -> str:
        # A float shows 15 digits, but what is written as an integer keeps them all.
        is_integer = value.removeprefix("-").isdecimal() and len(value) <= 21
        number = Decimal(value if is_integer else f"{float(value):.15g}")
        if not number.is_finite():
            return "#NUM!"
        if code == "General":
            return number_formats.general(number)
        shown = FormattedNumber(number_formats.format_number(number, code, self._epoch))
        shown.plain = number_formats.general(number)
        return shown

    def _days(self, iso: str, code: str) -> str:
        """An ISO 8601 date, time or duration, as the count of days that other cells hold."""
        if match := _DURATION.fullmatch(iso):
            days, hours, minutes, seconds = map(float, match.groups("0"))
            return str(days + hours / 24 + minutes / 1440 + seconds / 86400)
        if ":" in iso[:4]:
            iso = f"{self._epoch}T{iso.removeprefix('T')}"
        moment = datetime.fromisoformat(iso).replace(tzinfo=None)
        days = (moment - datetime.combine(self._epoch, time())) / timedelta(days=1)
        if self._epoch == EPOCH_1900 and 1 <= days < 61:  # Before Excel's February 29, 1900.
            if _ELAPSED.search(code):
                raise InputError(
                    f"a duration is saved as the date {iso}, which programs count a day apart; "
                    "save the file as an Excel Workbook, not as Strict Open XML"
                )
            days -= 1
        return str(days)


@lru_cache(maxsize=MAX_TABLE_COLUMNS)
def _column(letters: str) -> int:
    """Convert a column's letters to its number: 1 for A, 27 for AA, and 0 for no letters."""
    return 26 * _column(letters[:-1]) + int(letters[-1], 36) - 9 if letters else 0


def _text(item: Element) -> str:
    """A string and its styled runs, without the phonetic guide that Japanese ones carry."""
    parts = [item.findtext("t", "")]
    for run in item.findall("r"):
        text = run.findtext("t", "")
        is_raised = any(align.get("val") == "superscript" for align in run.iter("vertAlign"))
        parts.append(text.translate(SUPERSCRIPTS) if is_raised else text)
    return _unescaped("".join(parts))


def _unescaped(text: str) -> str:
    """Decode escapes such as _x000D_, which Excel writes as XML holds no control characters."""
    if "_x" in text:
        text = _ESCAPE.sub(lambda match: chr(int(match[1], 16)), text)
    return text.replace("\r\n", "\n").replace("\r", "\n")
