"""Cursors: where a list goes on, as a text that any server of the same database can read back."""

import base64
import hashlib
import json
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any, Generic, NamedTuple, TypeVar

from sqlalchemy import BigInteger, ColumnElement, Connection, Double, literal, select

from speechqueue.domain.errors import InputError
from speechqueue.storage.db.schema import UtcDateTime, jobs

_Row = TypeVar("_Row")

Value = int | float | str | datetime | None
_CHECKSUM_BYTES = 8
_JOBS_BEFORE = 8
"""A submission stores anew each job that has changed or failed, which may be several in a row."""


@dataclass(frozen=True)
class Page(Generic[_Row]):
    rows: list[_Row]
    cursor: str | None
    """Where the next page starts, if there is one."""


class Place(NamedTuple):
    """Where a page starts among the jobs of one batch that tie in all else that they are sorted by.

    Positions shift when a submission makes room, so the place is found again by the jobs around it.
    """

    batch: int
    position: int
    job: int
    """The key of the page's first job."""
    jobs_before: Sequence[int]
    """Those of the last few that were listed, nearest first; none if no job before it ties."""

    def behind(self, listed: Iterable[int]) -> "Place":
        """Return this place with the keys of the jobs that were listed, nearest first."""
        return self._replace(jobs_before=list(dict.fromkeys(listed))[:_JOBS_BEFORE])

    def find_position(self, connection: Connection, step: int = 1) -> int | None:
        """Find the position to start from, if any is left out. `step` is -1 in a descending list.

        Only if all those jobs are gone is it the position that the page's first one had.
        """
        if not self.jobs_before:
            return None
        keys = map(bound, [self.job, *self.jobs_before[:_JOBS_BEFORE]])
        query = select(*jobs.c["id", "position"]).where(jobs.c.id.in_(list(keys)))
        now: dict[int, int] = {row.id: row.position for row in connection.execute(query)}
        starts = [now[key] + step for key in self.jobs_before if key in now][:1]
        starts += [now[self.job]] if self.job in now else []
        return min(starts, key=lambda start: start * step, default=self.position)


PLACE_TYPES = (int, int, int, list)


def write_cursor(scope: object, values: Sequence[object]) -> str:
    """Pack values with a checksum that also covers `scope`: the list, and its filters and order."""
    packed = _pack(values)
    return base64.urlsafe_b64encode(_checksum(scope, packed) + packed).decode().rstrip("=")


def read_cursor(scope: object, cursor: str, types: Sequence[Any]) -> list[Any]:
    """Unpack a cursor of that scope, or raise `InputError`.

    The checksum is no secret, since a cursor grants nothing, so the values are checked too.
    """
    try:
        data = base64.b64decode(cursor + "=" * (-len(cursor) % 4), b"-_", validate=True)
        checksum, packed = data[:_CHECKSUM_BYTES], data[_CHECKSUM_BYTES:]
        if checksum == _checksum(scope, packed):
            values = json.loads(packed, object_hook=lambda it: datetime.fromisoformat(it["time"]))
            return [_checked(value, kind) for value, kind in zip(values, types, strict=True)]
    except (ValueError, TypeError, KeyError, OverflowError, RecursionError):
        pass
    raise InputError("the cursor is not one that this list gave; follow `next` as it stands")


def bound(value: Value) -> ColumnElement[Any]:
    """Make a parameter of a cursor's value, which may be past the range of its column's type."""
    kinds: dict[type, Any] = {int: BigInteger(), float: Double(), datetime: UtcDateTime()}
    return literal(value, kinds.get(type(value)))


def _pack(value: object) -> bytes:
    def as_json(time: datetime) -> dict[str, str]:
        return {"time": time.astimezone(UTC).isoformat()}

    return json.dumps(value, separators=(",", ":"), sort_keys=True, default=as_json).encode()


def _checksum(scope: object, packed: bytes) -> bytes:
    return hashlib.blake2b(_pack(scope) + packed, digest_size=_CHECKSUM_BYTES).digest()


def _checked(value: object, kind: Any) -> object:
    """Return a value that is of that type, and that both databases can take."""
    if isinstance(value, bool) or not isinstance(value, kind):
        raise TypeError
    if isinstance(value, list):
        return [_checked(key, int) for key in value]
    if isinstance(value, int) and not -(2**63) <= value < 2**63:
        raise OverflowError
    if isinstance(value, str) and b"\0" in value.encode():
        raise ValueError
    return value.astimezone(UTC) if isinstance(value, datetime) else value
