"""Every error as one message: a page for a browser, and otherwise JSON in OpenAI's shape."""

from collections.abc import Mapping, Sequence
from http import HTTPStatus
from typing import Any, cast

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from pydantic import BaseModel, ValidationError
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect

from speechqueue.domain.errors import (
    DatabaseError,
    InputError,
    KeyReusedError,
    NotFoundError,
    NotReadyError,
    Problem,
    SpeechQueueError,
    UnavailableError,
    UnfinishedError,
)
from speechqueue.jobs.request import explain
from speechqueue.server.field_names import Naming, by_key
from speechqueue.server.templating import render_page

_STATUSES = {
    NotFoundError: 404,
    KeyReusedError: 422,
    InputError: 400,
    NotReadyError: 409,
    DatabaseError: 503,
    UnavailableError: 503,
    SpeechQueueError: 500,
}
# An error's code is its status's name, but Python 3.13 renames these.
_CODES = {413: "content_too_large", 416: "range_not_satisfiable", 422: "unprocessable_content"}


class ErrorRow(BaseModel):
    origin: str | None
    """Such as `prompts.csv, row 7` or `request 2`; null for a fault that is in no one place."""
    row: int | None
    """Its number in that file or in `jobs`, from 1."""
    message: str
    """What is wrong with it."""


class ErrorDetail(BaseModel):
    message: str
    """What is wrong, for a person to read."""
    type: str
    """`invalid_request_error`, or with a status of 500 or more `server_error`."""
    param: str | None
    """The first field or parameter that is wrong, if that is known."""
    code: str
    """The status's name, such as `not_found`."""
    rows: list[ErrorRow]
    """From a submission: its bad rows, up to 1,000. Otherwise it is empty."""


class ErrorBody(BaseModel):
    error: ErrorDetail
    """In the shape of OpenAI's errors."""


ERROR_RESPONSES: dict[int | str, dict[str, Any]] = {
    "default": {"model": ErrorBody, "description": "What went wrong."}
}


def status_of(error: SpeechQueueError) -> int:
    return next(status for kind, status in _STATUSES.items() if isinstance(error, kind))


def explain_findings(findings: Sequence[Mapping[str, Any]], naming: Naming) -> str:
    """Put pydantic's errors on one line, with each field as `naming` calls it."""
    named = [
        {**finding, "loc": (*map(naming, finding["loc"][:1]), *finding["loc"][1:])}
        for finding in findings
    ]
    return explain(cast(ValidationError, RequestValidationError(named)))


def wants_page(request: Request) -> bool:
    return "text/html" in request.headers.get("accept", "")


def error_response(
    request: Request,
    status: int,
    message: str,
    param: str | None = None,
    problems: Sequence[Problem] = (),
) -> Response:
    known, message = HTTPStatus(status), _encodable(message)
    if wants_page(request):
        # Only a GET is safe to ask for again.
        retries = status == 503 and request.method == "GET"
        values = {"heading": known.phrase, "message": message, "retries": retries}
        return render_page(request, "error", status, **values)
    kind = "server_error" if status >= 500 else "invalid_request_error"
    code = _CODES.get(status, known.name.lower())
    rows = list(map(_row, problems))
    detail = ErrorDetail(message=message, type=kind, param=param, code=code, rows=rows)
    return Response(
        ErrorBody(error=detail).model_dump_json(), status, media_type="application/json"
    )


def _row(problem: Problem) -> ErrorRow:
    origin = problem.origin and _encodable(problem.origin)
    return ErrorRow(origin=origin, row=problem.row, message=_encodable(problem.message))


def _encodable(text: str) -> str:
    return text.encode(errors="replace").decode()


def handle_errors(app: FastAPI) -> None:
    @app.exception_handler(SpeechQueueError)
    async def speechqueue_error(request: Request, error: SpeechQueueError) -> Response:
        problems = error.problems if isinstance(error, InputError) else ()
        response = error_response(request, status_of(error), str(error), problems=problems)
        if isinstance(error, UnfinishedError):
            response.headers["Retry-After"] = "1"
        return response

    @app.exception_handler(HTTPException)
    async def http_error(request: Request, error: HTTPException) -> Response:
        response = error_response(request, error.status_code, error.detail)
        response.headers.update(error.headers or {})
        return response

    @app.exception_handler(RequestValidationError)
    async def invalid_fields(request: Request, error: RequestValidationError) -> Response:
        first = error.errors()[0]
        if first["type"] == "json_invalid" or first["loc"] == ("body",):
            message = "the body must be a JSON object, with Content-Type: application/json"
            if first["type"] == "value_error":
                message = first["msg"].removeprefix("Value error, ")
            return error_response(request, 400, message)
        # Each place starts with "body" or "query", which says nothing new.
        findings = [finding | {"loc": finding["loc"][1:]} for finding in error.errors()[:20]]
        return error_response(
            request, 400, explain_findings(findings, by_key), str(first["loc"][1])
        )

    @app.exception_handler(ClientDisconnect)
    async def upload_cut_off(request: Request, _: ClientDisconnect) -> Response:
        return error_response(request, 400, "the upload was cut off")

    @app.exception_handler(Exception)
    async def bug(request: Request, _: Exception) -> Response:
        return error_response(request, 500, "the server failed; its log says why")
