"""The progress that a waiting command shows."""

from contextlib import closing

from speechqueue.cli import progress
from speechqueue.jobs.watching.status import read_status
from speechqueue.storage.queue import batches
from support.queue import claim, finish, job, open_database, queue


def test_progress_is_full_only_when_every_job_is_done(tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(progress, "LINE_EVERY_SECONDS", 0)
    with (
        closing(open_database(f"sqlite:///{tmp_path}/queue.db")) as db,
        progress.batch_progress() as show,
    ):
        finish(db, claim(db, queue(db, job("short"), job("long", "x" * 299)), 299))
        show(read_status(db).batches[0])
        batches.cancel(db, "b", None)
        show(read_status(db).batches[0])

    assert [line.split()[0] for line in capsys.readouterr().err.splitlines()] == ["99%", "50%"]
