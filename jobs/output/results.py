"""Result rows as CSV that a spreadsheet opens without running any of it."""

import csv
import json
import re
from collections.abc import Collection, Iterable, Mapping
from contextlib import suppress
from dataclasses import fields
from datetime import datetime
from itertools import chain, takewhile
from pathlib import Path
from typing import IO

from speechqueue.domain.reports.results import Result

# Every version has written these.
_FIRST_COLUMNS = list(takewhile("extra".__ne__, (field.name for field in fields(Result))))
_MAX_CELL_UNITS = 32_767  # UTF-16 units. Excel spills a longer cell into the rows below.
_FORMULA = re.compile(r"\s*[=+\-@＝＋－＠]|[\t\r]")


def write_csv(
    rows: Iterable[Mapping[str, object]], file: IO[str], columns: Iterable[str] = ()
) -> None:
    """Write a header and the rows. Each key of a row's `extra` becomes a column, after the rest.

    `columns` are in the header even if there are no rows.
    """
    rows = list(rows)  # The last row may bring a new column.
    columns = [name for name in dict.fromkeys(chain(columns, *rows)) if name != "extra"]
    extras = list(dict.fromkeys(name for row in rows for name in _extra(row)))
    header = list(columns)
    for name in extras:
        while name in header:
            name = f"extra_{name}"
        header.append(name)
    # Quoting all text also keeps it in one cell where the locale's separator is the semicolon.
    writer = csv.writer(file, quoting=csv.QUOTE_NONNUMERIC)
    if header:
        writer.writerow(map(_cell, header))
    for row in rows:
        values = {**row, "warnings": "; ".join(warnings_of(row))}
        writer.writerow(map(_cell, [*map(values.get, columns), *map(_extra(row).get, extras)]))


def path_columns(names: Iterable[str], present: Collection[str]) -> dict[str, str | None]:
    """Make a job's `path`, and for each further file a column such as `path_srt`."""
    columns: dict[str, str | None] = {}
    for name in names:
        column = f"path_{name.rpartition('.')[2]}" if columns else "path"
        path = f"./{name}" if _FORMULA.match(name) else name  # A leading `'` would break it.
        columns.setdefault(column, path if name in present else None)
    return columns


def has_our_header(path: Path) -> bool:
    """Whether a file opens with the result columns, also once a spreadsheet has saved it again."""
    with suppress(OSError), path.open(encoding="utf-8-sig", errors="replace") as file:
        return re.findall(r"\w+", file.readline(4096))[: len(_FIRST_COLUMNS)] == _FIRST_COLUMNS
    return False


def warnings_of(row: Mapping[str, object]) -> list[str]:
    warnings = row.get("warnings")
    return list(warnings) if isinstance(warnings, list | tuple) else []


def _extra(row: Mapping[str, object]) -> Mapping[str, object]:
    extra = row.get("extra")
    return extra if isinstance(extra, Mapping) else {}


def _cell(value: object) -> object:
    match value:
        case None | int() | float():
            return value
        case datetime():
            return value.isoformat()
        case list() | dict():
            value = json.dumps(value, ensure_ascii=False)
    text = str(value)[: _MAX_CELL_UNITS + 1].replace("\0", "\ufffd")
    if _FORMULA.match(text):
        text = f"'{text}"
    if len(text) > _MAX_CELL_UNITS // 2:
        units = text.encode("utf-16-le")
        if len(units) > 2 * _MAX_CELL_UNITS:
            return units[: 2 * _MAX_CELL_UNITS - 2].decode("utf-16-le", "ignore") + "…"
    return text
