"""Where in its batch's order each of a submission's jobs goes."""

from bisect import bisect_left
from collections import Counter
from itertools import accumulate

from sqlalchemy import Connection, func, select

from speechqueue.storage.db.schema import jobs
from speechqueue.storage.submitting.revisions import Revision


def find_positions(connection: Connection, batch_id: int, revision: Revision) -> list[int]:
    """Give the jobs, in their new order, the positions that they held and fresh ones.

    So one corrected chapter stays where it was, and a whole manifest sets the whole order. Fresh
    positions are at the end, but a file that has grown gets room behind its own last job,
    and jobs that were chosen from a file get room between its others.
    """
    in_batch = jobs.c.batch_id == batch_id
    growth: dict[int, int] = {}
    if revision.kept:
        growth = _find_gaps(revision) if revision.passed_over else _find_growth(revision)
    afters = sorted(growth)
    for after in reversed(afters):
        later = jobs.update().where(in_batch, jobs.c.position > after)
        connection.execute(later.values(position=jobs.c.position + growth[after]))
    shifts = [0, *accumulate(growth[after] for after in afters)]

    def shifted(position: int) -> int:
        return position + shifts[bisect_left(afters, position)]

    taken = [shifted(row.position) for row in revision.known.values()]
    taken += [shifted(after) + 1 + step for after in afters for step in range(growth[after])]
    last = connection.scalar(select(func.max(jobs.c.position)).where(in_batch))
    end = max([last or 0, *taken]) + 1
    return [*sorted(taken), *range(end, end + len(revision.jobs) - len(taken))]


def _find_growth(revision: Revision) -> dict[int, int]:
    """Map the last position of each named file in the batch to how many jobs the file gains."""
    last: dict[str, int] = {}
    gained: Counter[str] = Counter()
    for job in revision.jobs:
        if job.numbering and not job.is_unnamed:
            series = job.numbering.stored_series
            if row := revision.known.get(job.name):
                last[series] = max(last.get(series, 0), row.position)
            else:
                gained[series] += 1
    return {last[series]: count for series, count in gained.items() if series in last}


def _find_gaps(revision: Revision) -> dict[int, int]:
    """Count the new jobs to go behind each position: that of the last held job before them."""
    held = [(before, 0, row.position) for before, row in revision.passed_over]
    held += [
        (index, 1, row.position)
        for index, job in enumerate(revision.jobs)
        if (row := revision.known.get(job.name))
    ]
    held.sort(key=lambda entry: entry[:2])
    gaps: Counter[int] = Counter()
    for index, job in enumerate(revision.jobs):
        if job.name not in revision.known:
            earlier = bisect_left(held, (index, 1), key=lambda entry: entry[:2])
            gaps[held[earlier - 1][2] if earlier else held[0][2] - 1] += 1
    return gaps
