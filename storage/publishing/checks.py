"""How published plans did in their checks on each worker. Its slots share them here."""

from collections import defaultdict

from sqlalchemy import bindparam, select

from speechqueue.domain.publications import PlanCheck
from speechqueue.storage.db.bulk import upsert
from speechqueue.storage.db.database import Database
from speechqueue.storage.db.schema import plan_checks

_ALL = select(*plan_checks.c["worker_id", "publication_id", *PlanCheck._fields])
_OF_WORKER = _ALL.where(plan_checks.c.worker_id == bindparam("worker_id"))


def read(db: Database, worker_id: str) -> dict[int, PlanCheck]:
    """Read a worker's checks, by the id of each one's publication."""
    with db.read() as connection:
        rows = connection.execute(_OF_WORKER, {"worker_id": worker_id})
        return {id: PlanCheck(*check) for _, id, *check in rows}


def read_all(db: Database) -> defaultdict[str, dict[int, PlanCheck]]:
    found = defaultdict[str, dict[int, PlanCheck]](dict)
    with db.read() as connection:
        for worker_id, id, *check in connection.execute(_ALL):
            found[worker_id][id] = PlanCheck(*check)
    return found


def store(db: Database, worker_id: str, publication_id: int, check: PlanCheck) -> None:
    """Store a check. A fault is added to an earlier pass, and no pass replaces a fault."""
    row = {"worker_id": worker_id, "publication_id": publication_id, **check._asdict()}
    with db.write() as connection:
        upsert(connection, plan_checks, [row], update=["fault"] if check.fault else ())
