"""Records from JSON Lines, or from a JSON list, decoded one at a time so that a limit stops it."""

import json
import math
import re
from collections.abc import Iterator
from decimal import Decimal
from numbers import Integral, Real
from typing import Any

from speechqueue.domain.errors import InputError
from speechqueue.domain.limits import (
    MAX_JSON_VALUES,
    MAX_RECORD_BYTES,
    MAX_TABLE_COLUMNS,
    MAX_TABLE_ROWS,
)
from speechqueue.jobs.inputs.source import Source, check_limit
from speechqueue.jobs.inputs.tables.columns import ColumnMap

Record = dict[str, Any]


class _Decimal(float):
    """A JSON number that remembers its spelling, so that the id 1.10 does not become 1.1."""

    __slots__ = ("typed",)

    def __init__(self, typed: str) -> None:
        self.typed = typed


_JSON = json.JSONDecoder(parse_float=_Decimal, strict=False)
_BLANK = r"[\s\ufeff]*+"  # Files that were joined keep their BOMs.
_LINE = re.compile(rf"{_BLANK}(.+)")
_BEFORE_VALUE = re.compile(rf"{_BLANK}(?:\[\s*+\]{_BLANK})*+(\[\s*+)?")
_AFTER_ITEM = re.compile(r"\s*+(?:(,)\s*+|\])")
_SPANS_LINES = re.compile(r"\s*+(\[\s*+[{\]]|\{[^\S\n]*+\n)")
_TOO_LARGE = f"past the limit of {MAX_RECORD_BYTES >> 20} MB an object; write one object a line"


def records(source: Source) -> Iterator[tuple[str, Record | str]]:
    """Each record's origin, and the record or what is wrong with it."""
    values = 0
    read = _items if _SPANS_LINES.match(source.text) else _lines
    for rows, (origin, record) in enumerate(read(source), 1):
        keys = record if isinstance(record, dict) else {}
        values += _count_values(keys)
        check_limit(origin, rows, MAX_TABLE_ROWS, "rows a file")
        check_limit(origin, values, MAX_JSON_VALUES, "values a file")
        check_limit(origin, len(keys), MAX_TABLE_COLUMNS, "keys an object")
        yield origin, record


def cells(record: Record, layout: ColumnMap) -> list[Any]:
    """The values, with those of fields as a table would hold them. Extra ones keep their types."""
    values = list(record.values())
    for index in layout.fields.values():
        values[index] = _cell(values[index])
    return [native(value) for value in values]


def _cell(value: object) -> object:
    match value:
        case str():
            return value.strip()
        case _Decimal():
            return value.typed
        case bool():
            return value
        case Integral() | Decimal() if value == value:
            return str(value)
        case Real() if math.isfinite(value):  # pandas makes floats of a column of ids with a gap.
            return str(value).removesuffix(".0")
        case Real() | Decimal() if value != value:  # NaN, which is how it spells that gap.
            return ""
    return "" if native(value) is None else value


def native(value: Any) -> Any:
    """NumPy's values and pandas' missing ones as Python's own, without importing either."""
    if type(value).__name__ in ("NAType", "NaTType"):
        return None
    return value.tolist() if type(value).__module__ == "numpy" else value


def _lines(source: Source) -> Iterator[tuple[str, Record | str]]:
    text, number, position = source.text, 1, 0
    while line := _LINE.match(text, position):
        number += text.count("\n", position, line.start(1))
        origin, position = f"{source.name}, row {number}", line.end()
        if position - line.start(1) > MAX_RECORD_BYTES:
            raise InputError(f"{origin}: {_TOO_LARGE}")
        try:
            record = _record(_JSON.decode(line[1].rstrip()))
        except (ValueError, RecursionError) as error:
            record = _not_json(str(error).replace("line 1 ", ""))
        yield origin, record


def _items(source: Source) -> Iterator[tuple[str, Record | str]]:
    """Yield the records of a list, or of objects that each span lines, as `jq` prints them."""
    number = 1
    try:
        for value in _values(source.text):
            yield f"{source.name}, item {number}", _record(value)
            number += 1
    except InputError as error:
        raise InputError(f"{source.name}, item {number}: {error}") from None
    except (ValueError, RecursionError) as error:
        raise InputError(f"{source.name}: {_not_json(str(error))}") from None


def _values(text: str) -> Iterator[object]:
    position, in_list = 0, False
    while True:
        if not in_list and (before := _BEFORE_VALUE.match(text, position)):
            position, in_list = before.end(), bool(before[1])
        if not in_list and position == len(text):
            return
        value, position = _decode(text, position)
        yield value
        if in_list:
            if not (after := _AFTER_ITEM.match(text, position)):
                raise json.JSONDecodeError("Expecting ',' delimiter", text, position)
            position, in_list = after.end(), bool(after[1])


def _decode(text: str, start: int) -> tuple[object, int]:
    """The value at `start`, and where it ends. The decoder sees only as much as it needs."""
    for size in (1 << 12, 1 << 16, 1 << 20, MAX_RECORD_BYTES):
        try:
            value, length = _JSON.raw_decode(text[start : start + size])
        except json.JSONDecodeError as error:
            at_the_cut = error.pos > size - 16 or error.msg.startswith("Unterminated string")
            if not at_the_cut or start + size >= len(text):
                raise json.JSONDecodeError(error.msg, text, start + error.pos) from None
        else:
            return value, start + length
    raise InputError(_TOO_LARGE)


def _count_values(record: Record) -> int:
    """Count a record's values at any depth."""
    values = list(record.values())
    for value in values:
        if isinstance(value, (dict, list)):
            values += value.values() if isinstance(value, dict) else value
    return len(values)


def _record(value: object) -> Record | str:
    return value if isinstance(value, dict) else 'not an object such as {"id": "a", "text": "Hi."}'


def _not_json(reason: str) -> str:
    return f"not JSON ({reason}); write one object a line"
