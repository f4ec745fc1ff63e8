"""A lexicon as users save it: a table of words, and how to say them."""

import logging
from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

from speechqueue.domain.errors import InputError, Problem
from speechqueue.domain.limits import MAX_PROBLEMS
from speechqueue.domain.options import PathLike
from speechqueue.jobs.inputs.encodings import code_page_of
from speechqueue.jobs.inputs.source import Row, Source, load_lexicon, prefix_errors
from speechqueue.jobs.inputs.tables import delimited
from speechqueue.jobs.inputs.tables.columns import HEADER_ROWS
from speechqueue.jobs.inputs.tables.workbooks import sheets
from speechqueue.jobs.text.lexicon import checked_entry
from speechqueue.jobs.text.rules import word_set

log = logging.getLogger(__name__)

_MAX_PROBLEMS_SHOWN = 20
_WORD_HEADERS = word_set("word words term text written grapheme phrase name from original")
_SPOKEN_HEADERS = word_set(
    "respelling pronunciation phonemes phoneme ipa say spoken alias replacement reading sounds to"
)


class _LexiconColumns(NamedTuple):
    """Where a lexicon's header and columns are. The defaults fit a table with no header."""

    header_number: int = 0
    word: int = 0
    spoken: int = 1
    width: int = 2

    def entry(self, cells: list[str]) -> tuple[str, str]:
        if len(cells) > self.width:
            raise InputError(
                f"has {len(cells)} cells, not {self.width}; "
                "quote a cell that holds a comma, or name every column in a header"
            )
        if len(cells) <= max(self.word, self.spoken):
            raise InputError("needs two cells, the word and how to say it, as in word,respelling")
        return checked_entry(cells[self.word], cells[self.spoken])


def read_lexicon(
    file: PathLike | Source, language: str | None = None, warn: Callable[[str], None] = log.warning
) -> dict[str, str]:
    """The entries of a CSV file or workbook. Raises one `InputError` for all of its bad rows.

    A header is optional. It allows a title above it, and other columns. `# ` starts a comment.
    """
    source = load_lexicon(file)
    tables = {
        origin: [row for row in rows if not row.cells[0].startswith("# ")]
        for origin, rows in read_sheets(source, language).items()
    }
    layouts = {origin: found for origin, rows in tables.items() if (found := _find_header(rows))}
    layouts = layouts or dict.fromkeys(list(tables)[:1], _LexiconColumns())
    entries: dict[str, str] = {}
    problems: list[Problem] = []
    for origin, rows in tables.items():
        if layout := layouts.get(origin):
            problems += _add_entries(entries, origin, rows, layout)
        else:
            warn(f"{origin}: skipped; it has no header such as word,respelling")
    if problems or not entries:
        lines = list(map(str, problems[:_MAX_PROBLEMS_SHOWN]))
        if hidden := len(problems) - len(lines):
            lines.append(f"and {hidden:,} more bad rows")
        error = InputError("\n".join(lines) or f"{source.name}: the lexicon has no entries")
        error.problems = problems[:MAX_PROBLEMS]
        raise error
    return entries


def read_sheets(file: PathLike | Source, language: str | None = None) -> dict[str, list[Row]]:
    """The rows of a CSV file in any dialect, or of each sheet, by what messages call it.

    Empty rows are left out, and so are the empty cells to the left and right of the table.
    """
    source = replace(load_lexicon(file), code_page=code_page_of(language))
    path = source.name
    with prefix_errors(source.name):
        if source.is_zip:
            with source.archive() as archive:
                tables = {f"{path}, sheet {name!r}": list(rows) for name, rows in sheets(archive)}
        else:
            delimiter = delimited.guess_delimiter(source.text)
            tables = {path: list(delimited.split_rows(source.text, delimiter))}
    return {origin: _trimmed(origin, rows) for origin, rows in tables.items() if rows}


def _trimmed(origin: str, rows: list[Row]) -> list[Row]:
    filled = [[index for index, cell in enumerate(row.cells) if cell] for row in rows]
    if [] in filled:
        raise InputError(f"{origin}, row {rows[filled.index([])].number}: {delimited.BAD_QUOTES}")
    margin = min(indexes[0] for indexes in filled)
    return [
        Row(number, cells[margin : indexes[-1] + 1])
        for (number, cells), indexes in zip(rows, filled, strict=True)
    ]


def _find_header(rows: list[Row]) -> _LexiconColumns | None:
    for number, cells in rows[:HEADER_ROWS]:
        names = [cell.lower().replace("_", " ").partition(" ")[0] for cell in cells]
        word = [index for index, name in enumerate(names) if name in _WORD_HEADERS]
        spoken = [index for index, name in enumerate(names) if name in _SPOKEN_HEADERS]
        if word and spoken:
            return _LexiconColumns(number, word[0], spoken[0], len(cells))
    return None


def _add_entries(
    entries: dict[str, str], origin: str, rows: list[Row], layout: _LexiconColumns
) -> list[Problem]:
    """Add the rows below the header, and return what is wrong with the bad ones."""
    problems = []
    for number, cells in (row for row in rows if row.number > layout.header_number):
        try:
            word, spoken = layout.entry(cells)
            if (listed := entries.setdefault(word, spoken)) != spoken:
                raise InputError(f"{word!r:.60} is listed already, as {listed!r:.60}; keep one")
        except InputError as error:
            problems.append(Problem(f"{origin}, row {number}", str(error)))
    return problems
