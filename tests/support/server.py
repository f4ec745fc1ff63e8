"""The server on a free loopback port: in a thread of this process, or as the real command."""

import re
import socket
import threading
from contextlib import closing, contextmanager
from dataclasses import replace

import httpx
import uvicorn
from playwright.sync_api import sync_playwright

from speechqueue.client.server import ServerClient
from speechqueue.jobs.settings import Settings
from speechqueue.server.access import Access
from speechqueue.server.application import make_app
from speechqueue.storage.db.database import Database
from support.queue import rendered
from support.services import eventually, find_program

MARKUP = '<img src=x onerror="alert(1)"><b>{{ 7*7 }} &amp; \'"'
_QUIET = [
    "--disable-" + what for what in ("background-networking", "component-update", "sync", "quic")
]


class Site(httpx.Client):
    """An HTTP client for the server at `url`, whose `service` and `app` a test may look into."""

    def __init__(self, url, **options):
        super().__init__(base_url=url, trust_env=False, timeout=60, **options)
        self.url = url

    def json(self, path, **params):
        return self.get(path, params=params or None).raise_for_status().json()

    def submit(self, *jobs, batch="b", voice="tiny", **more):
        order = {"jobs": jobs, "batch": batch, "voice": voice, **more}
        return self.post("/v1/batches", json=order).raise_for_status().json()


@contextmanager
def serving(access=None, aliases=None):
    """Whatever address `access` names, this listens on loopback only."""
    with (
        socket.create_server(("127.0.0.1", 0)) as listener,
        ServerClient(Settings.load(), aliases or {}) as service,
        closing(Database(Settings.load().database_url)) as db,
    ):
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        app = make_app(service, access or Access())
        options = {"lifespan": "off", "ws": "none", "timeout_graceful_shutdown": 2}
        server = uvicorn.Server(uvicorn.Config(app, log_config=None, **options))
        thread = threading.Thread(target=server.run, args=[[listener]], daemon=True)
        thread.start()
        try:
            with Site(f"http://127.0.0.1:{listener.getsockname()[1]}") as site:
                site.app, site.service, site.db = app, service, db
                yield site
        finally:
            server.should_exit = True
            thread.join()


def start_server(cli, *arguments, **options):
    """Run `speechqueue serve`. Returns the process, with the address at `.url`."""
    process = cli.start("serve", "--port", 0, *arguments, **options)

    def address():
        assert process.poll() is None, process.log.read_text()
        return re.search(r"is at (http://\S+)/", process.log.read_text())

    process.url = eventually(address, 120)[1]
    return process


@contextmanager
def chromium():
    with sync_playwright() as playwright:
        program = find_program("chromium")
        with playwright.chromium.launch(executable_path=program, args=_QUIET) as browser:
            yield browser


def audible(seconds):
    """A clip at a rate that Chromium plays."""
    made = rendered(samples=int(8000 * seconds))
    return replace(made, sample_rate=8000)


def hears(page, player="#player audio"):
    page.wait_for_function("(it) => document.querySelector(it).played.length", arg=player)


def seconds_loaded(player):
    """The length of what an `audio` element holds, or None."""
    return player.evaluate("(audio) => (audio.readyState ? audio.duration : null)")


def sign_in(page, site, token):
    page.goto(f"{site.url}/sign-in")
    page.get_by_label("Token").fill(token)
    page.get_by_role("button", name="Sign in").click()
    page.get_by_role("button", name="Sign out").wait_for()
