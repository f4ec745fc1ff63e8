"""Records from JSON Lines, or from a JSON list."""

import json
import math
import re
from collections.abc import Iterator
from typing import Any

from speechqueue.jobs.manifests.columns import Layout
from speechqueue.jobs.manifests.source import Source, lines
from speechqueue.storage.errors import InputError

Record = dict[str, Any]


class _Decimal(float):
    """A JSON number that remembers its spelling, so that the id 1.10 does not become 1.1."""

    def __init__(self, typed: str) -> None:
        self.typed = typed


_JSON = json.JSONDecoder(parse_float=_Decimal, strict=False)
_NOT_BLANK = re.compile(r"\S")
_SPANS_LINES = re.compile(r"\s*(\[\s*[{\]]|\{\s*\n)")


def records(source: Source) -> Iterator[tuple[str, Record | str]]:
    """Each record's origin, and the record or what is wrong with it."""
    if _SPANS_LINES.match(source.text):
        try:
            items = list(_items(source.text))
        except (ValueError, RecursionError) as error:
            raise InputError(f"{source.name}: {_not_json(str(error))}") from None
        for number, value in enumerate(items, 1):
            yield f"{source.name}, item {number}", _record(value)
        return
    for number, line in enumerate(lines(source.text), 1):
        if line := line.strip():
            try:
                record = _record(_JSON.decode(line))
            except (ValueError, RecursionError) as error:
                record = _not_json(str(error).replace("line 1 ", ""))
            yield f"{source.name}, row {number}", record


def cells(record: Record, layout: Layout) -> list[Any]:
    """The values, with those of fields as a table would hold them. Extra ones keep their types."""
    values = list(record.values())
    for index in layout.fields.values():
        match value := values[index]:
            case None:
                values[index] = ""
            case str():
                values[index] = value.strip()
            case _Decimal():
                values[index] = value.typed
            case float() if math.isnan(value):  # How pandas spells an empty cell.
                values[index] = ""
            case int() if not isinstance(value, bool):
                values[index] = str(value)
    return values


def _items(text: str) -> Iterator[object]:
    """Those of a list, or objects that follow one another over many lines, as `jq` prints them."""
    position = 0
    while start := _NOT_BLANK.search(text, position):
        value, position = _JSON.raw_decode(text, start.start())
        yield from value if isinstance(value, list) else [value]


def _record(value: object) -> Record | str:
    return value if isinstance(value, dict) else 'not an object such as {"id": "a", "text": "Hi."}'


def _not_json(reason: str) -> str:
    return f"not JSON ({reason}); write one object a line"
