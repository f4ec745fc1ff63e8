"""How a route gets the client: by a parameter of the type `Queue`."""

from typing import Annotated

from fastapi import Depends, Request

from speechqueue.client.server import ServerClient


async def _client(request: Request) -> ServerClient:
    client: ServerClient = request.app.state.client
    return client


Queue = Annotated[ServerClient, Depends(_client)]
