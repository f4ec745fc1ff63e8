"""Claiming the events that are due, and sending each in a thread of its own."""

import logging
import threading
import time
from contextlib import suppress
from datetime import timedelta

from speechqueue.client.server import ServerClient
from speechqueue.domain.errors import DatabaseError
from speechqueue.domain.webhooks import Attempt
from speechqueue.server.chores import Chore
from speechqueue.server.webhooks import posting
from speechqueue.server.webhooks.endpoints import Endpoints

log = logging.getLogger(__name__)

MAX_IN_FLIGHT = 8
"""For each webhook, so that one which hangs takes nothing from the others."""
_LEASE = timedelta(seconds=2 * posting.TIMEOUT_SECONDS)
_OFFER_EVERY_SECONDS = 5
_OFFER_LASTS = timedelta(seconds=3 * _OFFER_EVERY_SECONDS)
_GRACE_SECONDS = 1


class Sender(Chore):
    """Sends the events of this server's webhooks, whose names are known once it is made."""

    name = "sending events"
    every_seconds = 0.5

    def __init__(self, client: ServerClient, endpoints: Endpoints) -> None:
        super().__init__()
        self._outbox, self._endpoints = client.outbox, endpoints
        self._in_flight: dict[Attempt, threading.Thread] = {}
        self._offer()

    def run(self) -> None:
        if time.monotonic() - self._offered_at >= _OFFER_EVERY_SECONDS:
            self._offer()
        for name in self._endpoints.urls:
            if room := MAX_IN_FLIGHT - sum(each.webhook == name for each in list(self._in_flight)):
                for attempt in self._outbox.claim(name, room, _LEASE):
                    thread = threading.Thread(target=self._send, args=[attempt], daemon=True)
                    self._in_flight[attempt] = thread
                    thread.start()

    def finish(self) -> None:
        """Give the attempts in flight a moment, and leave the rest to the next server."""
        deadline = time.monotonic() + _GRACE_SECONDS
        for thread in list(self._in_flight.values()):
            thread.join(deadline - time.monotonic())
        if unanswered := list(self._in_flight):
            with suppress(DatabaseError):  # Then their leases run out.
                self._outbox.hand_back(unanswered)

    def _offer(self) -> None:
        self._outbox.offer(self._endpoints.urls, _OFFER_LASTS)
        self._offered_at = time.monotonic()

    def _send(self, attempt: Attempt) -> None:
        id, name, number, text = attempt
        body = text.encode()
        try:
            error = posting.post(self._endpoints.urls[name], self._endpoints.sign(id, body), body)
            if error is None:
                self._outbox.succeed(attempt)
            else:
                self._outbox.fail(attempt, error)
                log.warning("webhook %s did not take %s on attempt %d: %s", name, id, number, error)
        except DatabaseError as outage:
            log.warning("%s will be sent to webhook %s again: %s", id, name, outage)
        finally:
            del self._in_flight[attempt]
            self.wake()
