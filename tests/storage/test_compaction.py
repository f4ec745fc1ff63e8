"""`compact` gives space back, and loses nothing however it ends."""

import secrets
import shutil
import sqlite3
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from datetime import timedelta

import numpy as np
import psycopg
import pytest
from sqlalchemy import event

import speechqueue
from speechqueue.domain.clips import Clip
from speechqueue.domain.errors import DatabaseError, DiskFullError
from speechqueue.storage import compaction
from speechqueue.storage.compaction import old_clips
from speechqueue.storage.db import flac
from speechqueue.storage.db.database import Database
from support.fleet import ask, rigged, rows
from support.queue import claim, finish, job, queue
from support.services import eventually

MIB = 2**20
only_sqlite = pytest.mark.parametrize("database_url", ["sqlite"], indirect=True)
only_postgresql = pytest.mark.parametrize("database_url", ["postgresql"], indirect=True)


def sound(seed):
    """A mebibyte, of which FLAC keeps about half."""
    return np.random.default_rng(seed).integers(-100, 100, MIB // 2, "<i2").tobytes()


@pytest.fixture
def old_batch(db, database_url):
    """The batch `b`, whose four clips are plain PCM. Yields a function that reads its audio."""
    finish(db, claim(db, queue(db, job("j", "abcd"))), *(Clip(sound(n), 22050) for n in range(4)))
    for n in range(4):
        as_pcm = "UPDATE clip_audio SET codec = NULL, data = %s WHERE clip_id = %s"
        ask(database_url, as_pcm, sound(n), n + 1)
    with speechqueue.Client() as client:
        yield lambda: client.audio("b", "j")


def codecs(url):
    return [codec for (codec,) in ask(url, "SELECT codec FROM clip_audio ORDER BY clip_id")]


def test_old_clips_are_compressed_and_sound_the_same(old_batch, database_url, cli):
    audio = old_batch()

    done = cli.json("compact")

    assert done["clips_compressed"] == 4
    assert done["bytes_before"] - done["bytes_after"] > 1.5 * MIB
    assert (codecs(database_url), old_batch()) == (["flac"] * 4, audio)
    assert cli("compact").stdout.startswith("0 clips compressed; ")


def test_the_room_of_freed_clips_and_files_goes_back_to_the_disk(old_batch, client, database_url):
    ask(database_url, "INSERT INTO files VALUES ('d', 1, true, now())")
    for start, size in enumerate([4 * MIB, 1]):
        ask(database_url, "INSERT INTO file_chunks VALUES ('d', %s, %s)", start, bytes(size))
    ask(database_url, "DELETE FROM file_chunks WHERE start = 0")
    client.purge("b", older_than=timedelta(0))

    done = client.compact()

    assert done.bytes_before - done.bytes_after > 7.5 * MIB


@only_sqlite
def test_the_size_is_that_of_the_files_while_others_have_them_open(old_batch, client, tmp_path):
    done = client.compact()

    sizes = [(tmp_path / name).stat().st_size for name in ("queue.db", "queue.db-wal")]
    assert sizes == [done.bytes_after, 0]


def test_it_goes_on_where_it_was_interrupted(old_batch, client, database_url, monkeypatch):
    audio, encode = old_batch(), flac.encode

    def interrupted(pcm, rate):
        if pcm == sound(2):
            raise KeyboardInterrupt
        return encode(pcm, rate)

    monkeypatch.setattr(old_clips, "_CLIPS_PER_PAGE", 1)
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(flac, "encode", interrupted)
        client.compact()

    assert (codecs(database_url), old_batch()) == (["flac", "flac", None, None], audio)
    assert (client.compact().clips_compressed, old_batch()) == (2, audio)


def test_a_damaged_clip_is_named_and_left(old_batch, client, database_url, caplog):
    ask(database_url, "UPDATE clip_audio SET data = substr(data, 1, 9) WHERE clip_id = 2")

    client.compact()

    assert codecs(database_url) == ["flac", None, "flac", "flac"]
    assert "clip 2 is damaged" in caplog.text


@only_sqlite
def test_a_sqlite_file_is_not_rewritten_without_room(old_batch, client, monkeypatch):
    audio, usage = old_batch(), shutil.disk_usage("/")
    monkeypatch.setattr(shutil, "disk_usage", lambda _: usage._replace(free=MIB))

    with pytest.raises(DiskFullError, match=r"needs \d\.\d MiB free in .*, which has 1\.0;"):
        client.compact()

    assert old_batch() == audio


@only_postgresql
def test_a_role_that_does_not_own_the_tables_is_refused(old_batch, database_url, monkeypatch, cli):
    role = f"guest_{secrets.token_hex(4)}"
    ask(database_url, f"CREATE ROLE {role} LOGIN")
    ask(database_url, f"GRANT ALL ON ALL TABLES IN SCHEMA public TO {role}")
    monkeypatch.setenv("SPEECHQUEUE_DATABASE_URL", database_url.replace("postgres:", f"{role}:"))

    assert "connect as 'postgres', who owns clip_audio" in cli("compact", code=3).stderr
    assert codecs(database_url) == [None] * 4

    ask(database_url, f"ALTER DATABASE {database_url.rpartition('/')[2]} OWNER TO {role}")
    done = cli.json("compact")
    assert done["bytes_before"] - done["bytes_after"] > 1.5 * MIB


def test_it_gives_way_to_a_backup(old_batch, client, database_url, monkeypatch):
    monkeypatch.setattr(compaction.postgresql, "_LOCK_WAIT_SECONDS", 0.2)
    monkeypatch.setattr(compaction.sqlite, "_READERS_WAIT_SECONDS", 0.2)
    audio = old_batch()
    with closing(begin_reading(database_url, "clip_audio")):
        with pytest.raises(DatabaseError, match="such as a backup"):
            client.compact()
        assert old_batch() == audio

    client.compact()


def begin_reading(url, table):
    if url.startswith("sqlite"):
        (reader := sqlite3.connect(url.removeprefix("sqlite:///"))).execute("BEGIN")
    else:
        reader = psycopg.connect(url)
    reader.execute(f"SELECT count(*) FROM {table}").fetchall()
    return reader


def slow_down_vacuum(db, seconds):
    """Have SQLite's VACUUM keep its write lock for that long, as on a large file."""

    def has_write_lock():
        with closing(sqlite3.connect(db._engine.url.database, timeout=0)) as other:
            try:
                other.execute("BEGIN IMMEDIATE")
            except sqlite3.OperationalError:
                return True

    @event.listens_for(db._engine, "before_cursor_execute")
    def before(_connection, cursor, statement, *_):
        def pause():
            if not paused and has_write_lock():
                paused.append(statement)
                time.sleep(seconds)

        cursor.connection.set_progress_handler(pause if statement == "VACUUM" else None, 500)

    return (paused := [])


@only_sqlite
def test_writers_wait_for_a_rewrite_past_their_usual_limit(db, database_url, monkeypatch):
    monkeypatch.setattr("speechqueue.storage.db.sqlite._BUSY_SECONDS", 0.3)
    with closing(Database(database_url)) as compacted, ThreadPoolExecutor() as threads:
        paused = slow_down_vacuum(compacted, 1.5)
        compacting = threads.submit(compaction.compact, compacted)
        eventually(lambda: paused)

        assert queue(db, job("j"))

        compacting.result()
        with compacted.write(), pytest.raises(DatabaseError, match="locked"):
            queue(db, job("k"))


@pytest.mark.parametrize(
    ("database_url", "tables"),
    [("sqlite", ()), ("postgresql", ("clips", "clip_audio"))],
    indirect=["database_url"],
)
def test_workers_lose_no_attempt_while_it_outlasts_their_leases(
    client, database_url, tables, tiny_config, cli, monkeypatch
):
    lease_seconds = 3
    monkeypatch.setenv("SPEECHQUEUE_LEASE_SECONDS", str(lease_seconds))
    for name in "ab":
        cli.start("worker", "--name", name, "--slots", 1, env=rigged(seconds=0.2, host=name))
    eventually(lambda: len(client.status().workers) == 2)
    client.submit(rows(1000), voice="tiny", batch="b")
    eventually(lambda: len({row.worker for row in client.results(state="done")}) == 2)
    time.sleep(lease_seconds)  # A new worker takes no lease back for that long.

    with closing(Database(database_url)) as db, ThreadPoolExecutor() as threads:
        if db.is_local:
            paused = slow_down_vacuum(db, 1.5 * lease_seconds)
            compaction.compact(db)
            assert paused
        for table in tables:  # A rewrite that waits for its table holds workers up as well.
            with closing(begin_reading(database_url, table)):
                compacting = threads.submit(compaction.compact, db)
                time.sleep(1.5 * lease_seconds)
                assert not compacting.done()
            compacting.result()

    done = client.status("b").counts["done"]
    eventually(lambda: client.status("b").counts["done"] > done + 10)
    assert ask(database_url, "SELECT id FROM segments WHERE attempts > 1 OR error <> ''") == []
    assert {row.state for row in client.results()} <= {"queued", "running", "done"}
    assert all(client.audio("b", row.id) for row in client.results(state="done"))
