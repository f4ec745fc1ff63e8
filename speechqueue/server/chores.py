"""What a server does beside answering requests."""

import logging
import threading
from abc import ABC, abstractmethod
from typing import Self

from speechqueue.client.server import ServerClient
from speechqueue.domain.errors import DatabaseError

log = logging.getLogger(__name__)

_STOP_SECONDS = 2


class Chore(ABC):
    """Runs again and again in a thread of its own, for the length of a `with` block.

    No error ends it, and it cannot hold up the server's exit: all that counts is in the database.
    """

    name: str
    every_seconds: float

    def __init__(self) -> None:
        self.stopping, self._woken = threading.Event(), threading.Event()
        self._thread = threading.Thread(target=self._repeat, name=self.name, daemon=True)

    def __enter__(self) -> Self:
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self.stopping.set()
        self.wake()
        self._thread.join(_STOP_SECONDS)

    def wake(self) -> None:
        """Have it run again without waiting."""
        self._woken.set()

    @abstractmethod
    def run(self) -> None:
        """Do what is due."""

    def finish(self) -> None:  # noqa: B027
        """Tidy up after the last run."""

    def _repeat(self) -> None:
        last_error = None
        while not self.stopping.is_set():
            try:
                self.run()
                last_error = None
            except Exception as error:
                if str(error) != last_error:
                    is_bug = not isinstance(error, DatabaseError)
                    log.warning("%s must wait: %s", self.name, error, exc_info=is_bug)
                last_error = str(error)
            self._woken.wait(self.every_seconds)
            self._woken.clear()
        self.finish()


class Sweeper(Chore):
    name = "expiry"

    def __init__(self, client: ServerClient) -> None:
        super().__init__()
        self._expiry = client.expiry
        self.every_seconds = client.expiry.every_seconds

    def run(self) -> None:
        if self._expiry.is_due():
            self._expiry.sweep(self.stopping.wait)
