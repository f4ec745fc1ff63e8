"""LJSpeech's `id|text` lines. They have no header, and a quotation mark in them is just text."""

import csv
import re
from collections.abc import Iterator
from itertools import islice

from speechqueue.jobs.inputs.source import Row, lines

_SAMPLE_ROWS = 30
_SAMPLE_CHARACTERS = 1 << 21
_PREAMBLE = re.compile(r"sep=\|\n|(?:[^|\n]+\|*\n){1,5}\|*\n")  # Or a title, and an empty line.
# Only a CSV writer quotes an id, or doubles the quotation marks inside a quoted cell.
_CSV_QUOTING = re.compile(r'^"[^"|]+"\||\|"[^"]*(?:""[^"]*){1,200}"(?:\||$)')


def rows(text: str) -> Iterator[Row]:
    preamble = _PREAMBLE.match(text)
    skipped = preamble[0].count("\n") if preamble else 0
    for number, line in islice(enumerate(lines(text), 1), skipped, None):
        if line := line.strip().rstrip("| \t"):
            quoted = _CSV_QUOTING.search(line)
            cells = next(csv.reader([line], delimiter="|")) if quoted else line.split("|")
            yield Row(number, [cell.strip() for cell in cells])


def is_likely(text: str) -> bool:
    """Tell whether a file known to be a table is LJSpeech. Its odd rows are then reported."""
    ids = _first_ids(text)
    return bool(ids) and 2 * sum(bool(re.fullmatch(r"[^\t,;]+", id)) for id in ids) >= len(ids)


def is_certain(text: str) -> bool:
    """Tell whether what may be prose is LJSpeech. One odd row must not get all ids read aloud."""
    ids = _first_ids(text)
    plain = sum(bool(re.fullmatch(r"\S+", id)) for id in ids)
    return plain > max(1, len(ids) / 2)


def _first_ids(text: str) -> list[str]:
    """List the first rows' ids, with an empty one for each row that has a single cell."""
    first = islice(rows(text[:_SAMPLE_CHARACTERS]), _SAMPLE_ROWS)
    return [cells[0] if len(cells) > 1 else "" for _, cells in first]
