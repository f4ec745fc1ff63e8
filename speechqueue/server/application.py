"""The routes, put together behind the gate."""

from importlib.metadata import version

from fastapi import FastAPI
from fastapi.staticfiles import StaticFiles

from speechqueue.server.access import Access, Gate
from speechqueue.server.api import audio, health, metrics, reference
from speechqueue.server.api import batches as api
from speechqueue.server.api import openai as openai_route
from speechqueue.server.errors import ERROR_RESPONSES, handle_errors
from speechqueue.server.monitor import forms, pages, sign_in
from speechqueue.server.service import Service
from speechqueue.server.sessions import Sessions


def make_app(service: Service, access: Access) -> FastAPI:
    app = FastAPI(
        title="speechqueue",
        summary="Queue texts, watch them render, and fetch the audio.",
        version=version("speechqueue"),
        openapi_url=None,  # Its examples need a live voice, and FastAPI's pages for it a CDN.
        openapi_tags=[{"name": name} for name in reference.TAGS],
        redirect_slashes=False,
        generate_unique_id_function=lambda route: route.name,
    )
    sessions = Sessions(service.db, access.token or "")
    app.state.service, app.state.access, app.state.sessions = service, access, sessions
    for router in (api.router, audio.router, openai_route.router, metrics.router, health.router):
        app.include_router(router, responses=ERROR_RESPONSES)
    for router in (pages.router, forms.router, sign_in.router, reference.router):
        app.include_router(router, include_in_schema=False)
    app.mount("/static", StaticFiles(packages=[("speechqueue.server", "static")]))
    app.mount("/swagger", StaticFiles(packages=[("fastapi_offline", "static")]))
    handle_errors(app)
    app.add_middleware(Gate, access=access, sessions=sessions)
    return app
