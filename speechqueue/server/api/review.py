"""The routes for suspect segments and rare words. Their docstrings are the OpenAPI descriptions."""

from dataclasses import dataclass
from typing import Annotated

from fastapi import APIRouter, Query
from pydantic import AfterValidator, BaseModel, ConfigDict, Field

from speechqueue.domain.job_ids import check_id
from speechqueue.domain.reports.review import RareWord, SegmentReview
from speechqueue.server import submissions
from speechqueue.server.api.queries.paging import Paging
from speechqueue.server.dependencies import KeyedQueue, Queue
from speechqueue.server.urls import Batch, JobId

router = APIRouter(prefix="/v1")


class ReviewQuery(Paging):
    batch: str | None = Field(None, description="Only the segments of this batch.")


@dataclass(frozen=True)
class ReviewPage:
    segments: list[SegmentReview]
    """Those that were taken again and not yet accepted, and then the suspect ones, worst first."""
    next: str | None
    """The next page's address, if there is one."""


class WhichSegment(BaseModel):
    model_config = ConfigDict(extra="forbid")

    id: Annotated[str, AfterValidator(check_id)]
    """The job's id."""
    segment: int | None = None
    """Its number, from 1. A job of one segment needs none."""


class WhichTake(WhichSegment):
    take: int | None = None
    """An earlier take to go back to; by default a new one."""


@router.get("/review", tags=["Review"])
def list_review(queue: Queue, query: Annotated[ReviewQuery, Query()]) -> ReviewPage:
    """The segments that wait for a person, as `speechqueue review --json`."""
    page = queue.page_review(query.batch, *query.span)
    return ReviewPage(page.rows, query.next_page("/v1/review", page.cursor))


@router.get("/batches/{batch}/segments/{id:path}", tags=["Review"])
def get_segment(
    queue: Queue,
    batch: Batch,
    id: JobId,
    segment: Annotated[
        int | None, Query(description="Its number, from 1. A job of one segment needs none.")
    ] = None,
) -> SegmentReview:
    """One of a job's segments with its stored takes, whether or not it is suspect."""
    return queue.segment(batch, id, segment)


@router.post("/batches/{batch}/accept", tags=["Review"])
def accept(queue: KeyedQueue, batch: Batch, body: WhichSegment) -> SegmentReview:
    """Keep a segment's take, so that it is no longer suspect."""
    return queue.accept(batch, body.id, body.segment)


@router.post("/batches/{batch}/retake", status_code=202, tags=["Review"])
def retake(queue: KeyedQueue, batch: Batch, body: WhichTake) -> SegmentReview:
    """Queue one segment for another take. The choice holds when its text is submitted again."""
    return queue.retake(batch, body.id, body.segment, take=body.take, wait=False)


@router.post("/rare-words", tags=["Submit"])
def list_rare_words(queue: Queue, body: submissions.JsonSubmission) -> list[RareWord]:
    """The names and unknown words of a submission, with their phonemes. Nothing is queued."""
    return submissions.list_rare_words(queue, body)
