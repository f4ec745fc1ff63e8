"""The routes that edit, cancel, retry and delete. Their docstrings are the OpenAPI descriptions."""

from dataclasses import dataclass
from datetime import timedelta
from typing import Annotated, Any

from fastapi import APIRouter, Query
from pydantic import AfterValidator, BaseModel, ConfigDict, Field

from speechqueue.client.server import ServerClient
from speechqueue.domain.job_ids import check_id
from speechqueue.domain.reports.results import Deletion
from speechqueue.domain.submissions import Submission
from speechqueue.server.dependencies import KeyedQueue
from speechqueue.server.urls import Batch, JobId

router = APIRouter(prefix="/v1")

_CENTURY_SECONDS = 100 * 365 * 86400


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
    free_audio: bool = Field(
        False, description="Also free the deleted jobs' clips that no other job uses."
    )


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


@router.patch("/batches/{batch}/jobs/{id:path}", status_code=202, tags=["Change"])
def edit_job(queue: KeyedQueue, batch: Batch, id: JobId, body: JobEdit) -> Submission:
    """Queue a job's corrected text, with the options, lexicon, title and place that it had.

    Once it is done, `segments_reused` in its result says how many segments were not rendered again.
    """
    return queue.edit(batch, id, body.text, segment=body.segment)


@router.post("/batches/{batch}/cancel", tags=["Change"])
def cancel(queue: KeyedQueue, batch: Batch, body: JobIds | None = None) -> Cancelled:
    """Stop unfinished jobs. Running ones stop within a segment."""
    return Cancelled(queue.cancel(batch, body.ids if body else None))


@router.post("/batches/{batch}/retry", tags=["Change"])
def retry(queue: KeyedQueue, batch: Batch, body: JobIds | None = None) -> Retried:
    """Queue failed and cancelled jobs again."""
    return Retried(queue.retry(batch, body.ids if body else None))


@router.delete("/batches", tags=["Change"])
def delete_batches(queue: KeyedQueue, query: Annotated[MatchQuery, Query()]) -> Deleted:
    """Delete the batches whose names fit a glob."""
    age = None if query.older_than_seconds is None else timedelta(seconds=query.older_than_seconds)
    return _delete(queue, query, match=query.match, older_than=age)


@router.delete("/batches/{batch}", tags=["Change"])
def delete_batch(
    queue: KeyedQueue, batch: Batch, query: Annotated[DeleteQuery, Query()]
) -> Deleted:
    """Delete a batch and its jobs. Their clips stay, for reuse, unless `free_audio` is set."""
    return _delete(queue, query, batch=batch)


@router.delete("/batches/{batch}/jobs/{id:path}", tags=["Change"])
def delete_job(
    queue: KeyedQueue, batch: Batch, id: JobId, query: Annotated[DeleteQuery, Query()]
) -> Deleted:
    """Delete one job. Its clips stay, for reuse, unless `free_audio` is set."""
    return _delete(queue, query, batch=batch, ids=[id])


def _delete(queue: ServerClient, query: DeleteQuery, **which: Any) -> Deleted:
    deletion = queue.purge(**which, free_audio=query.free_audio, dry_run=query.dry_run)
    return Deleted(**vars(deletion), dry_run=query.dry_run)
