"""What the monitor's forms post to. A redirect follows, so that a reload repeats nothing."""

from collections.abc import Mapping
from typing import Annotated, Literal

from fastapi import APIRouter, Form, Request, Response
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import RedirectResponse
from pydantic import AfterValidator

from speechqueue.jobs.ids import check_id
from speechqueue.jobs.live import usual_voice
from speechqueue.jobs.status import read_workers
from speechqueue.server import submissions
from speechqueue.server.service import Queue, Service
from speechqueue.server.templating import render_page
from speechqueue.server.urls import Batch, batch_path, job_path
from speechqueue.storage import voices
from speechqueue.storage.errors import InputError

router = APIRouter()


def _go_to(path: str) -> Response:
    return RedirectResponse(path, 303)


@router.get("/submit")
def submit_form(queue: Queue, request: Request) -> Response:
    return _submit_page(queue, request, {})


@router.post("/submit")
async def submit(queue: Queue, request: Request) -> Response:
    async with submissions.read_form(request) as form:
        try:
            submission = await run_in_threadpool(submissions.submit_form, queue, form)
        except InputError as error:
            return await run_in_threadpool(_submit_page, queue, request, form, str(error))
    if submission.warnings:
        return render_page(request, "submitted", submission=submission)
    return _go_to(batch_path(submission.batch))


def _submit_page(
    queue: Service, request: Request, typed: Mapping[str, object], error: str | None = None
) -> Response:
    known = voices.read_all(queue.db)
    return render_page(
        request,
        "submit",
        400 if error else 200,
        typed={"voice": usual_voice(read_workers(queue.db)), **typed},
        error=error,
        voices=list(known),
        plans=sorted({plan for voice in known.values() for plan in voice.plans}),
    )


@router.post("/batches/{batch}/{action}")
def change(
    queue: Queue,
    batch: Batch,
    action: Literal["cancel", "retry", "delete"],
    id: Annotated[Annotated[str, AfterValidator(check_id)] | None, Form()] = None,
) -> Response:
    """Change a batch, or with an `id` one job of it."""
    getattr(queue, action)(batch, [id] if id else None)
    if action == "delete":
        return _go_to(batch_path(batch) if id else "/batches")
    return _go_to(job_path(batch, id) if id else batch_path(batch))
