"""Workers' heartbeats, and what each says of itself."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any

from sqlalchemy import Connection, select, text

from speechqueue.storage import migrations
from speechqueue.storage.db.advisory import AdvisoryLock
from speechqueue.storage.db.bulk import upsert
from speechqueue.storage.db.database import AnyRow, Clock, Database, now
from speechqueue.storage.db.schema import failed_engines, obstacles, workers

APPLICATION = "speechqueue worker"
"""The name of workers' sessions in PostgreSQL."""

_FORGOTTEN_AFTER = timedelta(days=7)
_NAMING_LOCK = 0x73706565_63687176
_CUT_OFF = text("""
    SELECT pg_terminate_backend(pid) FROM pg_stat_activity
    WHERE datname = current_database() AND usename = current_user
      AND application_name = :application AND xact_start IS NOT NULL
      AND wait_event_type = 'Client' AND state_change < now() - :silence
""")


@dataclass(frozen=True)
class WorkerRow:
    id: str
    name: str
    process: str
    started_at: datetime
    heartbeat_at: datetime
    stopped_at: datetime | None
    overdue: bool
    report: Mapping[str, Any]
    out_of_service: tuple[str, ...]
    """The reason for each of its engines that failed a check and has not been replaced."""


def register(
    db: Database,
    id: str,
    pick_name: Callable[[set[str]], str],
    process: str,
    is_gone: Callable[[str], bool],
    lease_seconds: float,
    batch: str | None,
) -> str:
    """Enter a new worker under the name that is picked, given the names that are taken.

    It replaces the earlier workers of that name, and those that are long gone are dropped. One that
    is there for a single `batch` does not do a lost worker's work, so it leaves that one listed,
    unless that was there for the same batch.
    """
    with db.write() as connection:
        # Or two that start together would pick the same name.
        connection.execute(select(AdvisoryLock(_NAMING_LOCK)))
        moment = now(connection)
        kept = [
            row
            for row in connection.execute(select(workers))
            if (row.expires_at > moment and not is_gone(row.process))
            or (row.stopped_at is None and batch not in (None, row.report.get("batch")))
        ]
        name = pick_name({row.name for row in kept})
        earlier = (workers.c.name == name) & workers.c.id.not_in([row.id for row in kept])
        forgotten = workers.c.expires_at < moment - _FORGOTTEN_AFTER
        connection.execute(workers.delete().where(earlier | forgotten))
        unlisted = obstacles.c.worker.not_in(select(workers.c.id))
        connection.execute(obstacles.delete().where(unlisted))
        report: dict[str, Any] = {"slots": [], "batch": batch}
        _write_heartbeat(connection, id, name, process, report, lease_seconds)
    return name


def beat(
    db: Database, id: str, name: str, process: str, report: Mapping[str, Any], lease_seconds: float
) -> None:
    with db.write() as connection:
        _write_heartbeat(connection, id, name, process, report, lease_seconds)


def _write_heartbeat(
    connection: Connection,
    id: str,
    name: str,
    process: str,
    report: Mapping[str, Any],
    lease_seconds: float,
) -> None:
    moment = now(connection)
    expires_at = moment + timedelta(seconds=lease_seconds)
    changes = {"heartbeat_at": moment, "expires_at": expires_at, "report": report}
    row = {"id": id, "name": name, "process": process, "started_at": moment, **changes}
    upsert(connection, workers, [row], update=changes)


def check_format(db: Database) -> None:
    """Raise `SchemaError` if the database has been migrated past this program since it started."""
    with db.read() as connection:
        migrations.read_format(connection)


def cut_off_frozen(db: Database, silent_seconds: float) -> None:
    """End the transactions in which a worker has kept PostgreSQL waiting for that long.

    The server's idle timeout misses a worker that froze halfway through sending a statement, and
    that worker's batch would stay locked.
    """
    if not db.is_local:
        silence = timedelta(seconds=silent_seconds)
        with db.read() as connection:
            connection.execute(_CUT_OFF, {"application": APPLICATION, "silence": silence})


def sign_off(db: Database, id: str) -> None:
    with db.write() as connection:
        this = workers.update().where(workers.c.id == id)
        connection.execute(this.values(stopped_at=Clock(), expires_at=Clock()))


def list_workers(db: Database) -> list[WorkerRow]:
    query = select(
        *workers.c["id", "name", "process", "started_at", "heartbeat_at", "stopped_at"],
        (workers.c.expires_at <= Clock()).label("overdue"),
        workers.c.report,
    ).order_by(workers.c.name, workers.c.started_at)
    with db.read() as connection:
        failed = connection.execute(select(failed_engines).order_by(failed_engines.c.reason)).all()
        return [
            WorkerRow(**row._mapping, out_of_service=_out_of_service(row, failed))
            for row in connection.execute(query)
        ]


def _out_of_service(worker: AnyRow, failed: Iterable[AnyRow]) -> tuple[str, ...]:
    replaced = worker.report.get("replaced_engines", ())
    return tuple(f.reason for f in failed if f.worker_id == worker.id and f.engine not in replaced)
