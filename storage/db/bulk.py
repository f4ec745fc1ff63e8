"""Statements over many rows, each in the quickest form that the database has."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cache
from itertools import chain, islice
from typing import Any

from sqlalchemy import Connection, Select, Table, Update, bindparam
from sqlalchemy.exc import DBAPIError

Values = Mapping[str, Any]

_ROWS_PER_STATEMENT = 5000  # Well under SQLite's 32,766 parameters, where each row is one.


def chunks(items: Iterable[Any], size: int = _ROWS_PER_STATEMENT) -> Iterable[list[Any]]:
    iterator = iter(items)
    return iter(lambda: list(islice(iterator, size)), [])


def insert_rows(connection: Connection, table: Table, rows: Iterable[Values]) -> None:
    """Insert rows that all have the same keys, in order. On PostgreSQL this is one COPY."""
    if connection.dialect.name == "sqlite":
        for chunk in chunks(rows):
            connection.execute(table.insert(), chunk)
        return
    rows = iter(rows)
    if (first := next(rows, None)) is None:
        return
    dialect = connection.dialect
    binders = {n: table.c[n].type.dialect_impl(dialect).bind_processor(dialect) for n in first}
    names = ", ".join(map(dialect.identifier_preparer.quote, binders))
    statement = f"COPY {table.name} ({names}) FROM STDIN"
    with (
        raw_driver(connection, statement) as driver,
        driver.cursor() as cursor,
        cursor.copy(statement) as copy,
    ):
        for row in chain([first], rows):
            copy.write_row([bind(row[n]) if bind else row[n] for n, bind in binders.items()])


@contextmanager
def raw_driver(connection: Connection, statement: str) -> Iterator[Any]:
    """Yield the driver's own connection for a statement, whose errors come as SQLAlchemy's."""
    try:
        yield connection.connection.driver_connection
    except connection.dialect.loaded_dbapi.Error as error:
        raise DBAPIError(statement, None, error) from error


def update_rows(connection: Connection, table: Table, rows: Mapping[int, Values]) -> None:
    """Set each id's values. All rows have the same keys."""
    if rows:
        connection.execute(_update(table), [{"row_id": id, **row} for id, row in rows.items()])


@cache
def _update(table: Table) -> Update:
    return table.update().where(table.c.id == bindparam("row_id"))


def upsert(
    connection: Connection, table: Table, rows: Sequence[Values], update: Iterable[str]
) -> bool:
    """Insert rows; where the primary key is taken, set only the columns in `update`.

    For a single row, it tells whether that was inserted or updated.
    """
    statement = _insert(connection, table)
    if changes := {name: statement.excluded[name] for name in update}:
        statement = statement.on_conflict_do_update(index_elements=table.primary_key, set_=changes)
    else:
        statement = statement.on_conflict_do_nothing()
    if not rows:
        return False
    result = connection.execute(statement, rows, execution_options={"preserve_rowcount": True})
    return result.rowcount > 0


def insert_missing(connection: Connection, table: Table, rows: Select[*tuple[Any, ...]]) -> None:
    """Insert the whole rows that a query selects, but for those whose primary key is taken."""
    statement = _insert(connection, table).from_select(table.c.keys(), rows)
    connection.execute(statement.on_conflict_do_nothing())


def _insert(connection: Connection, table: Table) -> Any:
    """Begin the dialect's own INSERT, which can say what to do on a conflict."""
    if connection.dialect.name == "sqlite":
        from sqlalchemy.dialects import sqlite

        return sqlite.insert(table)
    from sqlalchemy.dialects import postgresql

    return postgresql.insert(table)
