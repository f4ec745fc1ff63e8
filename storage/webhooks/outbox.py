"""How servers take events to send, and record what came of each attempt.

A claim moves an event's next attempt a lease ahead. So no other server takes it meanwhile, and any
takes it again if this one dies. The attempt's number fences off a server that reports too late.
"""

from collections.abc import Collection, Iterable
from dataclasses import dataclass
from datetime import timedelta

from sqlalchemy import ColumnElement, select

from speechqueue.domain.webhooks import Attempt, retry_delay
from speechqueue.storage.db.database import Clock, Database, now
from speechqueue.storage.db.schema import events
from speechqueue.storage.webhooks import names


@dataclass(frozen=True)
class Outbox:
    db: Database

    def offer(self, webhooks: Collection[str], lasting: timedelta) -> None:
        with self.db.write() as connection:
            names.offer(connection, webhooks, lasting)

    def list_webhooks(self) -> list[str]:
        with self.db.read() as connection:
            return names.read(connection)

    def claim(self, webhook: str, limit: int, lease: timedelta) -> list[Attempt]:
        """Lease up to `limit` of the webhook's events that are due, longest due first."""
        due = (
            select(events.c.id)
            # A subquery reads the clock once, which lets the index bound the search.
            .where(events.c.next_attempt_at <= select(Clock()).scalar_subquery())
            .where(events.c.webhook == webhook)
            .order_by(events.c.next_attempt_at)
            .limit(limit)
        )
        with self.db.read() as connection:  # Mostly there is none, and SQLite has one writer.
            if connection.execute(due).first() is None:
                return []
        with self.db.write() as connection:
            ids = connection.scalars(due.with_for_update(skip_locked=True)).all()
            leased = connection.execute(
                events.update()
                .where(events.c.id.in_(ids))
                .values(attempts=events.c.attempts + 1, next_attempt_at=now(connection) + lease)
                .returning(*events.c["id", "webhook", "attempts", "body"])
            )
            return [Attempt(*row) for row in leased]

    def succeed(self, attempt: Attempt) -> None:
        with self.db.write() as connection:
            connection.execute(events.delete().where(events.c.id == attempt.event_id))

    def fail(self, attempt: Attempt, error: str) -> None:
        """Put the event off, or give it up if that was its last attempt."""
        delay = retry_delay(attempt.number)
        with self.db.write() as connection:
            due = delay and now(connection) + delay
            this = events.update().where(_is_current(attempt))
            connection.execute(this.values(error=error, next_attempt_at=due))

    def hand_back(self, attempts: Iterable[Attempt]) -> None:
        """Make events due at once, for a server that stops before they are answered."""
        with self.db.write() as connection:
            for attempt in attempts:
                this = events.update().where(_is_current(attempt))
                connection.execute(this.values(next_attempt_at=Clock()))


def _is_current(attempt: Attempt) -> ColumnElement[bool]:
    return (events.c.id == attempt.event_id) & (events.c.attempts == attempt.number)
