"""Printing. Reports go to standard output; warnings and errors go to standard error."""

import sys
from collections.abc import Iterable
from datetime import timedelta

from speechqueue.jobs.logs import printable


def say(text: str) -> None:
    print(printable(text))


def warn(text: str) -> None:
    print(printable(text), file=sys.stderr)


def duration(seconds: float | None) -> str:
    return "" if seconds is None else str(timedelta(seconds=round(seconds)))


def print_json(value: object) -> None:
    print(_json(value), flush=True)


def print_json_list(rows: Iterable[object]) -> None:
    """Print a JSON array with a row on each line, without holding all the rows."""
    opening = "["
    for row in rows:
        sys.stdout.write(f"{opening}\n{_json(row)}")
        opening = ","
    print("[]" if opening == "[" else "\n]")


def _json(value: object) -> str:
    from pydantic_core import to_json

    return to_json(value, ensure_ascii=True).decode()
