"""Which column is which, and what an option's cell means."""

import difflib
import re
import unicodedata
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Literal, get_args, get_origin

from speechqueue.domain.errors import InputError
from speechqueue.jobs.inputs.source import Row
from speechqueue.jobs.request import Options

HEADER_ROWS = 30
"""How many rows that hold something are searched for the header."""

_TYPES = {name: field.annotation for name, field in Options.model_fields.items()}
_CHOICES = {
    name
    for name, kind in _TYPES.items()
    if any(get_origin(part) is Literal for part in (kind, *get_args(kind)))
}
# Spreadsheets save a boolean cell in their own language.
_TRUE = "wahr vrai verdadero vero verdadeiro waar sant sand sann tosi prawda pravda igaz истина"
_FALSE = "falsch faux falso onwaar falskt falsk usann epätosi fałsz nepravda hamis ложь"
_BOOLEANS = dict.fromkeys(_TRUE.split(), "true") | dict.fromkeys(_FALSE.split(), "false")


def _key(name: str) -> str:
    """Normalise a name, so that `Sentence Pause`, `sentence-pause` and `sentencePause` are one."""
    return re.sub(r"[\s_\-\ufeff\u200b]+", "", name).casefold()


_FIELDS = {_key(name): name for name in (*_TYPES, "title")}


@dataclass(frozen=True)
class Columns:
    """The user's names for the text and id columns, where they are not `text` and `id`."""

    text: str | None = None
    id: str | None = None

    def header(self, rows: Iterable[Row]) -> Row | None:
        """The row that names the text column. What stands above it is a title."""
        text = _key(self.text or "text")
        named = [row for row in rows if text in map(_key, row.cells)]
        # A title such as "Text" names the column too, but the header then names another.
        return next((row for row in named if self.count_known(row) > 1), next(iter(named), None))

    def count_known(self, row: Row) -> int:
        known = {_key(self.text or "text"), _key(self.id or "id"), *_FIELDS}
        return len(known.intersection(map(_key, row.cells)))

    def layout(self, names: Sequence[str], origin: str) -> "ColumnMap":
        """Place each of `names`, or refuse a header that leaves the meaning open."""
        text_key, id_key = _key(self.text or "text"), _key(self.id or "id")
        fields: dict[str, int] = {}
        extra: dict[str, int] = {}
        for index, name in enumerate(names):
            key = _key(name)
            mapped = [field for field, its in (("text", text_key), ("id", id_key)) if key == its]
            for field in mapped or ([_FIELDS[key]] if key in _FIELDS else []):
                if fields.setdefault(field, index) != index:
                    raise InputError(f"{origin}: two columns are named {name!r}; rename one")
            if not mapped and _FIELDS.get(key) not in _TYPES:
                unique = name and name not in extra
                extra[name if unique else f"{name or 'column'} {index + 1}"] = index
        if "text" not in fields:
            raise self.no_text_column(origin, names)
        if self.id and "id" not in fields:
            raise InputError(
                f"{origin}: no column is named {self.id!r}; "
                f"give --id-column one of {_listed(names)}"
            )
        return ColumnMap(fields, extra, blank={i for i, name in enumerate(names) if not name})

    def no_text_column(self, origin: str, names: Sequence[str]) -> InputError:
        return InputError(
            f"{origin}: no column is named {self.text or 'text'!r} (found {_listed(names)}); "
            "add a header or key with that name, or choose another with --text-column"
        )


@dataclass(frozen=True)
class ColumnMap:
    """Where a table keeps each thing, as indexes into a row."""

    fields: dict[str, int]
    """By the name of the request's field."""
    extra: dict[str, int]
    """By the user's name for the column."""
    blank: set[int]
    """The columns with no name, which are kept only where they hold something."""

    def warnings(self) -> list[str]:
        """A warning for each column that looks meant for a field, and would be ignored."""
        warnings = []
        for name in self.extra:
            key = _key(name)
            near = [_FIELDS[match] for match in difflib.get_close_matches(key, _FIELDS, 1, 0.8)]
            if near and near[0] not in self.fields:
                warnings.append(f"the column {name!r} sets no option; did you mean {near[0]!r}?")
            elif "id" not in self.fields and re.search(r"(id|name|key|file)$", key):
                warnings.append(f"jobs are numbered; to name them by {name!r}, use --id-column")
        return warnings


@lru_cache(maxsize=1024)
def option_value(field: str, cell: str) -> str:
    """An option's cell in the spelling that `Options` takes, whatever the locale."""
    kind = _TYPES.get(field)
    if kind is bool:
        return _BOOLEANS.get(cell.lower(), cell)
    if kind in (int, float, float | None):
        cell = unicodedata.normalize("NFKC", cell).replace("−", "-")
        cell = re.sub(r"(?<=\d)[ '’](?=\d{3})", "", cell)
    if kind is int:
        if re.fullmatch(r"[-+]?[1-9]\d{0,2}([.,]\d{3})+", cell):
            raise InputError(f"{field}: {cell!r} depends on the locale; write digits only")
        return re.sub(r",(0+)$", r".\1", cell)
    if kind in (float, float | None):
        # No such option reaches 1,000, so a comma can only be a decimal mark.
        return cell.replace(",", ".")
    return cell.lower() if field in _CHOICES else cell


def _listed(names: Sequence[str]) -> str:
    return ", ".join(f"{name!r:.40}" for name in names[:12] if name) or "nothing"
