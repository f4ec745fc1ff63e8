"""Celery's in-memory transport, driven by the event loop as its Redis transport is.

Kombu's own is polled, and Celery pairs it with a pool whose children share one lock, so a child
that is killed can hang the others. With this one, both transports use the same pool and no polling.
"""

import os
from contextlib import suppress
from queue import Empty
from typing import Any

from kombu.transport import memory

_published = os.eventfd(0, os.EFD_NONBLOCK | os.EFD_CLOEXEC)


class Channel(memory.Channel):
    def _put(self, queue: str, message: Any, **kwargs: Any) -> None:
        super()._put(queue, message, **kwargs)  # type: ignore[no-untyped-call]
        os.eventfd_write(_published, 1)


class Transport(memory.Transport):
    Channel = Channel
    implements = memory.Transport.implements.extend(asynchronous=True)

    def register_with_event_loop(self, connection: Any, loop: Any) -> None:
        loop.add_reader(_published, self._deliver_all)

    def _deliver_all(self) -> None:
        with suppress(BlockingIOError, Empty):
            os.eventfd_read(_published)
            while self.cycle:
                self.cycle.get(self._deliver)  # type: ignore[no-untyped-call]
