"""The JSON routes under /v1. Their docstrings are the OpenAPI descriptions."""

import time
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import Annotated, Any

import anyio
from fastapi import APIRouter, Query, Request, Response
from fastapi.concurrency import run_in_threadpool
from pydantic import AfterValidator, AwareDatetime, BaseModel, ConfigDict, Field

from speechqueue.client.server import ServerClient
from speechqueue.domain.errors import no_such_job
from speechqueue.domain.job_ids import check_id
from speechqueue.domain.publications import Publication
from speechqueue.domain.reports.results import Deletion, Result
from speechqueue.domain.reports.status import BatchCounts, BatchStatus, Status, WorkerStatus
from speechqueue.domain.states import State
from speechqueue.domain.voices import VoiceInfo
from speechqueue.jobs.submitting.submitter import Submission
from speechqueue.server import submissions
from speechqueue.server.dependencies import Queue
from speechqueue.server.urls import Batch, JobId, batch_path, link

router = APIRouter(prefix="/v1")

_POLL_SECONDS = 0.25
_CENTURY_SECONDS = 100 * 365 * 86400

# Outside these years, a time may not survive being turned into UTC.
Moment = Annotated[
    AwareDatetime, Field(ge=datetime(2, 1, 1, tzinfo=UTC), lt=datetime(9999, 1, 1, tzinfo=UTC))
]


class Paging(BaseModel):
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)

    limit: int = Field(100, ge=1, le=1000, description="The most rows on the page.")
    offset: int = Field(0, ge=0, le=10**9, description="How many rows to skip.")

    def next_page(self, path: str, rows: int) -> str | None:
        """Return the next page's address, if the query for `limit + 1` rows got them all."""
        later = self.model_dump(mode="json") | {"offset": self.offset + self.limit}
        return link(path, **later) if rows > self.limit else None


class BatchQuery(Paging):
    search: str | None = Field(None, max_length=200, description="Part of the name.")


class ResultQuery(Paging):
    batch: str | None = Field(None, description="Only the jobs of this batch.")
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
    sort: str | None = Field(None, description="A column; `-rtf` puts the highest first.")


class JobIds(BaseModel):
    model_config = ConfigDict(extra="forbid")

    ids: list[Annotated[str, AfterValidator(check_id)]] | None = Field(
        None, description="Only these jobs; by default all."
    )


class JobEdit(BaseModel):
    model_config = ConfigDict(extra="forbid")

    text: str
    """The job's whole text, corrected, or with `segment` that one's."""
    segment: int | None = None
    """The number, from 1, of the one segment to change."""


class DeleteQuery(BaseModel):
    # A misspelt `dry_run` must not delete.
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)

    dry_run: bool = Field(False, description="Say what would be deleted, and delete nothing.")


class MatchQuery(DeleteQuery):
    match: str = Field(
        min_length=1, max_length=1000, description="A glob for the name, such as `speech-[0-9]*`."
    )
    older_than_seconds: float | None = Field(
        None,
        ge=0,
        le=_CENTURY_SECONDS,
        description="Only batches that finished that long ago or more. It also frees every clip of "
        "that age that no job uses. Without it, unfinished batches go too.",
    )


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


@dataclass(frozen=True)
class Cancelled:
    cancelled: int
    """How many jobs."""


@dataclass(frozen=True)
class Retried:
    retried: int
    """How many jobs."""


@dataclass(frozen=True)
class Deleted(Deletion):
    """What was deleted, or in a dry run what would be."""

    dry_run: bool
    """Whether all of it is still there."""


def _with_location(submission: Submission, response: Response) -> Submission:
    response.headers["Location"] = f"/v1{batch_path(submission.batch)}"
    return submission


@router.post("/batches", status_code=202, tags=["Submit"])
def submit(queue: Queue, body: submissions.JsonSubmission, response: Response) -> Submission:
    """Queue texts: all of them, or with a 400 that lists every bad one, none."""
    return _with_location(submissions.submit_json(queue, body), response)


_FORM = {"requestBody": {"content": {"multipart/form-data": {"schema": submissions.form_schema()}}}}


@router.post("/manifests", status_code=202, tags=["Submit"], openapi_extra=_FORM)
async def upload(queue: Queue, request: Request, response: Response) -> Submission:
    """Queue uploaded files of any kind that `speechqueue submit` reads."""
    async with submissions.read_form(request) as form:
        return _with_location(
            await run_in_threadpool(submissions.submit_form, queue, form), response
        )


@router.get("/status", tags=["Watch"])
def get_status(queue: Queue) -> Status:
    """As `speechqueue status --json`: counts, unfinished and recent batches, and workers."""
    return queue.status()


@router.get("/batches", tags=["Watch"])
def list_batches(queue: Queue, query: Annotated[BatchQuery, Query()]) -> BatchPage:
    """Newest first."""
    rows = queue.monitor.list_batches(query.search, query.limit + 1, query.offset)
    return BatchPage(rows[: query.limit], query.next_page("/v1/batches", len(rows)))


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
    """One row a job, as `speechqueue results --json`. `next` is the next page's address."""
    asked: dict[str, Any] = dict(query) | {"limit": query.limit + 1}
    rows = list(queue.results(**asked))
    return ResultPage(rows[: query.limit], query.next_page("/v1/results", len(rows)))


@router.get("/batches/{batch}/jobs/{id:path}", tags=["Watch"])
def get_job(queue: Queue, batch: Batch, id: JobId) -> Result:
    """The job's result row."""
    for result in queue.results(batch, id=id):
        return result
    raise no_such_job(batch, id)


@router.patch("/batches/{batch}/jobs/{id:path}", status_code=202, tags=["Change"])
def edit_job(queue: Queue, batch: Batch, id: JobId, body: JobEdit) -> Submission:
    """Queue a job's corrected text, with the options, lexicon, title and place that it had.

    Once it is done, `segments_reused` in its result says how many segments were not rendered again.
    """
    return queue.edit(batch, id, body.text, segment=body.segment)


@router.post("/batches/{batch}/cancel", tags=["Change"])
def cancel(queue: Queue, batch: Batch, body: JobIds | None = None) -> Cancelled:
    """Stop unfinished jobs. Running ones stop within a segment."""
    return Cancelled(queue.cancel(batch, body.ids if body else None))


@router.post("/batches/{batch}/retry", tags=["Change"])
def retry(queue: Queue, batch: Batch, body: JobIds | None = None) -> Retried:
    """Queue failed and cancelled jobs again."""
    return Retried(queue.retry(batch, body.ids if body else None))


@router.delete("/batches", tags=["Change"])
def delete_batches(queue: Queue, query: Annotated[MatchQuery, Query()]) -> Deleted:
    """Delete the batches whose names fit a glob."""
    age = None if query.older_than_seconds is None else timedelta(seconds=query.older_than_seconds)
    return _delete(queue, query, match=query.match, older_than=age)


@router.delete("/batches/{batch}", tags=["Change"])
def delete_batch(queue: Queue, batch: Batch, query: Annotated[DeleteQuery, Query()]) -> Deleted:
    """Delete a batch and its jobs. Their clips stay, for reuse."""
    return _delete(queue, query, batch=batch)


@router.delete("/batches/{batch}/jobs/{id:path}", tags=["Change"])
def delete_job(
    queue: Queue, batch: Batch, id: JobId, query: Annotated[DeleteQuery, Query()]
) -> Deleted:
    """Delete one job. Its clips stay, for reuse."""
    return _delete(queue, query, batch=batch, ids=[id])


def _delete(queue: ServerClient, query: DeleteQuery, **which: Any) -> Deleted:
    return Deleted(**vars(queue.purge(**which, dry_run=query.dry_run)), dry_run=query.dry_run)


@router.get("/voices", tags=["Fleet"])
def list_voices(
    queue: Queue, language: Annotated[str | None, Query(description="Such as `de`.")] = None
) -> list[VoiceInfo]:
    """The hub's voices, those that workers have offered, and those that were added."""
    return queue.voices(language)


@router.get("/publications", tags=["Fleet"])
def list_publications(queue: Queue) -> list[Publication]:
    """Each published version of a model, plan or listener. No request can publish or withdraw."""
    return queue.publications()


@router.get("/workers", tags=["Fleet"])
def list_workers(queue: Queue) -> list[WorkerStatus]:
    """Live, lost and stopped workers, with their slots."""
    return list(queue.status().workers)
