"""A response whose bytes are made in a thread while they are sent."""

import logging
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from typing import Any, TypeVar
from urllib.parse import quote

import anyio
from anyio.lowlevel import RunVar
from fastapi import Response
from starlette.types import Receive, Scope, Send

from speechqueue.domain.errors import SpeechQueueError
from speechqueue.jobs.output.names import safe_name

log = logging.getLogger(__name__)

# Threads of their own, or a crowd that waits for speech would leave none for the monitor.
_MAX_THREADS = 256
_threads = RunVar[anyio.CapacityLimiter]("stream threads")
_SEND_BYTES = 1 << 18
_Result = TypeVar("_Result")


class StreamResponse(Response):
    """Streams chunks, holding the status until the first so that an early error is sent as usual.

    A later error cuts the connection, which is how a client knows that the body is not whole.
    `on_end` runs however it ends, and at once when the client leaves.
    """

    def __init__(
        self,
        chunks: Iterator[bytes],
        media_type: str,
        headers: Mapping[str, str],
        status_code: int = 200,
        on_end: Callable[[], None] | None = None,
    ) -> None:
        self.status_code, self.media_type, self.background = status_code, media_type, None
        self.init_headers(headers)
        self._chunks, self._on_end = chunks, on_end

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["method"] == "HEAD":
            self._chunks = iter(())
        try:
            async with anyio.create_task_group() as tasks:
                tasks.start_soon(_cancel_on_disconnect, receive, tasks.cancel_scope)
                await self._send(send)
                tasks.cancel_scope.cancel()
        except ExceptionGroup as group:
            raise group.exceptions[0] from None
        finally:
            if self._on_end:
                with anyio.CancelScope(shield=True), suppress(SpeechQueueError):
                    await anyio.to_thread.run_sync(self._on_end)

    async def _send(self, send: Send) -> None:
        chunk = await self._next()
        await send(
            {"type": "http.response.start", "status": self.status_code, "headers": self.raw_headers}
        )
        try:
            while chunk:
                await send({"type": "http.response.body", "body": chunk, "more_body": True})
                chunk = await self._next()
        except SpeechQueueError as error:
            log.warning("a response was cut short: %s", error)
        else:
            await send({"type": "http.response.body"})

    async def _next(self) -> bytes:
        return await run_slow(lambda: next(filter(None, self._chunks), b""))


async def run_slow(call: Callable[[], _Result]) -> _Result:
    """Run a call that may take minutes, in a thread that no quick route is waiting for."""
    if (threads := _threads.get(None)) is None:
        _threads.set(threads := anyio.CapacityLimiter(_MAX_THREADS))
    return await anyio.to_thread.run_sync(call, abandon_on_cancel=True, limiter=threads)


async def _cancel_on_disconnect(receive: Receive, scope: anyio.CancelScope) -> None:
    while (await receive())["type"] != "http.disconnect":
        pass
    scope.cancel()


def coalesce(chunks: Iterator[bytes]) -> Iterator[bytes]:
    """Join chunks that are all at hand into larger ones, since each costs a change of thread."""
    gathered = bytearray()
    for chunk in chunks:
        gathered += chunk
        if len(gathered) >= _SEND_BYTES:
            yield bytes(gathered)
            gathered.clear()
    yield bytes(gathered)


def disposition(kind: str, name: str, extension: str) -> dict[str, str]:
    """Make the header that names a download, with an ASCII name for curl and older clients."""
    file = f"{safe_name(name)}.{extension}"
    plain = "".join(c if c.isascii() and c not in "%;" else "_" for c in file)
    exact = quote(file, safe="")
    return {"Content-Disposition": f"{kind}; filename=\"{plain}\"; filename*=UTF-8''{exact}"}


def file_response(*media_types: str) -> dict[str, Any]:
    """Return the route arguments that tell OpenAPI that the response is a file."""
    content = {kind: {"schema": {"type": "string", "format": "binary"}} for kind in media_types}
    return {"response_class": Response, "responses": {200: {"content": content}}}
