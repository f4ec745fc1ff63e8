"""Real workers and commands, whose database or broker keeps them waiting."""

import os
import signal
import sqlite3
import threading
import time
from contextlib import closing, contextmanager

import psutil
import pytest
from sqlalchemy import true

import speechqueue
from speechqueue.domain.errors import DatabaseError
from speechqueue.jobs import processes
from speechqueue.jobs.settings import Settings
from speechqueue.storage.db.database import Database
from speechqueue.storage.queue import claims, states
from speechqueue.workers.config import load_config
from speechqueue.workers.local import LocalWorker
from support.fleet import Cable, rigged
from support.services import eventually
from support.slots import HandWorker


@contextmanager
def locked(url):
    """Hold SQLite's write lock, or on PostgreSQL that of every batch."""
    if url.startswith("sqlite"):
        with closing(sqlite3.connect(url.removeprefix("sqlite:///"), 60)) as connection:
            connection.execute("BEGIN IMMEDIATE")
            yield
    else:
        with closing(Database(url)) as db, db.write() as connection:
            states.lock_batches(connection, true())
            yield


def test_after_both_servers_bytes_are_dropped_a_worker_goes_on_and_it_stops_while_they_are(
    client, start_worker, postgresql, broker, begun, let_go, monkeypatch
):
    with closing(Cable(postgresql)) as first, closing(Cable(broker)) as second:
        for cable, name in (first, "SPEECHQUEUE_DATABASE_URL"), (second, "SPEECHQUEUE_BROKER_URL"):
            monkeypatch.setenv(name, cable.reroute(os.environ[name]))
        worker = start_worker(slots=2)
        held = client.submit("Hold on.", voice="tiny").batch
        eventually(begun)

        first.silence()
        second.silence()
        let_go()
        time.sleep(10)
        first.mend()
        second.mend()

        for batch in held, client.submit("Next.", voice="tiny").batch:
            client.wait(batch, timeout=60)
        assert [(row.state, row.attempts) for row in client.results()] == [("done", 1)] * 2
        log = worker.log.read_text()
        assert "dropped a connection to the database" in log
        assert "Traceback" not in log

        first.silence()
        second.silence()
        worker.terminate()
        assert worker.wait(60) == 0


def test_a_slot_that_waits_for_a_lock_is_not_killed_and_does_not_hold_up_a_stop(
    cli, database_url, tiny_config, tmp_path, begun, let_go
):
    tiny_config.write_text(f"stall_seconds = 3\n{tiny_config.read_text()}")
    with speechqueue.Client() as client:
        worker = cli.start("worker", "--slots", 1, env=rigged(folder=tmp_path))
        eventually(lambda: client.status().workers)
        client.wait(client.submit("Load the voice.", voice="tiny").batch, timeout=120)
        batch = client.submit("Hold on.", voice="tiny").batch
        eventually(lambda: "Hold on." in begun())
        [slot] = psutil.Process(worker.pid).children()

        with locked(database_url):
            worker.terminate()
            let_go()
            # It is given longer to commit than a silent slot would be.
            eventually(lambda: processes.name_of(slot.pid) is None)

        assert worker.wait(60) == 0
        assert [(row.state, row.attempts) for row in client.results(batch)] == [("queued", 0)]


def test_a_frozen_slot_does_not_hold_up_a_stop(client, busy_worker):
    worker, slot = busy_worker

    slot.suspend()
    worker.terminate()

    assert worker.wait(60) == 0
    assert [(row.state, row.attempts) for row in client.results()] == [("queued", 0)]


def test_a_claim_whose_answer_is_lost_costs_no_attempt(database_url, tiny_config, monkeypatch):
    claim = claims.claim

    def claim_unconfirmed(*arguments, **options):
        monkeypatch.setattr(claims, "claim", claim)
        claim(*arguments, **options)
        raise DatabaseError("no answer")

    monkeypatch.setattr(claims, "claim", claim_unconfirmed)
    with speechqueue.Client() as client, HandWorker(tiny_config) as worker:
        client.submit("Hello.", voice="tiny")
        worker.wake()

        assert [(row.state, row.attempts) for row in client.results()] == [("queued", 0)]


@pytest.mark.parametrize(
    ("command", "code"),
    [("worker", 0), ("render --text Hello. --voice tiny --out out", 130)],
    ids=["worker", "render"],
)
def test_ctrl_c_ends_a_command_that_starts_while_sqlite_is_locked(
    cli, tiny_config, tmp_path, command, code
):
    with speechqueue.Client() as client:
        client.status()
    with locked(f"sqlite:///{tmp_path}/queue.db"):
        process = cli.start(*command.split())
        opened = psutil.Process(process.pid).open_files
        eventually(lambda: any(file.path.endswith("queue.db-shm") for file in opened()))
        time.sleep(1)

        process.send_signal(signal.SIGINT)

        assert process.wait(30) == code


def test_a_commands_worker_that_starts_while_sqlite_is_locked_leaves_with_it(tiny_config, tmp_path):
    with speechqueue.Client() as client:
        client.status()
    with LocalWorker() as worker, locked(f"sqlite:///{tmp_path}/queue.db"):
        worker.begin(Settings.load(), load_config(tiny_config))

        threading.Thread(target=worker.close).start()

        worker.wait(60)
        assert worker.exit_code == 0
