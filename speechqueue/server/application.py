"""The routes, put together behind the gate."""

from importlib.metadata import version

from fastapi import Depends, FastAPI
from fastapi.staticfiles import StaticFiles

from speechqueue.client.server import ServerClient
from speechqueue.server.access import Access, Gate
from speechqueue.server.api import (
    audio,
    calls,
    changing,
    fleet,
    health,
    metrics,
    openai,
    reference,
    review,
    submitting,
    voices,
    watching,
)
from speechqueue.server.api.queries.unknown import check_query
from speechqueue.server.errors import ERROR_RESPONSES, handle_errors
from speechqueue.server.monitor import forms, pages, review_page, sign_in
from speechqueue.server.sessions import Sessions


def make_app(client: ServerClient, access: Access) -> FastAPI:
    app = FastAPI(
        title="speechqueue",
        summary="Queue texts, watch them render, and fetch the audio.",
        version=version("speechqueue"),
        openapi_url=None,  # Its examples need a live voice, and FastAPI's pages for it a CDN.
        openapi_tags=[{"name": name} for name in reference.TAGS],
        dependencies=[Depends(check_query)],
        redirect_slashes=False,
        generate_unique_id_function=lambda route: route.name,
    )
    sessions = Sessions(client, access.token or "")
    app.state.client, app.state.access, app.state.sessions = client, access, sessions
    for routes in (
        submitting,
        watching,
        changing,
        voices,
        fleet,
        review,
        audio,
        openai,
        metrics,
        health,
    ):
        app.include_router(routes.router, responses=ERROR_RESPONSES)
    for routes in (pages, review_page, forms, sign_in, reference, calls):
        app.include_router(routes.router, include_in_schema=False)
    app.mount("/static", StaticFiles(packages=[("speechqueue.server", "static")]))
    app.mount("/swagger", StaticFiles(packages=[("fastapi_offline", "static")]))
    handle_errors(app)
    app.add_middleware(Gate, access=access, sessions=sessions)
    return app
