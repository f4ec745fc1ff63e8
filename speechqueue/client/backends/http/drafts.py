"""A submission on its way to a server: the files' bytes, which the server reads as we would."""

import json
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from decimal import Decimal
from numbers import Real
from typing import Any, Literal, cast

from speechqueue.domain.limits import MAX_SUBMISSION_JOBS, MAX_TABLE_ROWS
from speechqueue.domain.options import SubmitValues
from speechqueue.domain.submissions import Cases
from speechqueue.jobs.inputs.files import Files, Input, load_inputs
from speechqueue.jobs.inputs.source import Source, limit_error, load_lexicon
from speechqueue.jobs.inputs.tables.json_lines import native
from speechqueue.jobs.request import Request
from speechqueue.jobs.submitting.options import check_options

_JSON_VALUES = frozenset({str, int, float, bool, type(None)})

_PackedInput = (
    str
    | tuple[Literal["row"], dict[str, Any], list[str]]
    | tuple[Literal["request"], dict[str, Any]]
    | tuple[Literal["files"], Files]
    | None
)
"""No kind can stand for a path, which the server would open. A row names its `_Foreign` values."""


@dataclass(frozen=True)
class PackedDraft:
    inputs: list[_PackedInput]
    options: dict[str, Any]
    lexicon: dict[str, str] | None
    lexicon_file: Source | None
    cases: Cases | None

    def unpack(self) -> tuple[Iterable[Input], SubmitValues, Cases | None]:
        """Return the arguments that `pack` was given."""
        values = {**self.options, "lexicon": self.lexicon_file or self.lexicon}
        return map(_unpack_input, self.inputs), cast(SubmitValues, values), self.cases


def pack(inputs: Input | Iterable[Input], values: SubmitValues, cases: Cases | None) -> PackedDraft:
    """Check the options and load the files, which is all that needs no database."""
    options, lexicon = check_options(values), values.get("lexicon") or {}
    entries = dict(lexicon) if isinstance(lexicon, Mapping) else None
    file = None if isinstance(lexicon, Mapping) else load_lexicon(lexicon)
    packed: list[_PackedInput] = []
    for item in load_inputs(inputs):
        if len(packed) == (MAX_TABLE_ROWS if options.reading.skip_empty else MAX_SUBMISSION_JOBS):
            limit = f"{MAX_SUBMISSION_JOBS:,} jobs a submission"
            raise limit_error(f"request {len(packed) + 1}", limit, "submit it in parts")
        packed.append(_pack_input(item))
    return PackedDraft(packed, options.as_json(), entries, file, cases)


def _pack_input(item: object) -> _PackedInput:
    if isinstance(item, str):
        return item
    if isinstance(item, Files):
        return "files", item
    if isinstance(item, Request):
        return "request", {name: getattr(item, name) for name in item.model_fields_set}
    if not isinstance(item, Mapping):
        return None
    row, foreign = {str(name): value for name, value in item.items()}, []
    for name, value in row.items():
        if type(value) not in _JSON_VALUES:
            row[name] = _as_json(value)
            if isinstance(row[name], str) and not isinstance(value, str | Decimal):
                foreign.append(name)
    return "row", row, foreign


def _as_json(value: object) -> object:
    """Convert a cell that comes from pandas, say, to what reading it here would make of it."""
    if isinstance(value, Real | Decimal) and value != value:
        return None
    if type(value).__name__ in ("float16", "float32"):  # Or 1.1 would become 1.100000023.
        return float(str(value))
    value = dict(value) if isinstance(value, Mapping) else native(value)
    return json.loads(json.dumps(value, default=str))


def _unpack_input(item: _PackedInput) -> Any:
    if item is None or isinstance(item, str):
        return item
    if item[0] == "row":
        return item[1] | {name: _Foreign(str(item[1].get(name))) for name in item[2]}
    return Request.model_validate(item[1]) if item[0] == "request" else item[1]


@dataclass(frozen=True)
class _Foreign:
    """A value that JSON lacks, such as a date. It is stored as its text, but is never spoken."""

    text: str

    def __repr__(self) -> str:
        return self.text
