"""Celery's side of a worker: the one task, the pool of slots, and the connection to the broker."""

import logging
import os
import signal
from collections.abc import Callable
from functools import cache
from importlib import import_module
from typing import Any

from celery import Celery, platforms, signals
from celery.app.trace import setup_worker_optimizations
from celery.worker import WorkController
from celery.worker.consumer import Consumer

from speechqueue.jobs.broker import WAKE_TASK, queue_of, unreachable
from speechqueue.speech.child_process import die_with_parent
from speechqueue.workers.slot.slot import Slot
from speechqueue.workers.spec import WorkerSpec
from speechqueue.workers.supervisor import memory_transport

log = logging.getLogger(__name__)


class _PromptConsumer(Consumer):  # type: ignore[misc]
    def connect(self) -> Any:
        """Connect, and keep kombu from putting back wake-ups in hand when the connection breaks."""
        connection = super().connect()
        # It would try that on the broken connection, and raise an error that ends the worker.
        connection.default_channel.do_restore = False
        return connection

    def register_with_event_loop(self, hub: Any) -> None:
        """Look for dead slots twice a second. Celery can miss a death, and then waits 5 s."""
        super().register_with_event_loop(hub)
        hub.call_repeatedly(0.5, self.pool.maintain_pool)

    def ensure_connected(self, connection: Any) -> Any:
        """Try to connect twice a second. Celery's own pauses grow to 30 s, and it logs each try."""

        def warn_once(error: Exception, paused_seconds: float) -> None:
            if not paused_seconds:
                log.warning("%s; waiting for it", unreachable(self.app, error))

        return connection.ensure_connection(
            warn_once, interval_start=0, interval_step=0.5, interval_max=0.5
        )


def _add_task(app: Celery, make_slot: Callable[[], Slot]) -> None:
    # Built on first use: Celery kills a child that is slow to start, and then its replacement.
    @cache
    def slot() -> Slot:
        os.dup2(2, 1)  # Runtimes print to standard output, which may be a command's JSON.
        # Sent to the whole process group, it is for the supervisor: the slot finishes its segment.
        signal.signal(signal.SIGTERM, signal.SIG_IGN)
        return make_slot()

    def wake() -> None:
        slot().wake()

    app.task(name=WAKE_TASK, shared=False)(wake)


def make_controller(app: Celery, spec: WorkerSpec, make_slot: Callable[[], Slot]) -> WorkController:
    """Make Celery's controller, whose `start` forks the slots and wakes them until shutdown.

    Only after this may other threads use the app.
    """
    # The first publish would import this, and can deadlock with the consumer's own import of it.
    import_module("celery.events")
    # Celery's own has cffi import a C parser for this one call, as each slot starts.
    platforms.set_pdeathsig = lambda name: die_with_parent()
    _add_task(app, make_slot)
    if not spec.settings.broker_url:
        app.conf.broker_transport = memory_transport.Transport
    signals.setup_logging.connect(lambda **_: None, weak=False)  # Any receiver keeps ours in place.
    logging.getLogger("celery.worker.request").addFilter(_should_log)
    node = f"speechqueue@{spec.name}"
    setup_worker_optimizations(app, node)
    return app.WorkController(
        hostname=node,
        queues=[queue_of(spec.id)],
        concurrency=spec.slots,
        pool_cls="prefork",
        consumer_cls=_PromptConsumer,
        without_gossip=True,
        without_mingle=True,
    )


def _should_log(record: logging.LogRecord) -> bool:
    """Filter out Celery's own traceback for a slot's death, which is logged in one line already."""
    return "WorkerLostError" not in record.getMessage()
