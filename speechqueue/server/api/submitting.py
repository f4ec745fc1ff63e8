"""The routes that queue jobs. Their docstrings are the OpenAPI descriptions."""

from fastapi import APIRouter, Request, Response
from fastapi.concurrency import run_in_threadpool

from speechqueue.domain.submissions import Submission
from speechqueue.server import submissions
from speechqueue.server.dependencies import Queue
from speechqueue.server.urls import batch_path

router = APIRouter(prefix="/v1")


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
