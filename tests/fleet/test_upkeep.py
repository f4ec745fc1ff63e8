"""Freeing space, upgrading, and the backup commands of docs/fleet.md."""

import os
import re
import subprocess
from datetime import timedelta
from pathlib import Path

import speechqueue
from speechqueue.storage.db.database import Database
from support.fleet import ask, rows
from support.services import eventually
from support.slots import HandWorker

PAGE = Path(__file__).parents[2] / "docs/fleet.md"
ROWS = rows(60)


def test_freeing_clips_beside_workers_that_reuse_them_spoils_no_job(client, start_worker):
    start_worker(slots=2, bundle=2)
    client.wait(client.submit(ROWS, voice="tiny", batch="b").batch, timeout=60)
    expected = [client.audio("b", row.id) for row in client.results()]
    freed = reused = 0

    def free_until_finished():
        nonlocal freed
        # The first claims find their clips, and the rest race with this.
        status = client.status("b").batches[0]
        freed += client.prune(timedelta()) if status.done else 0
        return status.finished

    for size in (60, 40, 20):
        client.delete("b")
        client.submit(ROWS[:size], voice="tiny", batch="b")
        eventually(free_until_finished)
        assert [client.audio("b", row.id) for row in client.results()] == expected[:size]
        reused += sum(row.segments_reused for row in client.results())

    assert min(freed, reused) > 0
    assert ask(os.environ["SPEECHQUEUE_DATABASE_URL"], "SELECT count(*) FROM clips") == [(20,)]


def test_a_worker_older_than_the_database_stops_and_says_why(cli, start_worker):
    worker = start_worker()

    ask(os.environ["SPEECHQUEUE_DATABASE_URL"], "UPDATE alembic_version SET version_num = '9999'")

    assert worker.wait(60) == 3
    for said in (worker.log.read_text(), cli("worker", code=3).stderr):
        assert re.search("has format 9999.*upgrade speechqueue on this host", said)


def test_a_backup_taken_beside_a_worker_restores_to_a_queue_that_goes_on(
    request, database_url, tiny_config, tmp_path, monkeypatch
):
    if Database(database_url).is_local:
        kind, fresh_url = "SQLite", f"sqlite:///{tmp_path}/restored.db"
    else:
        kind, fresh_url = "PostgreSQL", request.getfixturevalue("postgresql").new_database()
    section = PAGE.read_text().split("## Backup and restore")[1].split("\n## ")[0]
    commands = section.split(f"### {kind}")[1].split("```sh\n")[1].split("```")[0]
    backup, restore = commands.splitlines()

    with speechqueue.Client() as client, HandWorker(tiny_config) as worker:
        client.submit(ROWS, voice="tiny", batch="b")
        worker.wake()
        subprocess.run(backup, shell=True, cwd=tmp_path, check=True)
        saved = list(client.results())
        worker.drain()
        expected = [client.audio("b", row.id) for row in saved]

    monkeypatch.setenv("SPEECHQUEUE_DATABASE_URL", fresh_url)
    subprocess.run(restore, shell=True, cwd=tmp_path, check=True)

    with speechqueue.Client() as client, HandWorker(tiny_config) as worker:
        assert list(client.results()) == saved
        assert {row.state for row in saved} == {"done", "queued"}
        worker.drain()
        assert [client.audio("b", row.id) for row in saved] == expected
