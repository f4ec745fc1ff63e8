"""The routes of a remote `Client`. Each call goes to the same method of the server's back end."""

from collections.abc import Callable, Iterator
from typing import Any

from fastapi import APIRouter, HTTPException, Request, Response
from fastapi.concurrency import run_in_threadpool
from pydantic import BaseModel, NonNegativeInt, ValidationError

from speechqueue.client.backends.http import protocol
from speechqueue.client.backends.http.backend import CALLS
from speechqueue.client.backends.http.frames import write_frame
from speechqueue.client.backends.served import ServedBackend
from speechqueue.domain.errors import InputError, SpeechQueueError
from speechqueue.domain.records import to_json
from speechqueue.jobs.request import explain
from speechqueue.server.api.responses.streams import StreamResponse, coalesce
from speechqueue.server.dependencies import KeyedQueue, Queue
from speechqueue.server.errors import status_of

router = APIRouter(prefix=protocol.PREFIX)

_HEADERS = {protocol.HEADER: protocol.VERSION}


class Span(BaseModel):
    job_key: NonNegativeInt
    start: NonNegativeInt
    stop: NonNegativeInt


@router.post("/read_rows")
def read_rows(queue: Queue, span: Span) -> Response:
    def respond() -> Response:
        chunks = coalesce(map(write_frame, queue.backend.read_rows(**dict(span))))
        first = next(chunks)  # Now, while an error can still be told in the protocol's form.

        def all_chunks() -> Iterator[bytes]:
            yield first
            yield from chunks

        return StreamResponse(all_chunks(), "application/octet-stream", _HEADERS)

    return _or_error(respond)


@router.post("/{name}")
async def call(queue: KeyedQueue, name: str, request: Request) -> Response:
    if name not in CALLS:
        raise HTTPException(404)
    body = await request.body()
    return await run_in_threadpool(_or_error, lambda: _answer(queue.backend, CALLS[name], body))


def _answer(backend: ServedBackend, call: protocol.Call[Any, Any], body: bytes) -> Response:
    try:
        arguments = call.read_arguments(body)
    except ValidationError as error:
        raise InputError(f"the server cannot take the request: {explain(error):.1000}") from None
    except (ValueError, RecursionError):
        raise InputError("the body is not JSON") from None
    if "draft" in arguments:
        arguments["draft"] = backend.draft(*arguments["draft"].unpack())
    result = getattr(backend, call.name)(**arguments)
    return Response(to_json(result), 200, _HEADERS, "application/json")


def _or_error(respond: Callable[[], Response]) -> Response:
    try:
        return respond()
    except SpeechQueueError as error:
        return Response(protocol.write_error(error), status_of(error), _HEADERS, "application/json")
