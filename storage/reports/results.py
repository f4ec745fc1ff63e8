"""One row a job, as in the view `results`: filtered, sorted and grouped."""

import statistics
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import fields
from functools import partial
from typing import Any, NamedTuple

from sqlalchemy import (
    ColumnElement,
    Connection,
    Select,
    and_,
    case,
    exists,
    func,
    or_,
    select,
    tuple_,
)

from speechqueue.domain.errors import InputError
from speechqueue.domain.reports.results import Filter, Group, Result, check_filter, p95
from speechqueue.storage.db.bulk import chunks
from speechqueue.storage.db.database import Database
from speechqueue.storage.db.schema import (
    INDEXED_SORTS,
    batches,
    clips,
    jobs,
    lanes,
    segments,
    texts,
)
from speechqueue.storage.queue.batches import batch_id

_ROWS_PER_QUERY = 200


def is_named(column: ColumnElement[str], name: str) -> ColumnElement[bool]:
    """Match a column to a name, which may have been typed with a stray space."""
    return column == name if name == name.strip() else column.in_([name, name.strip()])


_OVERRIDES: dict[str, ColumnElement[Any]] = {
    "batch": batches.c.name,
    "id": jobs.c.name,
    "text": texts.c.text,
    "voice": lanes.c.voice,
    "plan": func.coalesce(jobs.c.plan, lanes.c.plan),
    "mode": lanes.c.mode,
    "warnings": func.coalesce(jobs.c.warnings, jobs.c.text_warnings),
}
COLUMNS = {
    f.name: _OVERRIDES[f.name] if f.name in _OVERRIDES else jobs.c[f.name] for f in fields(Result)
}
_SORTABLE = [name for name in COLUMNS if name not in ("text", "warnings", "extra")]
JOBS = jobs.join(batches).join(lanes, lanes.c.id == jobs.c.lane_id)
"""Where `COLUMNS` come from, but for the text."""
_CONDITIONS: dict[str, Callable[[Any], ColumnElement[bool]]] = {
    "id": COLUMNS["id"].__eq__,
    **{name: partial(is_named, COLUMNS[name]) for name in ("voice", "plan")},
    # Given `=`, PostgreSQL drops the state from an order, and walks past every job of the others.
    "state": lambda state: jobs.c.state.in_([state, state]),
    "worker": lambda name: (
        exists()
        .where(segments.c.job_id == jobs.c.id, is_named(segments.c.worker, name))
        .correlate(jobs)
    ),
    "since": lambda moment: jobs.c.finished_at >= moment,
    "until": lambda moment: jobs.c.finished_at < moment,
    "snr_below": lambda snr_db: jobs.c.snr_db < snr_db,
    "snr_above": lambda snr_db: jobs.c.snr_db >= snr_db,
    "suspect": lambda only: jobs.c.suspect.is_not(None) if only else jobs.c.suspect.is_(None),
    # A join, since for an EXISTS PostgreSQL reads every text even when the first rows match.
    "search": lambda part: and_(
        texts.c.job_id == jobs.c.id,
        or_(*(contains(column, part) for column in (jobs.c.name, jobs.c.error, texts.c.text))),
    ),
}


def contains(column: ColumnElement[str], part: str) -> ColumnElement[bool]:
    """Match `part` in any case. SQLite folds only ASCII, so other scripts get their usual cases."""
    part = part.strip()
    spellings = {part} if part.isascii() else {part, part.lower(), part.upper(), part.capitalize()}
    return or_(*(column.icontains(spelling, autoescape=True) for spelling in sorted(spellings)))


def read(
    db: Database,
    batch: str | None,
    which: Filter,
    sort: str | None = None,
    limit: int | None = None,
    offset: int = 0,
) -> Iterator[Result]:
    """Read the jobs that match now. `sort` names a column, with `-` before it to descend.

    Rows are fetched as they are asked for, and no connection is held in between.
    """
    with db.read() as connection:
        return fetch(db, find(connection, batch, which, sort, limit, offset))


def find(
    connection: Connection,
    batch: str | None,
    which: Filter,
    sort: str | None,
    limit: int | None,
    offset: int,
) -> Sequence[int]:
    """Find the keys of the jobs that `read` gives. Those with no value to sort by come last."""
    query, column, descends = search(connection, batch, which, sort)
    submitted = [jobs.c.batch_id, jobs.c.position]
    if column is None:
        by_state = [jobs.c.state] if which.get("state") else []
        return _page(connection, query.order_by(*by_state, *submitted), limit, offset)
    order = [c.desc() if descends else c.asc() for c in (column, *submitted)]
    if limit is None:  # In one statement, so that a job that ends meanwhile cannot slip between.
        unvalued = [case((column.is_(None), c)) for c in submitted]
        whole = query.order_by(column.is_(None), *unvalued, *order)
        return connection.scalars(whole.offset(offset)).all()
    # Asked for apart, both parts can follow an index, which NULLS LAST would rule out.
    valued = query.where(column.is_not(None))
    ids = connection.scalars(valued.order_by(*order).limit(limit).offset(offset)).all()
    if len(ids) == limit:
        return ids
    passed = select(func.count()).select_from(valued.subquery())
    skip = max(0, offset - connection.execute(passed).scalar_one()) if offset and not ids else 0
    blank = query.where(column.is_(None)).order_by(*submitted).offset(skip)
    return [*ids, *connection.scalars(blank.limit(limit - len(ids)))]


class Search(NamedTuple):
    query: Select[int]
    """For the keys of the jobs that match, in no order."""
    column: ColumnElement[Any] | None
    """What they are sorted by, if not only as submitted."""
    descends: bool


def search(connection: Connection, batch: str | None, which: Filter, sort: str | None) -> Search:
    """Check a filter and a sort, and put them as the database can best answer them."""
    sort = sort or ("listen_score" if which.get("suspect") else "")
    name = sort.removeprefix("-")
    if sort and name not in _SORTABLE:
        raise InputError(f"cannot sort by {name!r}; choose from {', '.join(_SORTABLE)}")
    joined = name in ("batch", "voice", "plan", "mode") or any(
        which.get(key) is not None for key in ("voice", "plan")
    )
    query = select(jobs.c.id).select_from(JOBS if joined else jobs)
    query = query.where(*conditions(connection, batch, which))
    column = COLUMNS.get(name)
    if name in INDEXED_SORTS and which.get("state") not in (None, "done"):
        # Only done and failed jobs have been rolled up. Adding 0 keeps the planner off the
        # column's index, which is nearly all done jobs.
        column = COLUMNS[name] + 0 if which["state"] == "failed" else None
    return Search(query, column, sort.startswith("-"))


def _page(
    connection: Connection, as_submitted: Select[int], limit: int | None, offset: int
) -> Sequence[int]:
    if not offset or connection.dialect.name == "sqlite":
        return connection.scalars(as_submitted.limit(limit).offset(offset)).all()
    # PostgreSQL's indexes lack the key, so it would read every row that it skips.
    place = jobs.c["batch_id", "position"]
    skipping = as_submitted.with_only_columns(*place).offset(offset).limit(1)
    if (first := connection.execute(skipping).first()) is None:
        return []
    return connection.scalars(as_submitted.where(tuple_(*place) >= tuple(first)).limit(limit)).all()


def fetch(db: Database, ids: Sequence[int]) -> Iterator[Result]:
    for chunk in chunks(ids, _ROWS_PER_QUERY):
        with db.read() as connection:
            rows = read_rows(connection, chunk)
        yield from rows


def read_rows(connection: Connection, ids: Sequence[int]) -> list[Result]:
    """Read the jobs that have those keys, in that order."""
    query = select(jobs.c.id, *COLUMNS.values()).select_from(JOBS.join(texts))
    rows = {id: row for id, *row in connection.execute(query.where(jobs.c.id.in_(ids)))}
    return [Result(*rows[id]) for id in ids if id in rows]


def conditions(
    connection: Connection, batch: str | None, which: Filter
) -> Iterator[ColumnElement[bool]]:
    if batch is not None:
        yield jobs.c.batch_id == batch_id(connection, batch)
    for name, value in check_filter(which).items():
        if value is not None:
            yield _CONDITIONS[name](value)


def group(db: Database, batch: str | None, which: Filter, by: str) -> list[Group]:
    members = defaultdict(list)
    with db.read() as connection:
        for name, *member in connection.execute(
            _members(by, which.get("worker")).where(*conditions(connection, batch, which))
        ):
            members[name].append(member)
    return [
        _summarise(name, members[name]) for name in sorted(members, key=lambda name: name or "")
    ]


def _members(by: str, worker: str | None) -> Select[*tuple[Any, ...]]:
    """Build the query for each job's group, state, RTF and SNR."""
    if by in ("plan", "voice", "function"):
        name = COLUMNS["decode_function" if by == "function" else by]
        return select(name, jobs.c.state, jobs.c.rtf, jobs.c.snr_db).select_from(JOBS)
    if by != "worker":
        raise InputError(f"cannot group by {by!r}; choose from plan, worker, voice, function")
    # A job that was spread over several workers counts for each, with what that one rendered.
    rendered = ~segments.c.reused
    audio_seconds = func.sum(case((rendered, clips.c.samples * 1.0 / clips.c.sample_rate)))
    rtf = func.sum(segments.c.wall_seconds) / func.nullif(audio_seconds, 0)
    shares = (
        select(segments.c.worker, jobs.c.state, rtf, func.min(case((rendered, clips.c.snr_db))))
        .select_from(JOBS.join(segments).outerjoin(clips))
        .group_by(segments.c.worker, jobs.c.id)
    )
    return shares if worker is None else shares.where(is_named(segments.c.worker, worker))


def _summarise(name: str | None, members: Sequence[Sequence[Any]]) -> Group:
    """Work out a group's figures from its jobs' state, RTF and SNR."""
    states = [state for state, _, _ in members]
    rtfs = sorted(float(rtf) for _, rtf, _ in members if rtf is not None)
    return Group(
        name=name,
        jobs=len(members),
        done=states.count("done"),
        failed=states.count("failed"),
        median_rtf=statistics.median(rtfs) if rtfs else None,
        p95_rtf=p95(rtfs),
        min_snr_db=min((snr_db for _, _, snr_db in members if snr_db is not None), default=None),
    )
