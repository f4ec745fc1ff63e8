"""PgBouncer serves in session mode, and is refused in the others."""

import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing

import psycopg
import pytest
from sqlalchemy import text

import speechqueue
from speechqueue.domain.errors import DatabaseError
from speechqueue.storage.db.database import Database
from speechqueue.storage.db.postgresql import Connector
from support.fleet import Cable, ask, rows
from support.pgbouncer import PgBouncer


def impatient(url):
    """It doubts a connection after 1 s of silence."""
    return closing(Database(f"{url}?connect_timeout=2", create=False, idle_seconds=0.5))


def test_a_batch_is_rendered_in_session_mode(postgresql, tiny_config):
    with (
        PgBouncer(postgresql, pool_mode="session") as pooler,
        speechqueue.Client(pooler.new_database()) as client,
    ):
        assert client.render(rows(12), voice="tiny", slots=2).status.done == 12


@pytest.mark.parametrize("pool_size", [1, 20])
def test_a_long_statement_is_not_cut_off(postgresql, pool_size):
    with (
        PgBouncer(postgresql, pool_mode="session", default_pool_size=pool_size) as pooler,
        impatient(pooler.new_database()) as db,
        db.read() as connection,
    ):
        assert connection.scalar(text("SELECT 1 FROM pg_sleep(2)")) == 1


def test_a_call_whose_bytes_are_dropped_fails_and_frees_its_lock(postgresql):
    lock = "SELECT pg_try_advisory_xact_lock(1)"
    with PgBouncer(postgresql, pool_mode="session") as pooler, closing(Cable(pooler)) as cable:
        url = pooler.new_database()
        with (
            impatient(cable.reroute(url)) as db,
            pytest.raises(DatabaseError, match="no answer"),
            db.write() as connection,
        ):
            connection.execute(text("SET LOCAL idle_in_transaction_session_timeout = 0"))
            assert connection.scalar(text(lock))
            cable.silence()
            threading.Timer(0.3, cable.mend).start()
            connection.execute(text("SELECT 1"))

        assert ask(url, "SELECT 1 FROM pg_advisory_xact_lock(1)") == [(1,)]


def test_a_lost_session_that_has_gone_to_another_client_is_not_ended(postgresql):
    with PgBouncer(postgresql, pool_mode="session") as pooler:
        url, connector = pooler.new_database(), Connector(1, lambda _: None)
        lost = connector.connect({"conninfo": url})
        connector.lost[lost.session] = time.monotonic()
        lost.close()
        with ExitStack() as stack:
            others = [stack.enter_context(psycopg.connect(url)) for _ in range(2)]

            def pids():
                return [each.execute("SELECT pg_backend_pid()").fetchone()[0] for each in others]

            assert lost.session.pid in (before := pids())

            connector.connect({"conninfo": url}).close()

            assert (connector.lost, pids()) == ({}, before)


@pytest.mark.parametrize("mode", ["transaction", "statement"])
@pytest.mark.parametrize(("sessions", "round_robin"), [(1, 0), (3, 0), (2, 1), (3, 1)])
def test_other_modes_are_refused_before_anything_is_stored(postgresql, mode, sessions, round_robin):
    with PgBouncer(postgresql, pool_mode=mode, server_round_robin=round_robin) as pooler:
        url = pooler.new_database()
        with ThreadPoolExecutor() as threads:  # So that the pool has that many.
            list(threads.map(ask, [url] * sessions, ["SELECT pg_sleep(0.1)"] * sessions))

        with closing(Database(url)) as db, pytest.raises(DatabaseError, match="pool_mode to sess"):
            db.now()

        assert ask(url, "SELECT * FROM pg_tables WHERE schemaname = 'public'") == []
