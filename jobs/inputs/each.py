"""The values of `--each`, as in `seed=0..9`. A range stays a range until its jobs are counted."""

import csv
import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from decimal import Decimal
from typing import Annotated, Any

from pydantic import BeforeValidator

from speechqueue.domain.errors import InputError
from speechqueue.domain.limits import MAX_SUBMISSION_JOBS
from speechqueue.domain.options import REQUEST_OPTIONS
from speechqueue.jobs.request import Options

Value = bool | int | float | str
Written = str | list[Value]
"""One option's values: as they follow `=` in the flag, or one by one."""

_NUMBER = r"(-?(?:\d{1,12}(?:\.\d{1,9})?|\.\d{1,9}))"
_RANGE = re.compile(rf"{_NUMBER} *\.\. *{_NUMBER}(?: *\.\. *{_NUMBER})?")
_DASHED_RANGE = re.compile(rf"{_NUMBER} *[-–] *{_NUMBER}")
_NUMERIC = (int, float, float | None)


@dataclass(frozen=True)
class _Range:
    """Decimal numbers, so that steps of 0.1 reach 1.2 and not 1.2000000000000002."""

    first: Decimal
    step: Decimal
    size: int
    prefix: str

    def __len__(self) -> int:
        return self.size

    def __iter__(self) -> Iterator[str]:
        return map(self.at, range(self.size))

    def at(self, index: int) -> str:
        return f"{self.prefix}{(self.first + index * self.step).normalize():f}"


def list_values(option: str, written: Written) -> list[Value]:
    """List an option's checked values in order, each once."""
    values = (value for part in _parse(option, written) for value in part)
    return list(dict.fromkeys(_check_value(option, value) for value in values))


def count_values(option: str, written: Written) -> int:
    """Count them without listing them, and so with any that repeat."""
    return sum(map(len, _parse(option, written)))


def _parse(option: str, written: Written) -> Sequence[_Range | list[Value]]:
    if not isinstance(written, str):
        return [written]
    try:
        [cells] = csv.reader([written], skipinitialspace=True, strict=True)
    except csv.Error:
        raise ValueError(
            f"{option}: {written!r:.60} is not a list; put commas between the values, and double "
            "quotes around one that holds a comma"
        ) from None
    return [_parse_range(option, cell.strip()) or [cell.strip()] for cell in cells]


def _parse_range(option: str, text: str) -> _Range | None:
    is_speaker = option == "speaker"  # Its numbers are indexes, since names have gaps.
    is_numeric = REQUEST_OPTIONS[option].type in _NUMERIC
    if is_numeric and (dashed := _DASHED_RANGE.fullmatch(text)):
        raise ValueError(f"{option}: write the range {text} as {dashed[1]}..{dashed[2]}")
    found = _RANGE.fullmatch(text.removeprefix("index:") if is_speaker else text)
    if not found or not (is_speaker or is_numeric):
        return None
    if not found[3] and "." in found[1] + found[2]:
        raise ValueError(f"{option}: {text} needs a step, as in {text}..0.1")
    first, last, step = (Decimal(number or 1) for number in found.groups())
    if not step or (last - first) / step < 0:
        raise ValueError(f"{option}: {text} never reaches its end; write FIRST..LAST..STEP")
    size = _check_count(option, int((last - first) // step) + 1)
    return _Range(first, step, size, "index:" * is_speaker)


def _check_count(option: str, count: int) -> int:
    if not count:
        raise ValueError(f"{option} has no values")
    if count > MAX_SUBMISSION_JOBS:
        raise ValueError(
            f"{option} has {count:,} values, past the limit of {MAX_SUBMISSION_JOBS:,} jobs a "
            "submission; submit it in parts"
        )
    return count


def _check_value(option: str, value: object) -> Value:
    try:
        checked: Value | None = Options.parse({option: value}).given.get(option)  # type: ignore[assignment]
    except InputError as error:
        raise ValueError(str(error)) from None
    if checked is None:
        raise ValueError(f"{option} has an empty value")
    return checked


def _check_written(option: str, values: object) -> Written:
    if isinstance(values, range):
        values = f"{values[0]}..{values[-1]}..{values.step}" if values else []
    if isinstance(values, str):
        _check_count(option, count_values(option, values))
        for part in _parse(option, values):
            # Its ends show that a range is within bounds, and the second that its step will do.
            ends = (0, min(1, len(part) - 1), len(part) - 1)
            for value in map(part.at, ends) if isinstance(part, _Range) else part:
                _check_value(option, value)
        return values
    if not isinstance(values, Collection) or isinstance(values, Mapping | bytes):
        raise ValueError(f"{option} needs a list, a range or a string, not {values!r:.60}")
    _check_count(option, len(values))
    return [_check_value(option, value) for value in values]


def _split_flag(flag: object) -> tuple[str, str]:
    if not isinstance(flag, str) or "=" not in flag:
        raise ValueError(f"write OPTION=VALUES, as in seed=0..9, not {flag!r:.60}")
    name, _, values = flag.partition("=")
    return name, values


def _check(given: Any) -> dict[str, Written]:
    """Check a mapping, or the flag's strings. A form's one field has them one a line."""
    if isinstance(given, str):
        given = filter(str.strip, given.splitlines())
    elif not isinstance(given, Collection):
        given = [given]
    checked: dict[str, Written] = {}
    for name, values in given.items() if isinstance(given, Mapping) else map(_split_flag, given):
        option = str(name).strip().replace("-", "_")
        if option not in REQUEST_OPTIONS:
            raise ValueError(
                f"{name!r:.60} is no request option; choose from {', '.join(REQUEST_OPTIONS)}"
            )
        if option in checked:
            raise ValueError(f"{option} is named twice; give all its values at once")
        checked[option] = _check_written(option, values)
    return checked


Each = Annotated[
    dict[str, Written],
    BeforeValidator(_check, json_schema_input_type=dict[str, Written] | list[str] | str),
]
