"""Real servers and workers: every ending is told through faults, and expiry frees only its own."""

import os
import signal
import time
from contextlib import closing

import pytest
from sqlalchemy import select

import speechqueue
from speechqueue.storage.db import schema
from speechqueue.storage.expiry import Expiry
from speechqueue.storage.queue import batches
from support.endings import ask_for, batch_names, clip_ids, end_batch, offer, pass_time
from support.queue import assert_consistent, claim, finish, job, open_database
from support.receiver import SECRET, URL_SECRET, Receiver
from support.server import start_server
from support.services import eventually


@pytest.fixture
def db(request):
    if "fleet" in request.fixturenames:
        request.getfixturevalue("fleet")
    with closing(open_database(os.environ["SPEECHQUEUE_DATABASE_URL"])) as db:
        yield db


def test_every_ending_is_delivered_through_kills_refusals_and_hangs(cli, fleet, db, monkeypatch):
    monkeypatch.setenv("SPEECHQUEUE_WEBHOOK_SECRET", SECRET)
    with Receiver("hang", listening=False) as receiver, speechqueue.Client() as client:
        monkeypatch.setenv("SPEECHQUEUE_WEBHOOKS", f"app={receiver.url}")

        def let_waits_pass():
            pass_time(db, schema.events, hours=1)

        first = start_server(cli)
        lane = ask_for(db, job("j"), batch="twice", notify="app")
        batches.cancel(db, "twice", None)
        eventually(lambda: client.status().webhooks[0].failing)
        shown = cli("status").stdout
        assert "app: not told of batch twice: connection refused; attempt" in shown

        receiver.listen()
        end_batch(db, "expired", notify="app", expire="1m")
        let_waits_pass()
        eventually(lambda: len({call.id for call in receiver.calls}) == 2)
        first.kill()  # Both events are in flight.
        first.wait()
        batches.retry(db, "twice", None, {})
        finish(db, claim(db, lane))
        pass_time(db, hours=1)
        end_batch(db, "speech-20260101-09")

        receiver.answer = "drip"
        second = start_server(cli, "--expire-speech", "1d")
        assert client.status("speech-20260101-09").batches[0].expire_after_seconds == 86400
        eventually(lambda: sum(call.answer == "drip" for call in receiver.calls) >= 3)
        eventually(lambda: batch_names(db) == {"twice", "speech-20260101-09"})
        second.send_signal(signal.SIGTERM)
        assert second.wait(60) == 0

        receiver.answer = 204
        third = start_server(cli)
        eventually(lambda: len(receiver.accepted) == 3)
        eventually(lambda: not (w := client.status().webhooks[0]).pending + w.failing)

    told = sorted((c.event["data"]["batch"], c.event["data"]["done"]) for c in receiver.accepted)
    assert told == [("expired", 1), ("twice", 0), ("twice", 1)]
    assert len({(call.id, call.body) for call in receiver.calls}) == 3
    logs = "".join(server.log.read_text() for server in (first, second, third))
    assert not any(word in logs + shown for word in (URL_SECRET, SECRET, "Traceback"))


def test_a_server_does_not_start_with_a_webhook_and_no_secret(cli):
    done = cli("serve", "--port", 0, "--webhook", "app=http://127.0.0.1/sesame", code=2)
    assert "SPEECHQUEUE_WEBHOOK_SECRET" in done.stderr and "sesame" not in done.stderr


def test_a_worker_with_no_server_and_no_work_sweeps_before_it_ends(cli, db, tiny_config):
    offer(db)
    end_batch(db, expire="1h")
    ask_for(db, job("j"), batch="later", notify="app", expire="7d")
    assert "7d after it ends" in cli("status").stdout
    assert "1 job deleted, 0 clips freed" in cli("delete", "later", "--free-audio").stdout
    pass_time(db, hours=2)

    cli("worker", "--until-empty", "--slots", 1)

    assert (batch_names(db), clip_ids(db)) == (set(), set())


def test_expiry_beside_workers_that_reuse_its_clips_frees_only_what_no_job_uses(
    cli, fleet, db, tiny_config
):
    """Each round's batches share sentences with those that are just then expiring."""
    worker = cli.start("worker", "--slots", 2)
    with speechqueue.Client() as client:
        eventually(lambda: any(each.slots for each in client.status().workers), 120)
        expiry = Expiry(db)
        for round in range(4):
            shared = [f"Line {n} of {round}." for n in range(8)]
            for batch, texts in {
                f"old-{round}": [*shared, "Mine."],
                f"kept-{round}": shared,
            }.items():
                expire = "1h" if batch.startswith("old") else None
                client.submit(texts, voice="tiny", batch=batch, expire=expire)
                if expire:
                    assert client.wait(batch, 120).done == 9
                    pass_time(db, hours=2)
            time.sleep(0.01 * round)
            expiry.sweep(pause=lambda _: None)
            assert client.wait(f"kept-{round}", 120).done == 8

        eventually(lambda: expiry.sweep() or not expiry.is_due())
        assert batch_names(db) == {f"kept-{round}" for round in range(4)}
        assert all(client.audio(row.batch, row.id) for row in client.results())

    assert_consistent(db)
    with db.read() as connection:
        assert clip_ids(db) == set(connection.scalars(select(schema.segments.c.clip_id)))
    assert "Traceback" not in worker.log.read_text()
