"""Rows from XLSX and ODS, streamed, with each cell as the sheet shows it.

A few bytes of either can stand for millions of cells, so they are counted before a row is built.
"""

import zipfile
from collections.abc import Iterator
from itertools import groupby
from operator import attrgetter

from speechqueue.domain.errors import InputError
from speechqueue.domain.limits import (
    MAX_SUBMISSION_BYTES,
    MAX_TABLE_COLUMNS,
    MAX_TABLE_ROWS,
    MAX_WORKBOOK_CELLS,
)
from speechqueue.jobs.inputs.source import Row, check_limit, limit_error
from speechqueue.jobs.inputs.tables.workbooks import ods, xlsx
from speechqueue.jobs.inputs.tables.workbooks.spreadsheet_xml import Sheet

NO_SAVED_VALUE = "a formula has no saved value; open the file in Excel or LibreOffice and save it"


def sheets(
    archive: zipfile.ZipFile, *, hidden: bool = False, unsaved: str | None = None
) -> Iterator[tuple[str, Iterator[Row]]]:
    """The name and rows of each visible sheet, and with `hidden` of the others too.

    Taking the next sheet ends the last one's rows. A formula with no saved value is refused, unless
    `unsaved` is given to stand in for it. An `InputError` from here lacks the file's name.
    """
    reader = _RowReader(unsaved)
    found = False
    all_sheets = ods.sheets(archive) if ods.is_ods(archive) else xlsx.XlsxWorkbook(archive).sheets()
    for sheet in all_sheets:
        if hidden or sheet.is_visible:
            found = True
            yield sheet.name, reader.rows(sheet)
    if not found:
        raise InputError("has no visible sheet; unhide one, or check that it is a spreadsheet")


def plain(cell: str) -> str:
    """A cell without its number format, which is how an option is read."""
    return cell.plain if isinstance(cell, xlsx.FormattedNumber) else cell


class _RowReader:
    """Puts cells into rows, and keeps a workbook's sheets within the limits that they share."""

    def __init__(self, unsaved: str | None) -> None:
        self._unsaved = unsaved
        self._rows = self._cells = self._characters = 0

    def rows(self, sheet: Sheet) -> Iterator[Row]:
        widest = 0  # A short row under a wide header costs as much as a full one.
        for number, cells in groupby(sheet.cells, attrgetter("row")):
            origin = f"sheet {sheet.name!r}, row {number}"
            texts: list[str] = []
            for cell in cells:
                text = self._unsaved if cell.text is None else cell.text
                if text is None:
                    raise InputError(f"{origin}: {NO_SAVED_VALUE}")
                start, stop = cell.column - 1, cell.column - 1 + cell.width
                self._characters += len(text) * cell.width * cell.height
                if stop > MAX_TABLE_COLUMNS:
                    raise limit_error(origin, f"{MAX_TABLE_COLUMNS:,} columns a sheet")
                if self._characters > MAX_SUBMISSION_BYTES:
                    raise limit_error(origin, f"{MAX_SUBMISSION_BYTES >> 20} MB a submission")
                if start > len(texts):
                    texts += [""] * (start - len(texts))
                texts[start:stop] = [text] * cell.width
            widest = max(widest, len(texts))
            self._rows += cell.height
            self._cells += cell.height * widest
            check_limit(origin, self._rows, MAX_TABLE_ROWS, "rows a workbook")
            if self._cells > MAX_WORKBOOK_CELLS:
                width = f"with rows {widest:,} columns wide"
                raise limit_error(origin, f"{MAX_WORKBOOK_CELLS:,} cells a workbook, {width}")
            for repeat in range(cell.height):
                yield Row(number + repeat, texts)
