"""From a table's rows to requests: CSV, workbooks, LJSpeech and JSON Lines."""

import re
import zipfile
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import chain, islice
from typing import Any

from speechqueue.domain.errors import InputError
from speechqueue.domain.limits import MAX_WORKBOOK_CELLS
from speechqueue.domain.wording import count, some_of
from speechqueue.jobs.inputs.manifest import Manifest
from speechqueue.jobs.inputs.options import ReadOptions
from speechqueue.jobs.inputs.source import Row, Source
from speechqueue.jobs.inputs.tables import delimited, json_lines, ljspeech
from speechqueue.jobs.inputs.tables.columns import HEADER_ROWS, ColumnMap, Columns, option_value
from speechqueue.jobs.inputs.tables.workbooks import NO_SAVED_VALUE, plain, sheets

_FAILED_FORMULA = re.compile(r"#(NAME\?|N/A|REF!|VALUE!|DIV/0!|NUM!|ERROR!)|Err:\d{3}")
_UNSAVED = "#UNSAVED!"
_MAX_LAYOUTS_CHECKED = 100


class TableReader:
    """Adds the rows of one source to a manifest."""

    def __init__(
        self, source: Source, options: ReadOptions, manifest: Manifest, digits: str = "-######"
    ) -> None:
        """Start reading `source`. `digits` follow its stem in the ids that we number."""
        self.columns = Columns(options.text_column, options.id_column)
        self._source = source
        self._options = options
        self._manifest = manifest
        self._digits = digits
        self._rows_seen = self._empty_rows = 0
        self._layouts: dict[tuple[str, ...], ColumnMap] = {}
        self._warned: set[str] = set()

    def read_delimited(self) -> None:
        name, text = self._source.name, self._source.text
        if found := find_header(text, self.columns):
            self._read_table(name, list(delimited.split_rows(text, found[0])), found[1].number)
        elif ljspeech.is_likely(text) and self.columns == Columns():
            self.read_ljspeech()
        elif text.strip():
            rows = delimited.samples(text)[delimited.guess_delimiter(text)]
            raise self.columns.no_text_column(name, _widest(rows))

    def read_workbook(self) -> None:
        """Read the sheet that was asked for, or else every visible one that has a text column."""
        passed: dict[str, list[str]] = {}
        found = False
        with self._source.archive() as archive:
            for sheet, rows in self._chosen_sheets(archive):
                origin = f"{self._source.name}, sheet {sheet!r}"
                first = list(islice(rows, HEADER_ROWS))
                if header := self.columns.header(first):
                    found = True
                    self._read_table(origin, chain(first, rows), header.number, ragged=True)
                elif first:
                    passed[origin] = _widest(first)
        if passed and not found:
            raise self.columns.no_text_column(*next(iter(passed.items())))
        self._manifest.warnings += [f"{origin}: skipped; no text column" for origin in passed]

    def _chosen_sheets(self, archive: zipfile.ZipFile) -> Iterator[tuple[str, Iterator[Row]]]:
        if (wanted := self._options.sheet) is None:
            yield from sheets(archive, unsaved=_UNSAVED)
            return
        names = []
        for name, rows in sheets(archive, hidden=True, unsaved=_UNSAVED):
            if name.strip().casefold() == wanted.strip().casefold():
                # Or one sheet's numbered jobs would replace another's in their batch.
                self._digits = f"-{name.strip()}{self._digits}"
                yield name, rows
                return
            names.append(name)
        raise InputError(f"has no sheet {wanted!r:.60}; its sheets are {some_of(names)}")

    def read_ljspeech(self) -> None:
        """Read `id|text`, or `id|transcription|text`."""
        text = self._source.text
        first = [row.cells for row in islice(ljspeech.rows(text), 1000)]
        widths = Counter(map(len, first))
        three = widths[3] > widths[2]
        if 2 * sum(len(row) == 3 and len(row[1]) > 2 * len(row[2]) for row in first) > len(first):
            self._manifest.warnings.append(
                f"{self._source.name}: the last column is spoken, though the middle one is longer; "
                "to speak that, add a header such as id|text|note"
            )
        layout = ColumnMap(
            {"id": 0, "text": 1 + three}, {"transcription": 1} if three else {}, set()
        )
        for number, cells in delimited.limit_rows(ljspeech.rows(text)):
            origin = f"{self._source.name}, row {number}"
            if len(cells) > 2 + three:
                self._manifest.refuse(origin, "has more '|' than other rows; remove the extra")
            elif len(cells) == 1 and not self._options.skip_empty:
                self._manifest.refuse(origin, "has no text; write each row as id|text")
            else:
                self._add(origin, layout, [*cells[:2], cells[-1]] if cells[1:] else [""] * 3, {})

    def read_json(self) -> None:
        """Read one object a line, or one list of objects."""
        # All are decoded first, since that is the quick way to find that there are too many.
        for origin, record in list(json_lines.records(self._source)):
            if isinstance(record, str):
                self._manifest.refuse(origin, record)
            else:
                self._read_record(origin, record, {})

    def read_row(self, origin: str, row: Mapping[Any, Any]) -> None:
        """Read a dict as the same JSON object would be. As in a `Request`, it may have `extra`."""
        record = {str(key): value for key, value in row.items()}
        extra = record.pop("extra", None) if isinstance(row.get("extra"), Mapping | None) else None
        self._read_record(origin, record, extra or {})

    def read_text(self, text: str) -> None:
        self._rows_seen += 1
        numbering = self._source.numbering(self._digits, self._rows_seen)
        self._manifest.add(f"text {self._rows_seen}", {"text": text}, numbering)

    def refuse(self, origin: str, problem: str) -> None:
        """Count a row that cannot be read at all, so that later ones keep their numbers."""
        self._rows_seen += 1
        self._manifest.refuse(origin, problem)

    def finish(self) -> None:
        if self._empty_rows:
            rows = count(self._empty_rows, "row")
            self._manifest.warnings.append(f"{self._source.name}: skipped {rows} with no text")

    def _read_record(self, origin: str, record: dict[str, Any], extra: Mapping[str, Any]) -> None:
        if record.get("id", "") is None:
            del record["id"]
        if (names := tuple(record)) not in self._layouts:
            try:
                self._layouts[names] = self.columns.layout(names, origin)
            except InputError as error:
                self.refuse(origin, str(error).removeprefix(f"{origin}: "))
                return
            if len(self._layouts) <= _MAX_LAYOUTS_CHECKED:
                self._warn(self._source.name, self._layouts[names])
        layout = self._layouts[names]
        self._add(origin, layout, json_lines.cells(record, layout), extra)

    def _read_table(
        self, name: str, rows: Iterable[Row], header_number: int, *, ragged: bool = False
    ) -> None:
        """Add a table's rows. Unless `ragged`, cells past the header betray a stray delimiter."""
        rows = (row for row in rows if row.number >= header_number)
        header = next(rows).cells
        width = len(header)
        layout = self.columns.layout(header, name)
        self._warn(name, layout)
        missing = 0
        for number, cells in rows:
            origin = f"{name}, row {number}"
            if (missing := missing + width - len(cells)) > MAX_WORKBOOK_CELLS:
                raise InputError(
                    f"{origin}: past the limit of {MAX_WORKBOOK_CELLS:,} cells that its header "
                    "names and its rows lack; delete the columns that are not needed"
                )
            beyond = {f"column {i + 1}": cells[i] for i in range(width, len(cells)) if cells[i]}
            if not cells:
                self._manifest.refuse(origin, delimited.BAD_QUOTES)
            elif beyond and not ragged:
                self._manifest.refuse(
                    origin,
                    f"has {len(cells)} cells, but the header has {width}; "
                    'put a text that holds the separator in "…"',
                )
            elif cells != header:  # Files that were joined repeat their header.
                self._add(origin, layout, cells + [""] * (width - len(cells)), beyond)

    def _add(
        self, origin: str, layout: ColumnMap, cells: Sequence[Any], beyond: Mapping[str, Any]
    ) -> None:
        self._rows_seen += 1
        if self._options.skip_empty and cells[layout.fields["text"]] == "":
            self._empty_rows += 1
            return
        try:
            fields = _fields(layout, cells)
        except InputError as error:
            self._manifest.refuse(origin, str(error))
            return
        extra = {n: cells[i] for n, i in layout.extra.items() if cells[i] or i not in layout.blank}
        if extra or beyond:
            fields["extra"] = {**extra, **beyond}
        # Counting jobs, not lines, keeps these ids when a title or an empty row is added.
        self._manifest.add(origin, fields, self._source.numbering(self._digits, self._rows_seen))

    def _warn(self, name: str, layout: ColumnMap) -> None:
        new = [w for text in layout.warnings() if (w := f"{name}: {text}") not in self._warned]
        self._warned.update(new)
        self._manifest.warnings += new


def find_header(text: str, columns: Columns) -> tuple[str, Row] | None:
    """The delimiter that reveals a header, and that header."""
    found = [
        (delimiter, header)
        for delimiter, rows in delimited.samples(text).items()
        if (header := columns.header(rows))
    ]
    if not found:
        return None
    delimiter, header = max(
        found, key=lambda pair: (columns.count_known(pair[1]), -pair[1].number, len(pair[1].cells))
    )
    opens_file = delimiter == "|" and header.number == 1
    if columns.count_known(header) == 1 and not opens_file and ljspeech.is_likely(text):
        return None  # One of its sentences merely holds the word "text".
    return (delimiter if len(header.cells) > 1 else delimited.ONE_COLUMN), header


def _widest(rows: list[Row]) -> list[str]:
    """The likeliest header, for a message."""
    return max((row.cells for row in rows), key=lambda cells: sum(map(bool, cells)), default=[])


def _fields(layout: ColumnMap, cells: Sequence[Any]) -> dict[str, Any]:
    fields: dict[str, Any] = {}
    for field, index in layout.fields.items():
        cell = cells[index]
        if cell == _UNSAVED:
            raise InputError(NO_SAVED_VALUE)
        if field in ("id", "text"):
            fields[field] = cell
        elif cell != "":
            needs_parsing = field != "title" and isinstance(cell, str)
            fields[field] = option_value(field, plain(cell)) if needs_parsing else cell
    if not isinstance(fields["text"], str):
        raise InputError("the text is not a string; put it in quotation marks")
    if not fields["text"]:
        raise InputError("the text is empty; fill it in, or pass over such rows with --skip-empty")
    if _FAILED_FORMULA.fullmatch(fields["text"]):
        raise InputError(f"the text is the spreadsheet error {fields['text']}; mend the cell")
    return fields
