"""Results a page at a time, with each job once while others come, go and move.

The first page notes the newest job's key as its *mark*. The pages walk the jobs up to the mark in
the order that was asked for, and then those added since by their keys, which only grow. So a new
job is never behind the cursor, wherever in whichever batch it was put.
"""

import time
from collections.abc import Iterator
from datetime import datetime
from typing import Any, NamedTuple

from sqlalchemy import Connection, Select, and_, func, null, select, text, true, tuple_

from speechqueue.domain.reports.results import Filter, Result
from speechqueue.storage.db.database import Database
from speechqueue.storage.db.schema import UtcDateTime, jobs, texts
from speechqueue.storage.reports import results
from speechqueue.storage.reports.cursors import (
    PLACE_TYPES,
    Page,
    Place,
    Value,
    bound,
    read_cursor,
    write_cursor,
)

_Query = Select[*tuple[Any, ...]]

_POLL_SECONDS = 0.02
# Whoever has drawn a key holds a lock on the sequence until their transaction ends.
_INSERTING = text(
    "SELECT virtualtransaction FROM pg_locks WHERE mode = 'RowExclusiveLock' "
    "AND relation = pg_get_serial_sequence('jobs', 'id')::regclass "
    "AND database = (SELECT oid FROM pg_database WHERE datname = current_database())"
)


class _Job(NamedTuple):
    key: int
    value: Value
    """What it is sorted by. None comes last."""
    batch: int
    position: int


class _Start(NamedTuple):
    value: Value
    place: Place


class _Cursor(NamedTuple):
    mark: int
    start: _Start | None
    """None once every job up to the mark has been listed."""


_NO_START = _Start(None, Place(0, 0, 0, []))


def read_page(
    db: Database,
    batch: str | None,
    which: Filter,
    sort: str | None,
    limit: int,
    offset: int = 0,
    cursor: str | None = None,
) -> Page[Result]:
    """Read a page from `cursor`, or else a first page as `results.read` would give it."""
    scope = "results", batch, sort or None, {k: v for k, v in which.items() if v not in (None, "")}
    with db.read() as connection:
        newest: int = connection.scalar(select(func.max(jobs.c.id))) or 0
        under_way = _list_inserting(connection)
    while True:
        with db.snapshot() as connection:
            walk = _Walk(connection, batch, which, sort)
            given = walk.read_cursor(scope, cursor) if cursor else None
            keys, later = walk.read_keys(given, offset, limit, newest)
            rows = results.read_rows(connection, keys)
        if later is None:
            return Page(rows, None)
        if not under_way or (given and given.mark == later.mark):
            value, place = later.start or _NO_START
            return Page(rows, write_cursor(scope, [later.mark, value, *place]))
        # A new mark must not pass the key of a job that has yet to turn up.
        while under_way:
            time.sleep(_POLL_SECONDS)
            with db.read() as connection:
                under_way &= _list_inserting(connection)


def _list_inserting(connection: Connection) -> set[str]:
    """List the transactions that have drawn keys for jobs. This takes no lock, so none is held up.

    On PostgreSQL, submissions to different batches may commit out of their keys' order.
    """
    return set() if connection.dialect.name == "sqlite" else set(connection.scalars(_INSERTING))


class _Walk:
    """The jobs that match, in the order of `results.find`, from any place in it."""

    def __init__(
        self, connection: Connection, batch: str | None, which: Filter, sort: str | None
    ) -> None:
        self._connection, self._batch, self._which, self._sort = connection, batch, which, sort
        query, self._column, self._descends = results.search(connection, batch, which, sort)
        value = null() if self._column is None else self._column
        self._jobs: _Query = query.add_columns(value, jobs.c.batch_id, jobs.c.position)

    def read_cursor(self, scope: object, cursor: str) -> _Cursor:
        kind: Any = type(None)
        if (column := self._column) is not None:
            kind |= datetime if isinstance(column.type, UtcDateTime) else column.type.python_type
        mark, value, *rest = read_cursor(scope, cursor, [int, kind, *PLACE_TYPES])
        start = _Start(value, Place(*rest))
        return _Cursor(mark, None if start == _NO_START else start)

    def read_keys(
        self, cursor: _Cursor | None, offset: int, limit: int, newest: int
    ) -> tuple[list[int], _Cursor | None]:
        """Read the keys of a page, and the next page's cursor if any job is left for that."""
        mark, start = cursor or (newest, self._skip(offset) if offset else None)
        is_past_mark = start is None and (cursor or offset)
        found = [] if is_past_mark else self._read_up_to(mark, start, limit + 1)
        added = self._read_added(mark, newest, limit + 1 - len(found))
        keys = [*(job.key for job in found), *added]
        if len(keys) <= limit:
            return keys, None
        if added:
            return keys[:limit], _Cursor(keys[limit] - 1, None)
        first = found.pop()
        tie = first.value, first.batch
        listed = [job.key for job in reversed(found) if (job.value, job.batch) == tie]
        if start and (start.value, start.place.batch) == tie:
            listed += start.place.jobs_before
        place = Place(first.batch, first.position, first.key, []).behind(listed)
        return keys[:limit], _Cursor(mark, _Start(first.value, place))

    def _skip(self, offset: int) -> _Start | None:
        """Find the start that leaves out that many jobs, if any is then left."""
        for key in results.find(self._connection, self._batch, self._which, self._sort, 1, offset):
            job = _Job(*self._connection.execute(self._jobs.where(jobs.c.id == key)).one())
            return _Start(job.value, Place(job.batch, job.position, key, [key]))
        return None

    def _read_up_to(self, mark: int, start: _Start | None, limit: int) -> list[_Job]:
        """Read the first jobs from `start` on, among those whose keys are at most `mark`."""
        found: list[_Job] = []
        for part in self._parts(start):
            if len(found) < limit:
                # Adding 0 keeps the planner off the primary key, which is in another order.
                query = part.where(jobs.c.id + 0 <= bound(mark)).limit(limit - len(found))
                found += map(_Job._make, self._connection.execute(query))
        return found

    def _read_added(self, mark: int, newest: int, limit: int) -> list[int]:
        """Read the first keys above `mark`, and up to `newest`."""
        if not limit or mark >= newest:
            return []
        # As one truth value the filter can use no index, so only the new jobs are read.
        matches = and_(true(), *results.conditions(self._connection, self._batch, self._which))
        query = select(jobs.c.id).select_from(results.JOBS.join(texts))
        query = query.where(jobs.c.id > mark, jobs.c.id <= newest, func.coalesce(matches, False))
        return list(self._connection.scalars(query.order_by(jobs.c.id).limit(limit)))

    def _parts(self, start: _Start | None) -> Iterator[_Query]:
        """Yield the queries that make up the rest of the order. Apart, each can follow an index."""
        if (column := self._column) is None:
            yield self._as_submitted(self._jobs, start and start.place)
            return
        blank = self._jobs.where(column.is_(None))
        if start and start.value is None:
            yield self._as_submitted(blank, start.place)
            return
        valued = self._jobs.where(column.is_not(None))
        if start:
            value = bound(start.value)
            yield self._as_submitted(valued.where(column == value), start.place, self._descends)
            valued = valued.where(column < value if self._descends else column > value)
        order = column, jobs.c.batch_id, jobs.c.position
        yield valued.order_by(*(c.desc() if self._descends else c for c in order))
        yield self._as_submitted(blank, None)

    def _as_submitted(self, query: _Query, place: Place | None, descends: bool = False) -> _Query:
        if place:
            # Where the filter names the batch, a bound on that too would hide the position's index.
            bounds = {} if self._batch else {jobs.c.batch_id: bound(place.batch)}
            position = place.find_position(self._connection, -1 if descends else 1)
            if position is not None:
                bounds[jobs.c.position] = bound(position)
            if bounds:
                columns, start = tuple_(*bounds), tuple_(*bounds.values())
                query = query.where(columns <= start if descends else columns >= start)
        by_state = [jobs.c.state] if self._which.get("state") and self._column is None else []
        order = *by_state, jobs.c.batch_id, jobs.c.position
        return query.order_by(*(c.desc() if descends else c for c in order))
