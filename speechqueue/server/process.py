"""The server's process: its socket, uvicorn, its chores, and the worker that it may have."""

import logging
import signal
import socket
from asyncio import CancelledError
from collections.abc import Mapping
from contextlib import ExitStack

import uvicorn

from speechqueue.client.server import ServerClient
from speechqueue.domain.errors import InputError, SpeechQueueError
from speechqueue.jobs.settings import Settings
from speechqueue.server.access import Access
from speechqueue.server.application import make_app
from speechqueue.server.chores import Sweeper
from speechqueue.server.webhooks.endpoints import Endpoints
from speechqueue.server.webhooks.sender import Sender
from speechqueue.workers.config import WorkerConfig
from speechqueue.workers.local import LocalWorker

log = logging.getLogger(__name__)

_SHUTDOWN_SECONDS = 5


def serve(
    settings: Settings,
    access: Access,
    port: int,
    aliases: Mapping[str, str],
    worker_config: WorkerConfig | None,
    webhooks: Endpoints,
    expire_speech: str | None,
) -> None:
    """Serve until SIGINT or SIGTERM. If its worker ends, so does the server, with an error."""
    with ExitStack() as stack:
        listener = stack.enter_context(_listen(access.address, port))
        worker = stack.enter_context(LocalWorker()) if worker_config else None
        client = stack.enter_context(ServerClient(settings, aliases))
        client.now()  # A wrong URL is refused now, and not by each request.
        if expire_speech:
            client.expire_speech(expire_speech)
        if worker and worker_config:
            client.start_worker(worker, settings, worker_config)
        stack.enter_context(Sweeper(client))
        if webhooks.urls:
            stack.enter_context(Sender(client, webhooks))
        config = uvicorn.Config(
            make_app(client, access),
            lifespan="off",
            ws="none",
            log_config=None,
            access_log=False,
            timeout_graceful_shutdown=_SHUTDOWN_SECONDS,
        )
        server = _Server(config, worker)
        logging.getLogger("uvicorn.error").addFilter(_is_worth_logging)
        # Uvicorn raises the signal again once it has stopped, which would skip what follows.
        for stop in (signal.SIGINT, signal.SIGTERM):
            signal.signal(stop, server.handle_exit)
        host = f"[{access.address}]" if ":" in access.address else access.address
        log.info("the monitor is at http://%s:%d/", host, listener.getsockname()[1])
        server.run([listener])
        if not server.should_exit:
            raise SpeechQueueError("the server's worker has ended, so the server stops too")


def _is_worth_logging(record: logging.LogRecord) -> bool:
    """Drop the tracebacks of requests that shutdown cuts off, since uvicorn logs their count."""
    return not (record.exc_info and record.exc_info[0] is CancelledError)


def _listen(host: str, port: int) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listener = socket.create_server((host, port), family=family)
    except OSError as error:
        cause = str(error.strerror).partition(" (while")[0]
        raise InputError(f"cannot listen on {host}, port {port}: {cause}") from None
    # Connections inherit this. Without it, each response's body waits 40 ms behind its headers.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


class _Server(uvicorn.Server):
    def __init__(self, config: uvicorn.Config, worker: LocalWorker | None) -> None:
        super().__init__(config)
        self._worker = worker

    async def on_tick(self, counter: int) -> bool:
        """Tell uvicorn whether to stop, which it also must once the worker has ended."""
        if self._worker:
            self._worker.wait(0)
        return await super().on_tick(counter) or bool(self._worker and self._worker.ended)
