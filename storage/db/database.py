"""One connection pool, with the settings and the clock that every query relies on."""

import shutil
import sqlite3
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from datetime import datetime
from pathlib import Path
from typing import Any

from platformdirs import user_data_path
from sqlalchemy import URL, Connection, Engine, Row, create_engine, event, make_url, select
from sqlalchemy.exc import ArgumentError, DBAPIError
from sqlalchemy.ext.compiler import compiles
from sqlalchemy.sql.functions import FunctionElement

from speechqueue.domain.errors import DatabaseError, DiskFullError, InputError
from speechqueue.storage import migrations
from speechqueue.storage.db import sqlite
from speechqueue.storage.db.schema import UtcDateTime

AnyRow = Row[*tuple[Any, ...]]

_DRIVERS = {
    "sqlite": "sqlite",
    "postgres": "postgresql+psycopg",
    "postgresql": "postgresql+psycopg",
}
_POSTGRESQL_SILENCE_SECONDS = 10
_POSTGRESQL_DEFAULTS = {
    "client_encoding": "utf8",  # From a SQL_ASCII database, psycopg would give text as bytes.
    "connect_timeout": "5",
    # Without these, a query on a cut connection waits for the kernel's two hours.
    "keepalives_idle": "10",
    "keepalives_interval": "5",
    "tcp_user_timeout": "30000",
}
# The same for the server, which would keep the locks of a board that lost power for those hours.
_POSTGRESQL_KEEPALIVES = (
    "SET tcp_keepalives_idle = 10; SET tcp_keepalives_interval = 5; SET tcp_user_timeout = 30000"
)
# Whoever gets a lock must see what its last holder wrote, whatever the server's default is.
_POSTGRESQL_ISOLATION = "SET default_transaction_isolation = 'read committed'"
_POSTGRESQL_DISK_FULL = "53100"


class Clock(FunctionElement[datetime]):
    """The database's time. Boards may have none of their own, so no other is ever stored."""

    type = UtcDateTime()
    inherit_cache = True


@compiles(Clock, "postgresql")
def _postgresql_clock(*_: Any, **__: Any) -> str:
    return "clock_timestamp()"


@compiles(Clock, "sqlite")
def _sqlite_clock(*_: Any, **__: Any) -> str:
    return "(strftime('%Y-%m-%d %H:%M:%f', 'now') || '000')"


def now(connection: Connection) -> datetime:
    return connection.execute(select(Clock())).scalar_one()


class Database:
    """SQLite or PostgreSQL, migrated on first use. Threads may share one; processes may not.

    PostgreSQL ends a transaction that idles for `idle_seconds`, since a frozen client would
    otherwise hold its batch's lock for ever. It lists our sessions under the name `application`.
    Without `create`, a database that is missing or of an older format is left as it is.
    A connection that is silent for 10 s, or twice `idle_seconds` if that is less, is dropped unless
    the server is at work for it.
    """

    def __init__(
        self,
        url: str,
        *,
        create: bool = True,
        idle_seconds: float = 60,
        application: str = "speechqueue",
    ) -> None:
        self._url = _parse(url)
        self._migrated = not create
        self.is_local = self._url.drivername == "sqlite"
        self.on_wait: Callable[[float], None] = lambda seconds: None
        """Gets the seconds that pass, several times a second, while a call is kept waiting."""
        if self.is_local:
            self._engine = _sqlite_engine(self._url, create, self._note_wait)
        else:
            self._engine = _postgresql_engine(self._url, idle_seconds, application, self._note_wait)

    def __str__(self) -> str:
        """Say where the database is, with no password."""
        url = self._url
        return str(URL.create(url.get_backend_name(), None, None, url.host, url.port, url.database))

    @contextmanager
    def read(self) -> Iterator[Connection]:
        """Yield a connection outside any transaction, so that a slow reader holds nothing up."""
        with self._connect() as connection:
            yield connection

    @contextmanager
    def snapshot(self) -> Iterator[Connection]:
        """Yield a connection whose queries all see the database as the first of them did."""
        with self._connect() as connection:
            level = "" if self.is_local else " ISOLATION LEVEL REPEATABLE READ READ ONLY"
            connection.exec_driver_sql(f"BEGIN{level}")
            try:
                yield connection
            finally:
                connection.rollback()

    @contextmanager
    def write(self) -> Iterator[Connection]:
        """Yield a transaction, committed when the block ends and rolled back if it raises."""
        with self._connect() as connection, _transaction(connection):
            yield connection

    def now(self) -> datetime:
        with self.read() as connection:
            return now(connection)

    def close(self) -> None:
        """Close every pooled connection. The next query opens a new one."""
        self._engine.dispose()

    @contextmanager
    def _connect(self) -> Iterator[Connection]:
        try:
            with self._engine.connect() as connection:
                if not self._migrated:
                    if not migrations.is_current(connection):
                        with migrations.allowing_rebuilds(connection), _transaction(connection):
                            migrations.upgrade(connection)
                    self._migrated = True
                yield connection
        except DBAPIError as error:
            raise self._explain(error) from error

    def _note_wait(self, seconds: float) -> None:
        self.on_wait(seconds)

    def _explain(self, error: DBAPIError) -> DatabaseError:
        if self._is_full(error.orig):
            return DiskFullError(f"the disk of the database at {self} is full; free some space")
        cause = str(error.orig).strip().partition("\n")[0]
        if "root certificate file" in cause:
            cause += "; name the CA's file with sslrootcert in the URL, or give sslrootcert=system"
        return DatabaseError(f"cannot use the database at {self}: {cause}")

    def _is_full(self, cause: BaseException | None) -> bool:
        if not self.is_local:
            return getattr(cause, "sqlstate", None) == _POSTGRESQL_DISK_FULL
        code = getattr(cause, "sqlite_errorcode", 0) & 0xFF
        # With no room for the index of its log, SQLite reports only an I/O error.
        return code == sqlite3.SQLITE_FULL or (
            code == sqlite3.SQLITE_IOERR and not shutil.disk_usage(_file(self._url).parent).free
        )


@contextmanager
def _transaction(connection: Connection) -> Iterator[None]:
    # SQLite takes its write lock up front: a transaction that asks for it midway is refused at
    # once, whatever the busy timeout. The drivers run in autocommit, so BEGIN is ours to say.
    on_sqlite = connection.dialect.name == "sqlite"
    connection.exec_driver_sql("BEGIN IMMEDIATE" if on_sqlite else "BEGIN")
    try:
        yield
    except BaseException:
        connection.rollback()
        raise
    connection.commit()


def _parse(text: str) -> URL:
    try:
        url = make_url(text)
        url = url.set(drivername=_DRIVERS[url.get_backend_name()])
    except (ArgumentError, KeyError, ValueError):
        raise InputError(
            "the database URL must be like sqlite:////path/to/queue.db "
            "or postgresql://user:password@host/name"
        ) from None
    # The rest of such a password would be taken for the host or the name, and shown in errors.
    if url.password and text.count("@") > 1 + (url.username or "").count("@"):
        raise InputError("the database URL's password holds '@'; write it as %40")
    if url.drivername == "sqlite" and url.database in (None, "", ":memory:"):
        raise InputError("a SQLite database needs a file, since several processes share it")
    return url


def default_file() -> Path:
    return user_data_path("speechqueue") / "speechqueue.db"


def _is_default(path: Path) -> bool:
    try:
        return path == default_file()
    except RuntimeError:  # The user has no home folder, as a service's may not.
        return False


def _make_private(path: Path) -> None:
    """Close the file and its folder to other users. SQLite gives a new log its database's mode."""
    path.parent.chmod(0o700)
    # One that exists is not opened, since closing it would drop this process's locks on it.
    with suppress(FileExistsError):
        path.touch(0o600, exist_ok=False)
    for file in path.parent.glob(f"{path.name}*"):
        with suppress(FileNotFoundError):
            file.chmod(0o600)


def _file(url: URL) -> Path:
    return Path(str(url.database)).expanduser().absolute()


def _sqlite_engine(url: URL, create: bool, on_wait: Callable[[float], None]) -> Engine:
    path = _file(url)
    engine = create_engine(
        url.set(database=str(path)),
        isolation_level="AUTOCOMMIT",
        connect_args={"timeout": sqlite.STEP_SECONDS, "factory": sqlite.SteppingConnection},
        max_overflow=-1,
    )

    @event.listens_for(engine, "do_connect")
    def make_folder(*_: Any) -> None:
        try:
            path.parent.mkdir(parents=True, exist_ok=True) if create else path.stat()
            if create and _is_default(path):
                _make_private(path)
        except OSError as error:
            raise DatabaseError(f"cannot use the database at {path}: {error.strerror}") from None

    @event.listens_for(engine, "connect")
    def configure(connection: sqlite.SteppingConnection, _: Any) -> None:
        connection.path, connection.on_wait = path, on_wait
        connection.execute("PRAGMA foreign_keys = ON")
        if connection.execute("PRAGMA journal_mode").fetchone() != ("wal",):
            # Two processes that switch at once would deadlock, and SQLite fails one outright.
            with sqlite.rewriting_lock(path):
                connection.execute("PRAGMA journal_mode = WAL")

    return engine


def _postgresql_engine(
    url: URL, idle_seconds: float, application: str, on_wait: Callable[[float], None]
) -> Engine:
    from speechqueue.storage.db.postgresql import Connector

    engine = create_engine(
        url.set(query=_POSTGRESQL_DEFAULTS | dict(url.query) | {"application_name": application}),
        isolation_level="AUTOCOMMIT",
        pool_pre_ping=True,
        max_overflow=-1,
    )

    connector = Connector(min(_POSTGRESQL_SILENCE_SECONDS, 2 * idle_seconds), on_wait)

    @event.listens_for(engine, "do_connect")
    def connect(_dialect: Any, _record: Any, _arguments: Any, params: dict[str, Any]) -> Any:
        return connector.connect(params)

    @event.listens_for(engine, "connect")
    def configure(connection: Any, _: Any) -> None:
        idle = f"SET idle_in_transaction_session_timeout = {idle_seconds * 1000:.0f}"
        connection.execute(f"{_POSTGRESQL_KEEPALIVES}; {_POSTGRESQL_ISOLATION}; {idle}")
        connection.commit()

    return engine
