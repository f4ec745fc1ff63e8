"""The routes that queue jobs. Their docstrings are the OpenAPI descriptions."""

from functools import partial
from typing import Annotated, Any

from fastapi import APIRouter, Query, Request, Response
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import JSONResponse
from pydantic_core import to_jsonable_python

from speechqueue.client.backends import DryRun
from speechqueue.domain.submissions import Submission
from speechqueue.server import submissions
from speechqueue.server.dependencies import KeyedQueue
from speechqueue.server.urls import batch_path

router = APIRouter(prefix="/v1", tags=["Submit"])

IsDryRun = Annotated[
    bool, Query(description="Check it, and show what would be spoken, with a 200. Queue nothing.")
]

_FORM = {"requestBody": {"content": {"multipart/form-data": {"schema": submissions.form_schema()}}}}
_post = partial(
    router.post,
    status_code=202,
    response_model=Submission,
    responses={200: {"model": DryRun, "description": "A dry run."}},
)


@_post("/batches")
def submit(
    queue: KeyedQueue, body: submissions.JsonSubmission, dry_run: IsDryRun = False
) -> Response:
    """Queue texts: all of them, or with a 400 that lists every bad one, none."""
    act: Any = queue.preview if dry_run else queue.submit
    return _respond(submissions.submit_json(act, body))


@_post("/manifests", openapi_extra=_FORM)
async def upload(queue: KeyedQueue, request: Request, dry_run: IsDryRun = False) -> Response:
    """Queue uploaded files of any kind that `speechqueue submit` reads."""
    act: Any = queue.preview if dry_run else queue.submit
    async with submissions.read_form(request) as form:
        return await run_in_threadpool(lambda: _respond(submissions.submit_form(act, form)))


def _respond(outcome: Submission | DryRun) -> Response:
    if isinstance(outcome, DryRun):
        return JSONResponse(to_jsonable_python(outcome))
    location = {"Location": f"/v1{batch_path(outcome.batch)}"}
    return JSONResponse(to_jsonable_python(outcome), 202, location)
