"""What `status` says of webhooks. Delivered events are gone, so there is usually little to read."""

from datetime import datetime

from sqlalchemy import ColumnElement, Connection, func, select, true

from speechqueue.domain.reports.status import BatchStatus, FailedEvent, WebhookStatus
from speechqueue.storage.db.database import AnyRow, Database
from speechqueue.storage.db.schema import events, webhooks

FAILURES_LISTED = 5
_UNSERVED = "no running server has this webhook"
_COUNTS = select(
    events.c.webhook, func.count(), func.count(events.c.error), func.count(events.c.next_attempt_at)
).group_by(events.c.webhook)
_NEWEST = (
    select(*events.c["id", "batch", "made_at", "attempts", "error", "next_attempt_at"])
    .order_by(events.c.made_at.desc())
    .limit(FAILURES_LISTED)
)


def read_webhooks(db: Database, now: datetime, batch: BatchStatus | None) -> list[WebhookStatus]:
    """Read every webhook that is known or has events, or only the batch's."""
    if batch and not batch.notify:
        return []
    which = events.c.batch == batch.name if batch else true()
    with db.read() as connection:
        served = {name: until > now for name, until in connection.execute(select(webhooks))}
        counts = {name: rest for name, *rest in connection.execute(_COUNTS.where(which))}
        return [
            _describe(connection, which, name, served.get(name, False), *counts.get(name, ()))
            for name in sorted(batch.notify if batch else {*served, *counts})
        ]


def _describe(
    connection: Connection,
    which: ColumnElement[bool],
    name: str,
    is_served: bool,
    total: int = 0,
    with_error: int = 0,
    still_due: int = 0,
) -> WebhookStatus:
    pending = total - with_error if is_served else 0
    failures = []
    if total > pending:
        query = _NEWEST.where(which, events.c.webhook == name)
        rows = connection.execute(query.where(events.c.error.is_not(None)) if is_served else query)
        failures = [_failure(row, is_served) for row in rows]
    return WebhookStatus(name, is_served, pending, still_due - pending, total - still_due, failures)


def _failure(row: AnyRow, is_served: bool) -> FailedEvent:
    error = _UNSERVED if row.next_attempt_at and not is_served else row.error
    return FailedEvent(row.id, row.batch, row.made_at, row.attempts, error, row.next_attempt_at)
