"""Connections to PostgreSQL that tell a statement that takes long from a link that is lost.

A proxy that drops bytes still answers TCP's keepalives, and a time limit on statements would cut
off honest work. So a connection on which nothing moves asks the server, over a second connection,
whether its session is at work. If twice in a row the server does not say so, it is dropped.
"""

import fcntl
import logging
import os
import termios
import threading
import time
from collections.abc import Callable, Mapping
from concurrent import futures
from contextlib import suppress
from datetime import datetime, timedelta
from enum import Enum, auto
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import psycopg
from psycopg import pq
from psycopg.abc import PQGen
from psycopg.conninfo import make_conninfo

log = logging.getLogger(__name__)

_ResultT = TypeVar("_ResultT")

_REPORT_SECONDS = 0.25
ABANDONED_SECONDS = 60
"""How long a session may keep others waiting for a lock while it hears nothing from its client."""
_REFUSED_SECONDS = 600
"""How long a statement may run unconfirmed on a server that admits no second connection."""
_POOLER_SECONDS = 1
"""How long the check of a pooler's mode waits for a second session from a pool that is full."""
_SYSTEM_CA_FILES = ("/etc/ssl/certs/ca-certificates.crt", "/etc/pki/tls/certs/ca-bundle.crt")

_IDENTIFY = "SELECT pg_backend_pid(), now()"
_SESSION = "FROM pg_stat_activity WHERE pid = %s AND backend_start <= %s"
_IS_WORKING = f"SELECT 1 {_SESSION} AND wait_event_type IS DISTINCT FROM 'Client'"
_END = f"SELECT pg_terminate_backend(pid) {_SESSION}"
# Behind a pooler, a session that has begun a statement since we lost it serves another client.
_END_LOST = f"{_END} AND query_start < now() - %s"
_LOCK_HOLDERS_AWAITING_CLIENTS = """
    SELECT pid, state_change, bytes_processed
    FROM pg_stat_activity AS session LEFT JOIN pg_stat_progress_copy USING (pid)
    WHERE session.datname = current_database() AND usename = current_user
      AND starts_with(application_name, 'speechqueue') AND wait_event_type = 'Client'
      AND pid IN (
        SELECT unnest(pg_blocking_pids(pid)) FROM pg_stat_activity WHERE wait_event_type = 'Lock')
"""


class _Backend(NamedTuple):
    """The server's side of a connection. A later session may get the same process id."""

    pid: int
    started_by: datetime


class _Verdict(Enum):
    WORKING = auto()
    NOT_WORKING = auto()
    """The session is gone, or it waits for us as we wait for it."""
    REFUSED = auto()
    """The server is there, but will not say: it has too many connections, for instance."""
    UNREACHABLE = auto()


class Connector:
    """Opens watched connections, and ends the sessions of lost ones, which may hold locks.

    While a call waits for the server, `on_wait` gets the seconds that pass, several times a second.
    """

    def __init__(self, silence_seconds: float, on_wait: Callable[[float], None]) -> None:
        self.silence_seconds, self.on_wait = silence_seconds, on_wait
        self.lost: dict[_Backend, float] = {}
        """When each was given up."""
        self._is_pooler_checked = False

    def connect(self, params: Mapping[str, Any]) -> "WatchedConnection":
        connection = self.open({**params, **_find_system_cas(params)})
        try:
            connection.session = _identify(connection)
            # A pooler announces a process id of its own making.
            if connection.session.pid != connection.info.backend_pid:
                self._require_session_mode(connection, connection.session.pid)
            self.end_lost_sessions(connection)
        except BaseException:
            connection.close()
            raise
        return connection

    def open(self, params: Mapping[str, Any]) -> "WatchedConnection":
        """Open a connection with no known session, which is dropped at its first silence."""
        connection = self.run(lambda: WatchedConnection.connect(**params, autocommit=True))
        connection.connector, connection.params = self, params
        return connection

    def end_lost_sessions(self, connection: "WatchedConnection") -> None:
        for session, lost_at in self.lost.copy().items():
            ago = timedelta(seconds=time.monotonic() - lost_at)
            # Under a role that is not the user's own it is left to the server's idle timeout.
            with suppress(psycopg.errors.InsufficientPrivilege):
                connection.execute(_END_LOST, (*session, ago))
            self.lost.pop(session, None)

    def _require_session_mode(self, connection: "WatchedConnection", pid: int) -> None:
        """Refuse a pooler that is seen to move connections between sessions.

        Our settings would land on others' sessions, and a watch would judge and end the wrong one.
        """
        if self._is_pooler_checked:
            return
        others = []
        impatient = Connector(_POOLER_SECONDS, self.on_wait)
        with suppress(psycopg.OperationalError), impatient.open(connection.params) as second:
            others = [_identify(second).pid for _ in range(2)]
        if pid in others or len(set(others)) > 1 or _identify(connection).pid != pid:
            raise psycopg.OperationalError(
                "its pooler shares sessions between connections; "
                "set PgBouncer's pool_mode to session, or connect to PostgreSQL itself"
            )
        self._is_pooler_checked = True

    def run(self, call: Callable[[], _ResultT]) -> _ResultT:
        """Make a blocking call that has its own time limit, and keep `on_wait` told meanwhile."""
        result: futures.Future[_ResultT] = futures.Future()

        def run_call() -> None:
            try:
                result.set_result(call())
            except BaseException as error:
                result.set_exception(error)

        (thread := threading.Thread(target=run_call, daemon=True)).start()
        while True:
            thread.join(_REPORT_SECONDS)
            if not thread.is_alive():
                return result.result()
            self.on_wait(_REPORT_SECONDS)


def _identify(connection: "WatchedConnection") -> _Backend:
    [session] = connection.execute(_IDENTIFY, prepare=False)
    return _Backend(*session)


def _find_system_cas(params: Mapping[str, Any]) -> dict[str, str]:
    """Return the parameters that `sslrootcert=system` stands for, if that is asked for.

    The OpenSSL in psycopg's wheel looks for the system's CAs in a folder that no system has.
    """
    root, mode = (params.get(n) or os.getenv(f"PG{n.upper()}") for n in ("sslrootcert", "sslmode"))
    is_redirected = os.getenv("SSL_CERT_FILE") or os.getenv("SSL_CERT_DIR")
    if root == "system" and mode in (None, "verify-full") and not is_redirected:
        for file in _SYSTEM_CA_FILES:
            if Path(file).is_file():
                return {"sslrootcert": file, "sslmode": "verify-full"}
    return {}


class WatchedConnection(psycopg.Connection[Any]):
    """A connection that watches every query, commit, rollback and COPY. Closing never waits."""

    connector: Connector
    params: Mapping[str, Any]
    session: _Backend | None = None

    def wait(self, gen: PQGen[_ResultT], *args: Any, **kwargs: Any) -> _ResultT:
        return super().wait(self._watched(gen), *args, **kwargs)

    def _watched(self, operation: PQGen[_ResultT]) -> PQGen[_ResultT]:
        """Run `operation`, checking the link whenever the socket is ready, or else every 0.1 s."""
        try:
            wanted = next(operation)
            watch = _Watch(self)
            while True:
                ready = yield wanted
                try:
                    watch.check(moved=bool(ready))
                except BaseException:
                    self.pgconn.finish()  # SQLAlchemy then finds it broken, and replaces it.
                    raise
                wanted = operation.send(ready)
        except StopIteration as end:
            result: _ResultT = end.value
            return result


class _Watch:
    """Decides, during one wait for the server, whether the connection is lost."""

    def __init__(self, connection: WatchedConnection) -> None:
        self._connection, self._connector = connection, connection.connector
        self._alive_at = self._asked_at = self._reported_at = time.monotonic()
        self._unsent = bytes(4)
        self._misses: list[_Verdict] = []
        self._lock_holders: dict[tuple[Any, ...], float] = {}
        """When each was first seen, with the progress that it had made."""

    def check(self, moved: bool) -> None:
        """Raise `OperationalError` if the connection is lost."""
        now = time.monotonic()
        if now - self._reported_at >= _REPORT_SECONDS:
            self._connector.on_wait(now - self._reported_at)
            self._reported_at = now
        if moved or self._is_sending():
            self._alive_at = self._asked_at = now
            self._misses.clear()
        elif len(self._misses) == 2:  # Not at the second itself: a reply may have come meanwhile.
            raise self._give_up(now - self._alive_at)
        elif now - self._asked_at >= self._connector.silence_seconds / 2:
            verdict = self._ask_server()
            self._asked_at, self._reported_at = now, time.monotonic()
            if verdict is _Verdict.WORKING:
                self._alive_at = now
                self._misses.clear()
            elif verdict is not _Verdict.REFUSED or now - self._alive_at > _REFUSED_SECONDS:
                self._misses.append(verdict)

    def _is_sending(self) -> bool:
        """Tell whether the kernel's send queue has moved. It may hold megabytes on a slow link."""
        before = self._unsent
        self._unsent = fcntl.ioctl(self._connection.fileno(), termios.TIOCOUTQ, before)
        return self._unsent != before

    def _ask_server(self) -> _Verdict:
        if (session := self._connection.session) is None:
            return _Verdict.UNREACHABLE
        params = self._same_server()
        try:
            with self._connector.open(params) as second:
                second.execute("SET ROLE NONE")  # Another role is not shown the user's sessions.
                if not second.execute(_IS_WORKING, session).fetchone():
                    return _Verdict.NOT_WORKING
                self._end_abandoned_sessions(second)
                return _Verdict.WORKING
        except psycopg.errors.ConnectionTimeout:
            return _Verdict.UNREACHABLE
        except psycopg.Error:
            address = make_conninfo(**params).encode()
            silent = self._connector.run(lambda: pq.PGconn.ping(address)) == pq.Ping.NO_RESPONSE
            return _Verdict.UNREACHABLE if silent else _Verdict.REFUSED

    def _same_server(self) -> dict[str, Any]:
        """Return parameters for this very server, since a URL may lead to several addresses."""
        info, params = self._connection.info, self._connection.params
        libpq_params = {name: value for name, value in params.items() if name != "context"}
        return libpq_params | {"host": info.host, "hostaddr": info.hostaddr, "port": info.port}

    def _end_abandoned_sessions(self, second: WatchedConnection) -> None:
        """Free the locks of clients that vanished in mid-statement, where no timeout applies."""
        now, seen = time.monotonic(), self._lock_holders
        holders = second.execute(_LOCK_HOLDERS_AWAITING_CLIENTS).fetchall()
        self._lock_holders = {holder: seen.get(holder, now) for holder in holders}
        for (pid, state_change, _), since in self._lock_holders.items():
            if now - since >= ABANDONED_SECONDS:
                log.warning("ending PostgreSQL's session %d, which holds a lock for no client", pid)
                second.execute(_END, _Backend(pid, state_change))

    def _give_up(self, silent_seconds: float) -> psycopg.OperationalError:
        connection = self._connection
        cause = f"no answer for {silent_seconds:.0f} s"
        if connection.session:
            # Logged here, since the pool reconnects without a word when its own ping fails.
            where = f"{connection.info.host}:{connection.info.port}"
            log.warning("dropped a connection to the database at %s: %s", where, cause)
            self._connector.lost[connection.session] = time.monotonic()
        if self._misses[-1] is _Verdict.NOT_WORKING:  # Otherwise the next connection does this.
            with suppress(psycopg.Error), self._connector.open(self._same_server()) as second:
                self._connector.end_lost_sessions(second)
        return psycopg.OperationalError(cause)
