"""What a submission would do to its batch, worked out before anything is changed.

Only a replacement reads the whole batch. Otherwise the cost follows the submission's size alone.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from itertools import chain, count

from sqlalchemy import Column, Connection, func, select

from speechqueue.domain.job_ids import Numbering, name_key, text_digest
from speechqueue.domain.jobs import Draft, Job
from speechqueue.domain.states import STATES
from speechqueue.storage.db.bulk import chunks
from speechqueue.storage.db.database import AnyRow
from speechqueue.storage.db.schema import jobs, lanes
from speechqueue.storage.queue import bindings
from speechqueue.storage.queue.bindings import Binding, Models

PLACE = (
    *("lane_id", "position", "title", "extra", "series", "number", "text_digest"),
    *("text_options", "speed", "language", "instructions"),
)
"""A job's columns that may change without a new render."""

_HELD = select(*jobs.c["id", "name", "name_key", "request_digest", "state", "model_digest", *PLACE])


@dataclass(frozen=True)
class Revision:
    jobs: Sequence[Job]
    """The submission's, each under the id that it has in this batch."""
    known: Mapping[str, AnyRow]
    """The batch's jobs of those ids."""
    unchanged: Collection[str]
    dropped: Mapping[str, int]
    """The key of each job that goes, by its id."""
    kept: int
    """How many of the batch's jobs stay, though the submission lacks them."""
    list_kept: Callable[[], list[str]]
    """Their ids, in order. It reads the whole batch, and needs the connection to be open."""
    neighbours: Sequence[str]
    """The ids among them whose files could collide with the submission's."""
    bindings: Mapping[str, Binding]
    passed_over: Sequence[tuple[int, AnyRow]]
    """The batch's jobs that the inputs have but that were not chosen, in the inputs' order, each
    with how many of `jobs` come before it."""


def revise(
    connection: Connection,
    batch_id: int | None,
    draft: Draft,
    models: Mapping[str, Models],
    *,
    add: bool = False,
    replace: bool = False,
) -> Revision:
    """Compare a draft with its batch, to find which jobs are unchanged, kept and dropped.

    `add` drops none; `replace` keeps none. Otherwise a named file that we number replaces its own.
    """
    held = _HeldJobs(connection, batch_id)
    new = _name_texts(held, draft.jobs)
    names = {job.name for job in new}
    alike = held.where(jobs.c.name_key, map(name_key, names))
    known = {row.name: row for row in alike if row.name in names}
    if replace:
        outdated = held.all()
    else:
        named = (job.numbering for job in new if job.numbering and not (job.is_unnamed or add))
        series = {numbering.stored_series for numbering in named}
        outdated = [row for row in held.where(jobs.c.series, series) if row.text_digest is None]
    dropped = {row.name: row.id for row in outdated if row.name not in names}

    def kept_among(rows: Iterable[AnyRow]) -> list[str]:
        return [row.name for row in rows if row.name not in names and row.name not in dropped]

    others = {
        row.name: row for row in held.where(jobs.c.name_key, map(name_key, draft.passed_over))
    }
    clones = {job.lane.voice: job.lane.clone_digest for job in new}
    bound = bindings.choose(connection, batch_id, models, clones)
    return Revision(
        jobs=new,
        known=known,
        unchanged={j.name for j in new if _is_unchanged(j, known.get(j.name), bound[j.lane.voice])},
        dropped=dropped,
        kept=held.count - len(known) - len(dropped),
        list_kept=lambda: kept_among(held.all()),
        neighbours=kept_among(alike),
        bindings=bound,
        passed_over=[
            (place, others[id]) for id, place in draft.passed_over.items() if id in others
        ],
    )


def _is_unchanged(job: Job, known: AnyRow | None, binding: Binding) -> bool:
    return (
        known is not None
        and known.request_digest == job.request_digest
        and known.state not in ("failed", "cancelled")
        and known.model_digest in (None, binding.model_digest)
        and not binding.is_change
    )


class _HeldJobs:
    """Looks up the jobs that a batch holds. The batch may not exist yet."""

    def __init__(self, connection: Connection, batch_id: int | None) -> None:
        self._connection, self._in_batch = connection, jobs.c.batch_id == batch_id
        total = func.sum(sum(lanes.c[state] for state in STATES))
        self.count = int(connection.scalar(select(total).where(lanes.c.batch_id == batch_id)) or 0)

    def all(self) -> Sequence[AnyRow]:
        query = select(jobs.c.id, jobs.c.name).where(self._in_batch).order_by(jobs.c.position)
        return self._connection.execute(query).all()

    def where(self, column: Column[object], values: Iterable[object]) -> list[AnyRow]:
        return [
            row
            for chunk in (chunks(set(values)) if self.count else ())
            for row in self._connection.execute(_HELD.where(self._in_batch, column.in_(chunk)))
        ]

    def last_number(self, series: str) -> int:
        query = select(func.max(jobs.c.number)).where(self._in_batch, jobs.c.series == series)
        return self._connection.scalar(query) or 0


@dataclass(eq=False)
class _Text:
    """A text with no id. It is one job, or all its variants, which share a number."""

    job: Job
    """The first."""
    numbering: Numbering
    digest: str
    indexes: dict[str, int] = field(default_factory=dict)
    """Where each variant is among the submission's jobs."""

    def numberings(self) -> Iterator[tuple[int, Numbering]]:
        return ((i, self.numbering._replace(variant=v)) for v, i in self.indexes.items())


def _name_texts(held: _HeldJobs, new: Sequence[Job]) -> Sequence[Job]:
    """Give each text with no id that of the job that already holds it, or else the next free."""
    if not (texts := _find_texts(new)):
        return new
    given = {name_key(job.name) for job in new if not job.is_unnamed}
    matches = _match_texts(held, texts, given)
    fresh = Counter(text.numbering.series for text in texts if text not in matches)
    free = cache(lambda series: _free_numberings(held, series, given, fresh[series]))
    unsettled = texts
    while unsettled:
        for text in unsettled:
            is_held, series = text in matches, text.numbering.series
            text.numbering = matches.pop(text) if is_held else next(free(series))
        unsettled = _find_clashes(held, unsettled, given)
    named = list(new)
    for index, numbering in chain.from_iterable(text.numberings() for text in texts):
        named[index] = replace(new[index], name=numbering.id, numbering=numbering)
    return named


def _find_texts(new: Sequence[Job]) -> list[_Text]:
    texts: list[_Text] = []
    for index, job in enumerate(new):
        if job.numbering and job.is_unnamed:
            variant, base = job.numbering.variant, job.numbering._replace(variant="")
            last = texts[-1] if texts else None
            is_same = last and (last.numbering, last.job.text) == (base, job.text)
            if not is_same or variant in texts[-1].indexes:
                texts.append(_Text(job, base, text_digest(job.text)))
            texts[-1].indexes[variant] = index
    return texts


def _match_texts(
    held: _HeldJobs, texts: Sequence[_Text], given: Collection[int]
) -> dict[_Text, Numbering]:
    """Match texts one to one with the numbers that hold them, first those of the same options."""
    rows = held.where(jobs.c.text_digest, (text.digest for text in texts))
    rows = sorted((row for row in rows if row.name_key not in given), key=lambda row: -row.position)
    matches: dict[_Text, Numbering] = {}
    taken = set()
    for same_options in (True, False):
        by_text = defaultdict(list)
        for row in rows:
            numbering = Numbering(row.series, row.number, by_text=True)
            by_text[row.text_digest, same_options and row.request_digest].append(numbering)
        for text in texts:
            candidates = by_text.get((text.digest, same_options and text.job.request_digest))
            while candidates and text not in matches:
                if (numbering := candidates.pop()) not in taken:
                    matches[text] = numbering
                    taken.add(numbering)
    return matches


def _find_clashes(held: _HeldJobs, texts: Sequence[_Text], given: Collection[int]) -> list[_Text]:
    """Find the texts whose number would give one of their variants the id of another text's job."""
    owners = {numbering.id: text for text in texts for _, numbering in text.numberings()}
    keys = {id: name_key(id) for id in owners}
    clashing = {owners[id] for id, key in keys.items() if key in given}
    for row in held.where(jobs.c.name_key, keys.values()):
        if row.name in owners and row.text_digest != owners[row.name].digest:
            clashing.add(owners[row.name])
    return [text for text in texts if text in clashing]


def _free_numberings(
    held: _HeldJobs, series: str, given: Collection[int], needed: int
) -> Iterator[Numbering]:
    """Yield the numberings after the series' last, skipping ids that the user has given to jobs."""
    numberings = (Numbering(series, n, by_text=True) for n in count(held.last_number(series) + 1))
    for chunk in chunks(numberings, max(needed, 20)):
        by_key = {name_key(numbering.id): numbering for numbering in chunk}
        taken = {row.name_key for row in held.where(jobs.c.name_key, by_key)}
        yield from (by_key[key] for key in by_key if key not in taken and key not in given)
