"""What the monitor's forms post to. A redirect follows, unless there is more to say first."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Annotated, Literal

from fastapi import APIRouter, Form, Request, Response
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import RedirectResponse
from pydantic import AfterValidator
from starlette.datastructures import FormData

from speechqueue.client.server import ServerClient
from speechqueue.domain.errors import DatabaseError, InputError, LeftoversError, SpeechQueueError
from speechqueue.domain.job_ids import check_id
from speechqueue.domain.submissions import Submission
from speechqueue.server import submissions
from speechqueue.server.dependencies import Queue
from speechqueue.server.errors import status_of
from speechqueue.server.monitor.pages import Counts
from speechqueue.server.monitor.submit_form import SubmitForm
from speechqueue.server.templating import render_page
from speechqueue.server.urls import Batch, JobId, batch_path, job_path, link

router = APIRouter()


def _redirect(path: str) -> Response:
    return RedirectResponse(path, 303)


@router.get("/submit")
def submit_form(queue: Queue, request: Request) -> Response:
    form = SubmitForm({"voice": queue.usual_voice()})
    return _submit_page(queue, request, form)


@router.post("/submit")
async def submit(queue: Queue, request: Request) -> Response:
    async with submissions.read_form(request) as sent:
        return await run_in_threadpool(_submit, queue, request, sent)


def _submit(queue: ServerClient, request: Request, sent: FormData) -> Response:
    form = SubmitForm.read(sent)
    try:
        submission = form.submit(queue)
    except (InputError, DatabaseError) as error:
        return _submit_page(queue, request, form, error)
    return _show(request, batch_path(submission.batch), submission, submission.warnings)


def _submit_page(
    queue: ServerClient, request: Request, form: SubmitForm, error: SpeechQueueError | None = None
) -> Response:
    known, webhooks = [], []
    with suppress(DatabaseError):  # They are only suggestions, and what was typed must come back.
        known, webhooks = queue.known_voices(), queue.outbox.list_webhooks()
    return render_page(
        request,
        "submit",
        status_of(error) if error else 200,
        form=form,
        error=error,
        asks=isinstance(error, LeftoversError),
        voices=[voice.name for voice in known],
        plans=sorted({plan for voice in known for plan in voice.plans}),
        webhooks=webhooks,
    )


@router.post("/batches/{batch}/jobs/{id:path}")
async def edit(queue: Queue, request: Request, batch: Batch, id: JobId) -> Response:
    async with submissions.read_form(request) as sent:
        text = submissions.read_fields(sent).get("text", "")
    return await run_in_threadpool(_edit, queue, request, batch, id, text)


def _edit(queue: ServerClient, request: Request, batch: str, id: str, text: str) -> Response:
    try:
        submission = queue.edit(batch, id, text)
    except (InputError, DatabaseError) as error:
        values = {"batch": batch, "id": id, "text": text, "error": error}
        return render_page(request, "edit", status_of(error), **values)
    # The job's page shows its own warnings.
    others = [warning for warning in submission.warnings if not warning.startswith(f"{id}: ")]
    return _show(request, job_path(batch, id), submission, others)


def _show(request: Request, path: str, submission: Submission, warnings: Sequence[str]) -> Response:
    """Go to the page at `path`, which says what the submission did. Warnings come first."""
    counts = Counts(*(getattr(submission, name) for name in Counts._fields))
    next = link(path, **counts._asdict())
    if warnings:
        return render_page(request, "submitted", counts=counts, warnings=warnings, next=next)
    return _redirect(next)


@router.post("/batches/{batch}/{action}")
def change(
    queue: Queue,
    batch: Batch,
    action: Literal["cancel", "retry", "delete"],
    id: Annotated[Annotated[str, AfterValidator(check_id)] | None, Form()] = None,
    free_audio: Annotated[bool, Form()] = False,
) -> Response:
    """Change a batch, or with an `id` one job of it."""
    ids = [id] if id else None
    if action == "delete":
        queue.purge(batch, ids, free_audio=free_audio)
        return _redirect(batch_path(batch) if id else "/batches")
    getattr(queue, action)(batch, ids)
    return _redirect(job_path(batch, id) if id else batch_path(batch))
