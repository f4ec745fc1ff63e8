"""Make the sample databases of the current format, which every later release must still open.

    PYTHONPATH=tests python tests/storage/samples/make.py

Run it once for each new format, when that is final, and commit the folder that it writes. Use the
oldest PostgreSQL at hand, since a newer one's dump may not load there. Never remake a released
format's sample: test_samples.py upgrades each of them.

    sqlite.db, postgresql.sql       the databases
    sqlite.json, postgresql.json    their rows and views, and what a user got from them
    tiny.onnx, tiny.onnx.json       the voice that rendered their clips
"""

import json
import os
import shutil
import subprocess
import tempfile
from contextlib import closing
from dataclasses import replace
from datetime import timedelta
from pathlib import Path

from sqlalchemy import select

import speechqueue
from speechqueue.domain.routes import ChosenPlan, Route
from speechqueue.domain.voices import Recording, Voice
from speechqueue.storage import listeners, sessions, voices, workers
from speechqueue.storage.db import schema
from speechqueue.storage.db.database import Database
from speechqueue.storage.migrations import VERSION
from speechqueue.storage.queue import claims, failed_engines, lanes
from speechqueue.storage.queue.claims import LeaseHolder
from speechqueue.storage.queue.deletions import delete_batch
from speechqueue.storage.webhooks.outbox import Outbox
from speechqueue.workers.config import load_config
from support.files import epub, picture
from support.piper_voice import make_tiny_voice
from support.samples import VIEWS, connect, read_as_a_user, read_rows
from support.services import PostgreSQL, find_program
from support.slots import HandWorker

PROCESS = "elsewhere/1/1"


def fill(url, config, scratch):
    """Leave jobs in every state, and a row in every table."""
    os.environ["SPEECHQUEUE_DATABASE_URL"] = url
    with (
        speechqueue.Client() as client,
        HandWorker(config, "board") as board,
        closing(Database(url)) as db,
    ):
        client.compare(
            "Ah.",
            modes=["offline", "streaming"],
            voice="tiny",
            batch="compared",
            config=config,
            name="desk",
            slots=1,
        )
        prompts = [
            {"id": "grüße/eins", "text": "Grüß. Да!", "extra": {"note": "一 'x'"}, "verify": "all"},
            {"id": "planned", "text": "Go.", "plan": "cpu", "mode": "streaming", "seed": 7},
            {"id": "too-noisy", "text": "No.", "verify": "all", "min_snr_db": 151},
            {"id": "unwanted", "text": "Stop."},
        ]
        client.submit(prompts, voice="tiny", batch="prompts ✓")
        client.cancel("prompts ✓", ["unwanted"])
        board.drain()
        client.submit({"id": "again", "text": "Да! Grüß."}, voice="tiny", batch="reused")
        client.submit("Dropped.", voice="tiny", batch="replaced")
        marked = '<speak>Oh<mark name="mid"/>. Ah.<break time="10ms"/><mark name="終"/></speak>'
        client.submit(marked, voice="tiny", batch="marked")
        lexicon = {"SQ": "ess cue"}
        client.submit("SQ.", voice="tiny", batch="replaced", replace=True, lexicon=lexicon, speed=2)
        (book := scratch / "book.epub").write_bytes(
            epub({"a.xhtml": "<p>Fin.</p>"}, cover=picture())
        )
        client.submit(book, voice="tiny", batch="book")
        board.drain()

        review(client, board, db)
        end_batches(client, board, db)
        publish(client, config, db)

        with HandWorker(config, "fresh") as fresh:  # A new slot's first bundle is one segment.
            client.submit("One. Two.", voice="tiny", batch="begun")
            fresh.wake()
            fresh.sign_off()
        client.submit("Wait.", voice="tiny", batch="refused", priority=5)
        with HandWorker(config, "small", min_free_memory_mb=10**9) as small:
            small.wake()
        leave_leases(client, db)
        add_cloned_voice(client, db)
        add_designed_voice(client, db)
        [worker] = [each for each in workers.list_workers(db) if each.name == "small"]
        failed_engines.take_out(db, worker.id, "an engine", "it scored 6.0 dB")
        sessions.SessionStore(db).begin("a digest", timedelta(days=30))
        with db.write() as connection:  # A process's name holds this machine's boot id.
            connection.execute(schema.workers.update().values(process=PROCESS))


def review(client, board, db):
    """The tiny voice says no word, so both segments are suspect. A person then settles one."""
    listeners.offer(db, ["de"])
    client.submit("Hi. Ho.", voice="tiny", batch="listened", listen=True, max_takes=2)
    board.drain()
    client.retake("listened", "text-1", 2, wait=False)
    board.drain()
    client.accept("listened", "text-1", 2)


def end_batches(client, board, db):
    """An event that has failed once, and a deletion that was cut off before it freed its audio."""
    outbox, decades = Outbox(db), timedelta(weeks=5000)
    outbox.offer(["app"], timedelta(seconds=15))
    client.submit("Told.", voice="tiny", batch="notified", notify="app", expire=decades)
    client.submit("Gone.", voice="tiny", batch="deleted")
    board.drain()
    [attempt] = outbox.claim("app", 1, timedelta(seconds=30))
    outbox.fail(attempt, "it answered 503")
    [lane] = lanes.batch_lanes(db, "deleted")
    receipt = {"key": "a key", "request_digest": "a digest", "outcome": '{"cancelled": 1}'}
    with db.write() as connection:
        delete_batch(connection, lane.batch_id, sweep_at=db.now())
        connection.execute(schema.receipts.insert().values(**receipt, made_at=db.now()))


def publish(client, config, db):
    """A voice with a plan that a worker has checked and used, and a plan that was withdrawn."""
    model = load_config(config).voices["tiny"].model
    for plan in ("plain", "withdrawn"):
        client.publish("published", model=model, plan=plan, built_in=True)
    client.withdraw("published", "withdrawn")
    client.submit("Yo.", voice="published", batch="fetched")
    with HandWorker(name="bare") as bare:
        bare.drain()
        bare.sign_off()
    with db.write() as connection:  # The model's source is a path on this machine.
        table = schema.publications
        details = connection.scalar(select(table.c.details).where(table.c.kind == "model"))
        details["source"] = "/models/tiny.onnx"
        connection.execute(table.update().where(table.c.kind == "model").values(details=details))


def leave_leases(client, db):
    """One segment is held by a board that has gone, and one has lost an attempt."""
    client.submit(["Held.", "Lost."], voice="tiny", batch="leased")
    [lane] = lanes.batch_lanes(db, "leased")
    with db.read() as connection:
        again = "SELECT model_digest FROM jobs WHERE name = 'again'"
        route = Route(
            connection.exec_driver_sql(again).scalar_one(), "offline", "fp32", "default", (), 12
        )
    holder = LeaseHolder("gone", "gone-id", PROCESS, lease_seconds=60)
    _, lost = (claims.claim(db, lane, holder, route, ChosenPlan(), 1) for _ in range(2))
    claims.revoke(db, lost.token, "its slot on gone crashed or was killed")


def add_cloned_voice(client, db):
    reference = Recording("a digest", bytes(range(256)), 24_000, "Ça va.")
    voice = Voice(
        "zoë",
        "qwen3_tts",
        None,
        languages=["en", "fr"],
        model="a/model",
        added=True,
        clone_digest=reference.digest,
        clones=True,
        packs_sentences=True,
        has_phonemiser=False,
        has_speed=False,
    )
    voices.add(db, voice, reference)
    client.submit("Salut.", voice="zoë", language="fr", batch="cloned")


def add_designed_voice(client, db):
    cloned = voices.read_all(db)["zoë"]
    traits = {"clone_digest": None, "clones": False, "designs": True, "takes_instructions": True}
    voices.add(db, replace(cloned, name="noé", description="Un vieux marin.", **traits), None)
    client.submit("Ohé.", voice="noé", instructions="Très fort.", batch="designed")


def record(url, path):
    stored = {name: read_rows(url, name) for name in (*sorted(schema.metadata.tables), *VIEWS)}
    assert all(stored.values()), [name for name, rows in stored.items() if not rows]
    parts = stored | {f"client: {name}": rows for name, rows in read_as_a_user(url).items()}
    lines = (  # A row a line.
        f'"{name}": [\n' + ",\n".join(json.dumps(row, ensure_ascii=False) for row in rows) + "\n]"
        for name, rows in parts.items()
    )
    path.write_text("{\n" + ",\n".join(lines) + "\n}\n", encoding="utf-8")


def dump(url):
    """Plain statements, with no comments and none of psql's own commands."""
    command = [find_program("pg_dump"), "--inserts", "--no-owner", "--no-privileges", url]
    lines = subprocess.check_output(command).splitlines(keepends=True)
    return b"".join(line for line in lines if line.strip() and not line.startswith((b"--", b"\\")))


def main(target, scratch):
    for name in [name for name in os.environ if name.startswith("SPEECHQUEUE_")]:
        del os.environ[name]
    os.environ["SPEECHQUEUE_CACHE_DIR"] = str(scratch / "cache")
    model = make_tiny_voice(folder := scratch / "sample")
    (config := scratch / "worker.toml").write_text(
        f'[voices.tiny]\nmodel = "{model}"\nplans.cpu = {{}}\n'
    )

    fill(url := f"sqlite:///{scratch}/queue.db", config, scratch)
    record(url, folder / "sqlite.json")
    with connect(url) as connection:
        connection.execute("VACUUM INTO ?", [str(folder / "sqlite.db")])

    with PostgreSQL() as server:
        fill(url := server.new_database(), config, scratch)
        record(url, folder / "postgresql.json")
        (folder / "postgresql.sql").write_bytes(dump(url))
    shutil.copytree(folder, target)


if __name__ == "__main__":
    if (target := Path(__file__).with_name(VERSION)).exists():
        raise SystemExit(f"format {VERSION} has its sample already")
    with tempfile.TemporaryDirectory() as scratch:
        main(target, Path(scratch))
