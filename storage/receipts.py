"""Receipts, by which a request that is repeated under its idempotency key takes effect once.

A receipt is written in the transaction that makes the change, so no kill can part the two. Of two
copies of a request that run at once, the second to commit finds the receipt, and is rolled back.
"""

import json
from collections.abc import Callable
from dataclasses import dataclass
from datetime import timedelta
from typing import Any, Concatenate, TypeVar

from sqlalchemy import Connection, select

from speechqueue.domain.errors import InputError, KeyReusedError
from speechqueue.domain.records import to_json
from speechqueue.storage.db.bulk import upsert
from speechqueue.storage.db.database import Database, now
from speechqueue.storage.db.schema import receipts

_OutcomeT = TypeVar("_OutcomeT")

KEPT_FOR = timedelta(days=1)

Keep = Callable[Concatenate[Connection, ...], None]
"""Is called last in a change's transaction, with what the change is about to return."""


class RepeatedError(Exception):
    """Another copy of the request has taken effect meanwhile."""


def keep_nothing(*_: Any) -> None:
    """Stand for the receipt of a request that has no key."""


def keeping(keep: Keep, describe: Callable[..., object]) -> Keep:
    """Have `keep` get the outcome that `describe` makes of what a change returns."""
    if keep is keep_nothing:
        return keep
    return lambda connection, *returned: keep(connection, describe(*returned))


@dataclass
class Receipt:
    db: Database
    key: str
    request_digest: str
    _kept: str | None = None

    def once(self, kind: type[_OutcomeT], change: Callable[[Keep], _OutcomeT]) -> _OutcomeT:
        """Make the change, or return what it came to before. An error leaves no receipt."""
        from pydantic import TypeAdapter

        if (earlier := self._find()) is None:
            try:
                outcome = change(self._keep)
                self._complete(outcome)
                return outcome
            except (RepeatedError, InputError):  # A copy may have deleted what this one names.
                if (earlier := self._find()) is None:
                    raise
        return TypeAdapter(kind).validate_python(json.loads(earlier))

    def _find(self) -> str | None:
        """Read the outcome, as JSON, if the request has taken effect."""
        with self.db.read() as connection:
            fresh = receipts.c.made_at > now(connection) - KEPT_FOR
            row = connection.execute(select(receipts).where(self._is_this, fresh)).first()
        if row and row.request_digest != self.request_digest:
            raise KeyReusedError(
                f"the idempotency key {self.key!r} was used for another request; choose a new one"
            )
        return str(row.outcome) if row else None

    def _keep(self, connection: Connection, outcome: object) -> None:
        """Write the receipt, or raise `RepeatedError`. It waits for a copy that is writing one."""
        moment = now(connection)
        old = select(receipts.c.key).where(receipts.c.made_at <= moment - KEPT_FOR)
        # Those that another transaction is deleting are left to it, so that none waits for another.
        unlocked = old.with_for_update(skip_locked=True)
        connection.execute(receipts.delete().where(receipts.c.key.in_(unlocked)))
        text = to_json(outcome, ascii=True).decode()
        row = {"key": self.key, "request_digest": self.request_digest, "outcome": text}
        if not upsert(connection, receipts, [row | {"made_at": moment}], update=()):
            raise RepeatedError
        self._kept = text

    def _complete(self, outcome: object) -> None:
        """Record the final outcome of a change that went on after its receipt, or kept none."""
        if (text := to_json(outcome, ascii=True).decode()) != self._kept:
            with self.db.write() as connection:
                if self._kept is None:
                    self._keep(connection, outcome)
                else:
                    connection.execute(receipts.update().where(self._is_this).values(outcome=text))

    @property
    def _is_this(self) -> Any:
        return receipts.c.key == self.key
