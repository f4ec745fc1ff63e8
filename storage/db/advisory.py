"""PostgreSQL's advisory locks, held until the transaction ends. SQLite has one writer anyway.

They are granted in the order of asking. A row's shared lock is not: while its holders overlap,
whoever wants it alone waits for ever.
"""

from typing import Any

from sqlalchemy import Boolean
from sqlalchemy.ext.compiler import compiles
from sqlalchemy.sql.functions import Function


class AdvisoryLock(Function[None]):
    """An expression that waits for the lock with that 64-bit key."""

    inherit_cache = True

    def __init__(self, key: Any, *, shared: bool = False) -> None:
        super().__init__("pg_advisory_xact_lock" + "_shared" * shared, key)


class TryAdvisoryLock(Function[bool]):
    """An expression that takes the lock alone if it is free, and tells whether it did."""

    inherit_cache = True

    def __init__(self, key: Any) -> None:
        super().__init__("pg_try_advisory_xact_lock", key, type_=Boolean())


@compiles(AdvisoryLock, "sqlite")
@compiles(TryAdvisoryLock, "sqlite")
def _no_lock(*_: Any, **__: Any) -> str:
    return "1"
