"""Rows from CSV and its relatives, whichever program and locale saved them."""

import csv
import re
from collections.abc import Iterable, Iterator
from itertools import count, islice

from speechqueue.domain.limits import MAX_SUBMISSION_BYTES, MAX_SUBMISSION_JOBS, MAX_TABLE_ROWS
from speechqueue.jobs.inputs.source import Row, check_limit, lines
from speechqueue.jobs.inputs.tables.columns import HEADER_ROWS

ONE_COLUMN = "\x1f"
"""A delimiter that no text holds, so that commas stay in the cell."""

_DELIMITERS = "\t|;,"  # Rarest in prose first, which settles ties.
_SEP_LINE = re.compile(r'"?sep=([^\w\n"])"?[,;\t ]*\n', re.IGNORECASE)
_FIRST_CELL = re.compile(
    r"""[^,;|]*+ \|                                # A bar,
    | [^,;|]*+ [,;] (?! \d{3}\b ) "? [^\s"'”’]     # a comma with no space after it,
    | "[^"]*+" [,;] \S                             # or after a quoted cell,
    | (?= [^\s,;]*[\d_/] ) [\w/.-]++ [,;] \s       # or any comma after what looks like an id.
    """,
    re.VERBOSE,
)
_SAMPLE_CHARACTERS = 1 << 16

csv.field_size_limit(max(csv.field_size_limit(), MAX_SUBMISSION_BYTES))

BAD_QUOTES = (
    'a quotation mark is left open or out of place; put the whole cell in "…" '
    "and double each quotation mark inside it"
)


def split_rows(text: str, delimiter: str) -> Iterator[Row]:
    """The rows that hold something. One whose quotes cannot be parsed has no cells."""
    if declared := _SEP_LINE.match(text):
        text = text[declared.end() :]
    quoted = delimiter in ",;" or _follows_quoting_rules(text, delimiter)
    return limit_rows(_parse(text, delimiter, quoted=quoted))


def limit_rows(rows: Iterable[Row]) -> Iterator[Row]:
    """Refuse too many rows, as even those with no job take time. The error names no file."""
    for rows_read, row in enumerate(rows, 1):
        check_limit(None, rows_read, MAX_TABLE_ROWS, "rows a file", "split it")
        yield row


def samples(text: str) -> dict[str, list[Row]]:
    """The first rows, as each delimiter that the file may have would split them."""
    declared = _SEP_LINE.match(text)
    return {
        delimiter: list(islice(split_rows(text[:_SAMPLE_CHARACTERS], delimiter), HEADER_ROWS))
        for delimiter in (declared[1] if declared else _DELIMITERS)
    }


def guess_delimiter(text: str) -> str:
    """The delimiter that splits the most rows, for a table with no known header to go by."""
    split = samples(text)
    return max(split, key=lambda delimiter: sum(len(row.cells) > 1 for row in split[delimiter]))


def looks_tabular(text: str) -> bool:
    """Whether the first lines are parted as a table's are, and as those of prose rarely are."""
    filled = filter(None, map(str.strip, lines(text[:_SAMPLE_CHARACTERS])))
    first = list(islice(filled, HEADER_ROWS))
    tabs = {line.count("\t") for line in first}
    parted = sum(bool(_FIRST_CELL.match(line)) for line in first)
    return len(first) > 1 and ((len(tabs) == 1 and tabs != {0}) or parted > 0.75 * len(first))


def _follows_quoting_rules(text: str, delimiter: str) -> bool:
    """Tell whether cells are quoted, as by Excel. In Google Sheets' TSV a quote is just text."""
    return '"' in text and all(
        row.cells and not any("\n" in cell and delimiter in cell for cell in row.cells)
        for row in islice(_parse(text, delimiter, quoted=True), HEADER_ROWS + MAX_SUBMISSION_JOBS)
    )


def _parse(text: str, delimiter: str, *, quoted: bool) -> Iterator[Row]:
    reader = csv.reader(
        lines(text),
        delimiter=delimiter,
        quoting=csv.QUOTE_MINIMAL if quoted else csv.QUOTE_NONE,
        skipinitialspace=True,
        strict=True,
    )
    for number in count(1):
        try:
            cells = [cell.strip() for cell in next(reader)]
        except StopIteration:
            return
        except csv.Error:
            yield Row(number, [])
        else:
            if any(cells):
                yield Row(number, cells)
