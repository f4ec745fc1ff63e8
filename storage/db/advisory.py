"""PostgreSQL's advisory locks, held until the transaction ends. SQLite has one writer anyway.

They are granted in the order of asking. A row's shared lock is not: while its holders overlap,
whoever wants it alone waits for ever.
"""

from typing import Any

from sqlalchemy.ext.compiler import compiles
from sqlalchemy.sql.functions import Function


class AdvisoryLock(Function[None]):
    """An expression that waits for the lock with that 64-bit key."""

    inherit_cache = True

    def __init__(self, key: Any, *, shared: bool = False) -> None:
        super().__init__("pg_advisory_xact_lock" + "_shared" * shared, key)


@compiles(AdvisoryLock, "sqlite")
def _no_lock(*_: Any, **__: Any) -> str:
    return "NULL"
