import subprocess
import sys
from contextlib import closing
from dataclasses import fields

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from alembic.operations import Operations
from sqlalchemy import text

from speechqueue.domain.errors import DatabaseError, SchemaError
from speechqueue.domain.reports.results import Result
from speechqueue.storage import migrations
from speechqueue.storage.db import schema
from speechqueue.storage.db.database import Database
from speechqueue.storage.reports import results
from support.queue import claim, finish, job, open_database, queue, rendered
from support.samples import read_rows


def test_the_migrations_produce_the_declared_schema(db):
    with db.read() as connection:
        assert compare_metadata(MigrationContext.configure(connection), schema.metadata) == []


def test_processes_that_start_together_all_get_a_migrated_database(database_url):
    script = (
        "import sys, alembic.command; from speechqueue.storage.db.database import Database;"
        "db = Database(sys.argv[1]); print(flush=True); input(); db.now()"
    )
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    racers = [
        subprocess.Popen([sys.executable, "-c", script, database_url], **pipes) for _ in range(4)
    ]
    for racer in racers:
        racer.stdout.readline()
    for racer in racers:
        racer.stdin.write(b"\n")
        racer.stdin.close()
    assert [racer.wait(60) for racer in racers] == [0] * 4


def migrate_with(monkeypatch, url, step):
    """Open the database as if `step` were a migration that it lacks."""

    def upgrade(config, _):
        step(Operations(MigrationContext.configure(config.attributes["connection"])))

    monkeypatch.setattr(migrations, "is_current", lambda _: False)
    monkeypatch.setattr("alembic.command.upgrade", upgrade)
    with closing(Database(url)) as db:
        db.now()


def test_rebuilding_a_table_keeps_the_rows_that_refer_to_it(db, database_url, monkeypatch):
    def rebuild(op):
        how = "always" if database_url.startswith("sqlite") else "auto"
        for table in ("batches", "jobs"):
            with op.batch_alter_table(table, recreate=how) as altered:
                altered.alter_column("submitted_at", nullable=True)

    finish(db, claim(db, queue(db, job("j", ("a", "b")))))
    before = read_rows(database_url, "segment_results")
    migrate_with(monkeypatch, database_url, rebuild)
    assert read_rows(database_url, "segment_results") == before != []


def test_a_migration_that_would_leave_orphans_is_undone(tmp_path, monkeypatch):
    with closing(open_database(url := f"sqlite:///{tmp_path}/queue.db")) as db:
        queue(db, job("j"))
    with pytest.raises(DatabaseError, match="would have lost rows"):
        migrate_with(monkeypatch, url, lambda op: op.execute("DELETE FROM jobs"))
    assert len(read_rows(url, "jobs")) == 1


def test_a_newer_format_is_refused(db, database_url):
    with db.write() as connection:
        connection.execute(text("UPDATE alembic_version SET version_num = '9999'"))
    with pytest.raises(SchemaError, match=r"format 9999.*upgrade speechqueue"):
        Database(database_url).now()


def test_an_older_worker_cannot_claim_before_its_heartbeat_tells_it_to_stop(db):
    """It would render a job without the options that are new to it, and call it done."""
    old = text(
        "INSERT INTO leases (lane_id, worker, process, expires_at) "
        "SELECT id, 'old', 'its slot', CURRENT_TIMESTAMP FROM lanes"
    )
    queue(db, job("a"))
    with pytest.raises(DatabaseError, match="process"), db.write() as connection:
        connection.execute(old)


def test_the_results_view_shows_what_the_client_does(db):
    finish(db, claim(db, queue(db, job("done", ("a", "b")), job("queued")), limit=2))
    columns = [results.COLUMNS[field.name].type for field in fields(Result)]
    names = [field.name for field in fields(Result)]
    query = text("SELECT * FROM results ORDER BY id").columns(
        **dict(zip(names, columns, strict=True))
    )
    with db.read() as connection:
        in_view = [dict(row) for row in connection.execute(query).mappings()]
    assert in_view == [vars(row) for row in results.read(db, None, {})]
    assert list(in_view[0]) == names


def test_the_segment_view_has_a_row_a_segment_and_the_contracts_columns(db):
    finish(db, claim(db, queue(db, job("j", ("a", "b")))))
    with db.read() as connection:
        rows = (
            connection.execute(text("SELECT * FROM segment_results ORDER BY segment"))
            .mappings()
            .all()
        )
    assert [(r["segment"], r["spoken"], r["audio_seconds"], r["rtf"]) for r in rows] == [
        (1, "a", 1, 0.5),
        (2, "b", 1, 0.5),
    ]
    assert 0 <= rows[0]["queue_seconds"] < 60
    expected = {field.name for field in fields(Result)} - {"extra"}
    assert set(rows[0]) >= expected | {"model_digest", "engine_digests", "runtime_versions"}


def test_a_clip_with_no_samples_has_no_rtf(db):
    finish(db, claim(db, queue(db, job("j"))), rendered(samples=0))
    with db.read() as connection:
        assert connection.execute(text("SELECT rtf FROM segment_results")).all() == [(None,)]
    assert [group.median_rtf for group in results.group(db, "b", {}, "worker")] == [None]
