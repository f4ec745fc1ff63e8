"""The routes that read batches and results. Their docstrings are the OpenAPI descriptions."""

import time
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Annotated, cast

import anyio
from fastapi import APIRouter, Query
from fastapi.concurrency import run_in_threadpool
from pydantic import AwareDatetime, BaseModel, ConfigDict, Field

from speechqueue.domain.errors import no_such_job
from speechqueue.domain.reports.results import Filter, Group, GroupBy, Result
from speechqueue.domain.reports.status import BatchCounts, BatchStatus, Status
from speechqueue.domain.states import State
from speechqueue.server.api.queries.paging import Paging
from speechqueue.server.dependencies import Queue
from speechqueue.server.urls import Batch, JobId

router = APIRouter(prefix="/v1")

_POLL_SECONDS = 0.25

# Outside these years, a time may not survive being turned into UTC.
Moment = Annotated[
    AwareDatetime, Field(ge=datetime(2, 1, 1, tzinfo=UTC), lt=datetime(9999, 1, 1, tzinfo=UTC))
]


class BatchQuery(Paging):
    search: str | None = Field(None, max_length=200, description="Part of the name.")


class JobQuery(BaseModel):
    model_config = ConfigDict(allow_inf_nan=False)

    batch: str | None = Field(None, description="Only the jobs of this batch.")
    id: str | None = Field(None, description="Only those with this id.")
    state: State | None = Field(None, description="Only those in this state.")
    voice: str | None = Field(None, description="Only those of this voice.")
    plan: str | None = Field(None, description="Only those of this plan.")
    worker: str | None = Field(None, description="Only those that this worker had a part in.")
    since: Moment | None = Field(
        None, description="Finished then or later, as in `2026-03-04T09:00:00Z`."
    )
    until: Moment | None = Field(None, description="Finished before then. It needs a time zone.")
    snr_below: float | None = Field(None, description="With an SNR below this many dB.")
    snr_above: float | None = Field(None, description="With an SNR of this many dB or more.")
    suspect: bool | None = Field(None, description="Only the suspect jobs, worst first.")
    search: str | None = Field(None, max_length=1000, description="Part of an id, text or error.")

    @property
    def which(self) -> Filter:
        return cast(Filter, self.model_dump(include=set(Filter.__annotations__)))


class ResultQuery(JobQuery, Paging):
    sort: str | None = Field(None, description="A column; `-rtf` puts the highest first.")


class GroupQuery(JobQuery):
    by: GroupBy = Field(description="What the jobs of a group share.")


@dataclass(frozen=True)
class BatchPage:
    batches: list[BatchCounts]
    """Newest first."""
    next: str | None
    """The next page's address, if there is one."""


@dataclass(frozen=True)
class ResultPage:
    results: list[Result]
    """One row a job."""
    next: str | None
    """The next page's address, if there is one."""


@dataclass(frozen=True)
class BatchProgress(BatchStatus):
    """With `finished` as a field, so that it is in the JSON."""

    finished: bool = False
    """Whether no job is queued or running."""


@router.get("/status", tags=["Watch"])
def get_status(queue: Queue) -> Status:
    """As `speechqueue status --json`: counts, unfinished and recent batches, and workers."""
    return queue.status()


@router.get("/batches", tags=["Watch"])
def list_batches(queue: Queue, query: Annotated[BatchQuery, Query()]) -> BatchPage:
    """Newest first. `next` leads through the older ones, each once."""
    page = queue.monitor.page_batches(query.search, *query.span)
    return BatchPage(page.rows, query.next_page("/v1/batches", page.cursor))


@router.get("/batches/{batch}", tags=["Watch"])
async def get_batch(
    queue: Queue,
    batch: Batch,
    wait: Annotated[
        float, Query(ge=0, le=60, description="Seconds to hold the answer, unless it finishes.")
    ] = 0,
) -> BatchProgress:
    """Counts, the ETA, and why waiting jobs wait."""
    deadline = time.monotonic() + wait
    while True:
        [status] = (await run_in_threadpool(queue.status, batch)).batches
        if status.finished or time.monotonic() >= deadline:
            return BatchProgress(**vars(status), finished=status.finished)
        await anyio.sleep(_POLL_SECONDS)


@router.get("/results", tags=["Watch"])
def list_results(queue: Queue, query: Annotated[ResultQuery, Query()]) -> ResultPage:
    """One row a job, as `speechqueue results --json`.

    `next` leads through each job once. Those added since the first page come last, in any sort.
    """
    page = queue.page_results(query.batch, query.which, query.sort, *query.span)
    return ResultPage(page.rows, query.next_page("/v1/results", page.cursor))


@router.get("/groups", tags=["Watch"])
def list_groups(queue: Queue, query: Annotated[GroupQuery, Query()]) -> list[Group]:
    """Counts, RTF and the lowest SNR for each group, as `speechqueue results --group-by --json`."""
    return queue.groups(query.by, query.batch, **query.which)


@router.get("/batches/{batch}/jobs/{id:path}", tags=["Watch"])
def get_job(queue: Queue, batch: Batch, id: JobId) -> Result:
    """The job's result row."""
    for result in queue.results(batch, id=id):
        return result
    raise no_such_job(batch, id)
