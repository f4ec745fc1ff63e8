"""The monitor's pages. Each is whole without scripts; static/live.js keeps it current."""

from datetime import timedelta
from typing import Annotated, Literal, NamedTuple

from fastapi import APIRouter, Depends, Query, Request, Response

from speechqueue.domain.reports.results import Filter
from speechqueue.domain.states import State
from speechqueue.jobs.watching.failures import group_failures
from speechqueue.server import charts
from speechqueue.server.dependencies import Queue
from speechqueue.server.templating import ROWS, render_page
from speechqueue.server.urls import Batch, JobId

router = APIRouter()

_ERRORS_GROUPED = 500
_COMPARISONS = 5
_LOST_WORKERS_SHOWN_FOR = timedelta(days=1)

Page = Annotated[int, Query(ge=1, le=10**7)]
Search = Annotated[str, Query(max_length=1000)]


class Counts(NamedTuple):
    """What a submission did to a batch's jobs. It comes in the address of the page that follows."""

    added: int
    changed: int
    unchanged: int
    kept: int
    dropped: int


async def _counts(
    added: int | None = None, changed: int = 0, unchanged: int = 0, kept: int = 0, dropped: int = 0
) -> Counts | None:
    return None if added is None else Counts(added, changed, unchanged, kept, dropped)


Submitted = Annotated[Counts | None, Depends(_counts)]


def _rows(page: int) -> tuple[int, int]:
    """Return a page's limit and offset. The limit has one extra row, to detect a next page."""
    return ROWS + 1, (page - 1) * ROWS


@router.get("/")
def overview(queue: Queue, request: Request, period: charts.Period = "minute") -> Response:
    status = queue.status()
    chart = charts.throughput(queue.monitor.read_meters(status.as_of), period, status.as_of)
    waiting = [(batch, wait) for batch in status.batches for wait in batch.waiting]
    waiting.sort(key=lambda pair: pair[1].cause == "busy")
    lately = status.as_of - _LOST_WORKERS_SHOWN_FOR
    lost = [w for w in status.workers if w.state == "lost" and w.heartbeat_at > lately]
    return render_page(
        request, "overview", status=status, chart=chart, period=period, waiting=waiting, lost=lost
    )


@router.get("/batches")
def batches(queue: Queue, request: Request, search: Search = "", page: Page = 1) -> Response:
    rows = queue.monitor.list_batches(search, *_rows(page))
    view = {"search": search}
    return render_page(request, "batches", rows=rows, view=view, page=page, now=queue.now())


@router.get("/batches/{batch}")
def batch(
    queue: Queue,
    request: Request,
    batch: Batch,
    counts: Submitted,
    state: State | Literal[""] = "",
    search: Search = "",
    sort: str = "",
    page: Page = 1,
) -> Response:
    status = queue.status(batch)
    which: Filter = {"state": state or None, "search": search or None}
    rows = queue.monitor.list_jobs(batch, which, sort or None, *_rows(page))
    return render_page(
        request,
        "batch",
        batch=status.batches[0],
        webhooks=status.webhooks,
        counts=counts,
        now=status.as_of,
        causes=group_failures(queue.monitor.list_errors(batch, _ERRORS_GROUPED)),
        suspects=queue.count_suspects(batch),
        in_review=bool(queue.review(batch, limit=1)),
        is_comparison=queue.monitor.is_comparison(batch),
        rows=rows,
        view={"state": state, "search": search, "sort": sort},
        page=page,
    )


@router.get("/batches/{batch}/jobs/{id:path}")
def job(
    queue: Queue,
    request: Request,
    batch: Batch,
    id: JobId,
    counts: Submitted,
    page: Page = 1,
    edit: bool = False,
) -> Response:
    status = queue.status(batch)
    job = queue.monitor.read_job(batch, id)
    its_lane = job.voice, job.plan
    done, reused = queue.monitor.count_segments(job.key)
    return render_page(
        request,
        "job",
        job=job,
        text=queue.monitor.read_text(job) if edit else None,
        counts=counts,
        now=status.as_of,
        waiting=[w for w in status.batches[0].waiting if (w.voice, w.plan) == its_lane],
        done=done,
        reused=reused,
        rows=queue.monitor.list_segments(job.key, *_rows(page)),
        page=page,
    )


@router.get("/workers")
def workers(queue: Queue, request: Request) -> Response:
    status = queue.status()
    worst_first = sorted(status.workers, key=lambda w: ("lost", "live", "stopped").index(w.state))
    return render_page(request, "workers", workers=worst_first, now=status.as_of)


@router.get("/engines")
def engines(queue: Queue, request: Request, by: charts.Grouping = "engine") -> Response:
    strips = charts.strips(queue.monitor.read_meters(queue.now()), by)
    comparisons = {
        name: queue.monitor.list_jobs(name, {}, None, ROWS, 0)
        for name in queue.monitor.list_comparisons(_COMPARISONS)
    }
    return render_page(request, "engines", by=by, strips=strips, comparisons=comparisons)


@router.get("/docs")
def api_docs(request: Request) -> Response:
    return render_page(request, "docs")
