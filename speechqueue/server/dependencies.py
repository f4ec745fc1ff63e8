"""How a route gets the client: by a parameter of the type `Queue`, or `KeyedQueue` for a change."""

from typing import Annotated

from fastapi import Depends, Header, Request

from speechqueue.client.server import ServerClient


async def _client(request: Request) -> ServerClient:
    client: ServerClient = request.app.state.client
    return client


Queue = Annotated[ServerClient, Depends(_client)]

_Key = Annotated[
    str | None,
    Header(
        alias="Idempotency-Key",
        pattern="^[ -~]{1,255}$",
        description="A text of your own for this request, such as a UUID. For a day, a repeat "
        "under the same key changes nothing, and gets the first answer.",
    ),
]


async def _keyed_client(queue: Queue, key: _Key = None) -> ServerClient:
    return queue.under_key(key) if key else queue


KeyedQueue = Annotated[ServerClient, Depends(_keyed_client)]
