"""Workers' heartbeats, and what each says of itself."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any

from sqlalchemy import Connection, func, select, text

from speechqueue.storage import migrations
from speechqueue.storage.bulk import upsert
from speechqueue.storage.database import Clock, Database, now
from speechqueue.storage.schema import failed_engines, obstacles, workers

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
class Worker:
    id: str
    name: str
    process: str
    started_at: datetime
    heartbeat_at: datetime
    stopped_at: datetime | None
    overdue: bool
    report: Mapping[str, Any]
    out_of_service: tuple[str, ...]
    """Why, for each of its engines that failed a check."""


def register(
    db: Database,
    id: str,
    pick_name: Callable[[set[str]], str],
    process: str,
    is_gone: Callable[[str], bool],
    lease_seconds: float,
) -> str:
    """Enter a new worker under the name that is picked, given the living workers' names.

    What earlier runs of that name left is dropped, and so are workers that are long gone.
    """
    with db.write() as connection:
        if not db.is_local:  # Or two that start together would pick the same name.
            connection.execute(select(func.pg_advisory_xact_lock(_NAMING_LOCK)))
        moment = now(connection)
        known = connection.execute(select(*workers.c["id", "name", "process", "expires_at"])).all()
        living = [row for row in known if row.expires_at > moment and not is_gone(row.process)]
        name = pick_name({row.name for row in living})
        earlier = (workers.c.name == name) & workers.c.id.not_in([row.id for row in living])
        forgotten = workers.c.expires_at < moment - _FORGOTTEN_AFTER
        connection.execute(workers.delete().where(earlier | forgotten))
        connection.execute(obstacles.delete().where(obstacles.c.worker == name))
        _write_heartbeat(connection, id, name, process, {"slots": []}, lease_seconds)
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
    news = {"heartbeat_at": moment, "expires_at": expires_at, "report": report}
    row = {"id": id, "name": name, "process": process, "started_at": moment, **news}
    upsert(connection, workers, [row], update=news)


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


def list_workers(db: Database) -> list[Worker]:
    query = select(
        *workers.c["id", "name", "process", "started_at", "heartbeat_at", "stopped_at"],
        (workers.c.expires_at <= Clock()).label("overdue"),
        workers.c.report,
    ).order_by(workers.c.name, workers.c.started_at)
    with db.read() as connection:
        out = connection.execute(select(failed_engines.c.worker_id, failed_engines.c.reason)).all()
        return [
            Worker(**row, out_of_service=tuple(reason for id, reason in out if id == row.id))
            for row in connection.execute(query).mappings()
        ]
