"""The review page, and what its buttons post to."""

from typing import Annotated, Literal

from fastapi import APIRouter, Form, Request, Response
from fastapi.responses import RedirectResponse
from pydantic import AfterValidator, BaseModel

from speechqueue.client.server import ServerClient
from speechqueue.domain.errors import DatabaseError, InputError, NotReadyError
from speechqueue.domain.job_ids import check_id
from speechqueue.server.dependencies import Queue
from speechqueue.server.errors import status_of
from speechqueue.server.monitor.pages import Page
from speechqueue.server.templating import ROWS, render_page
from speechqueue.server.urls import Batch, batch_path, link

router = APIRouter()


class Decision(BaseModel):
    id: Annotated[str, AfterValidator(check_id)]
    segment: int
    was: str
    """The segment's text on the page. After an edit, its number may be another sentence's."""
    take: int | None = None
    text: str = ""


@router.get("/batches/{batch}/review")
def review(queue: Queue, request: Request, batch: Batch, page: Page = 1) -> Response:
    return render_page(
        request,
        "review",
        batch=queue.status(batch).batches[0],
        rows=queue.review(batch, limit=ROWS + 1, offset=(page - 1) * ROWS),
        suspects=queue.count_suspects(batch),
        page=page,
    )


@router.post("/batches/{batch}/review/{action}")
def decide(
    queue: Queue,
    request: Request,
    batch: Batch,
    action: Literal["accept", "retake", "edit"],
    decision: Annotated[Decision, Form()],
    page: Page = 1,
) -> Response:
    try:
        _apply(queue, batch, action, decision)
    except (InputError, DatabaseError, NotReadyError) as error:
        if action != "edit":
            raise
        values = {"batch": batch, "decision": decision, "error": error, "page": page}
        return render_page(request, "edit_segment", status_of(error), **values)
    path = link(f"{batch_path(batch)}/review", page=page if page > 1 else None)
    return RedirectResponse(path, 303)


def _apply(queue: ServerClient, batch: str, action: str, decision: Decision) -> None:
    which = batch, decision.id, decision.segment
    current = queue.segment(*which)
    if current.text != decision.was or (action == "accept" and current.take != decision.take):
        raise NotReadyError("that segment has changed since the page was shown; look at it again")
    if action == "accept":
        queue.accept(*which)
    elif action == "retake":
        queue.retake(*which, take=decision.take, wait=False)
    else:
        queue.edit(batch, decision.id, decision.text, segment=decision.segment)
