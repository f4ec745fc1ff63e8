"""The webhooks that submissions may name. A name outlives its server, so an outage refuses none."""

from collections.abc import Collection
from datetime import timedelta

from sqlalchemy import Connection, select

from speechqueue.domain.errors import InputError
from speechqueue.domain.wording import some_of
from speechqueue.storage.db.bulk import upsert
from speechqueue.storage.db.database import now
from speechqueue.storage.db.schema import webhooks


def offer(connection: Connection, names: Collection[str], lasting: timedelta) -> None:
    """Record that a server has these webhooks, and will say so again within that time."""
    until = now(connection) + lasting
    rows = [{"name": name, "served_until": until} for name in sorted(names)]
    upsert(connection, webhooks, rows, update=["served_until"])


def read(connection: Connection) -> list[str]:
    return sorted(connection.scalars(select(webhooks.c.name)))


def require(connection: Connection, name: str) -> None:
    """Raise `InputError` unless a server has offered the name."""
    if name not in (known := read(connection)):
        others = f"the webhooks are {some_of(known, 50)}" if known else "there are none yet"
        raise InputError(
            f"no webhook is named {name!r}; {others}, "
            "and `speechqueue serve --webhook NAME=URL` adds one"
        )
