"""No wait on PostgreSQL is endless, and no honest one is cut off."""

import threading
import time
from concurrent.futures import Future
from contextlib import closing

import psycopg
import pytest
from sqlalchemy import Column, MetaData, Table, Text, text

from speechqueue.domain.errors import DatabaseError
from speechqueue.storage.db.bulk import insert_rows
from speechqueue.storage.db.database import Database
from support.fleet import Cable, ask
from support.services import eventually

NOTES = Table("notes", MetaData(), Column("note", Text))
LOCK = text("LOCK TABLE notes")


@pytest.fixture
def url(postgresql):
    url = postgresql.new_database()
    ask(url, "CREATE TABLE notes (note text)")
    return url


@pytest.fixture
def cable(postgresql):
    with closing(Cable(postgresql)) as cable:
        yield cable


def impatient(url):
    """It doubts a connection after 1 s of silence."""
    return closing(Database(f"{url}?connect_timeout=2", create=False, idle_seconds=0.5))


def start(call, *arguments):
    """In a thread that may be left behind, so that a wait without end fails only its test."""
    future = Future()

    def run():
        try:
            future.set_result(call(*arguments))
        except BaseException as error:
            future.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    return future


def write(db, action=lambda _: None):
    with db.write() as connection:
        # So that it is not the server's timeout that frees the lock.
        connection.execute(text("SET LOCAL idle_in_transaction_session_timeout = 0"))
        connection.execute(LOCK)
        action(connection)


def query(connection):
    connection.execute(text("SELECT 'last words', pg_sleep(0.1)"))


def copy(connection):
    insert_rows(connection, NOTES, [{"note": "last words"}, *[{"note": "x" * 1000}] * 500])


def fail(connection):
    raise LookupError


@pytest.mark.parametrize(
    ("action", "last_words"),
    [(query, b"last words"), (copy, b"last words"), (query, b"COMMIT"), (fail, b"ROLLBACK")],
    ids=["query", "copy", "commit", "rollback"],
)
def test_a_call_whose_bytes_are_dropped_fails_and_frees_its_lock(url, cable, action, last_words):
    with impatient(cable.reroute(url)) as db:
        cable.silence(after=last_words)
        call = start(write, db, action)
        eventually(lambda: cable.is_silent)
        time.sleep(0.3)
        cable.mend()

        assert isinstance(call.exception(30), DatabaseError)
        start(write, db).result(30)


def test_a_link_that_stays_silent_is_an_error_and_its_lock_is_freed_afterwards(url, cable, caplog):
    with impatient(cable.reroute(url)) as db:
        cable.silence(after=b"last words")
        assert isinstance(start(write, db, copy).exception(30), DatabaseError)
        assert "dropped a connection to the database" in caplog.text
        cable.mend()

        start(write, db).result(30)


def test_a_lock_held_for_a_client_that_vanished_in_a_copy_is_freed_by_whoever_waits(
    url, monkeypatch
):
    with psycopg.connect(url, application_name="speechqueue") as gone, impatient(url) as db:
        gone.pgconn.exec_(b"COPY notes FROM STDIN")
        monkeypatch.setattr("speechqueue.storage.db.postgresql.ABANDONED_SECONDS", 0.5)

        start(write, db).result(30)
        gone.close()


def test_a_copy_that_goes_on_keeps_its_lock_and_whoever_waits_for_it_is_not_cut_off(
    url, monkeypatch
):
    monkeypatch.setattr("speechqueue.storage.db.postgresql.ABANDONED_SECONDS", 2)
    with psycopg.connect(url, application_name="speechqueue") as slow, impatient(url) as db:
        with slow.cursor().copy("COPY notes FROM STDIN") as rows:
            waiter = start(write, db)
            for _ in range(35):
                rows.write_row(["x" * 100_000])
                time.sleep(0.1)
        slow.commit()

        waiter.result(30)


def test_a_long_statement_is_not_cut_off_on_a_server_that_admits_no_second_connection(url):
    name = url.rpartition("/")[2]
    ask(url, f"CREATE ROLE {name} LOGIN CONNECTION LIMIT 1")
    with impatient(url.replace("postgres:", f"{name}:")) as db, db.read() as connection:
        connection.execute(text("SELECT pg_sleep(2)"))


def test_a_slow_link_is_not_cut_off(postgresql, url):
    note = "x" * 1_000_000
    with (
        closing(Cable(postgresql, bytes_per_second=500_000)) as cable,
        impatient(cable.reroute(url)) as db,
        db.read() as connection,
    ):
        assert connection.scalar(text("SELECT CAST(:note AS text)"), {"note": note}) == note
