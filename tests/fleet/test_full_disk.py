"""A disk that really fills: a small tmpfs, mounted in a namespace of the test's own."""

import shlex
import shutil
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import psutil
import pytest

import speechqueue
from speechqueue.domain.errors import DiskFullError
from support.fleet import ask, rows
from support.services import PostgreSQL, eventually

ROWS = rows(100)


@contextmanager
def small_disk(folder, **user):
    """Yields the PID of a process that sees the disk at `folder`, and its path from outside."""
    script = f"mount -t tmpfs -o size=16m,mode=700 none {folder} && echo && cat"
    command = ["unshare", "--map-root-user", "--mount", "sh", "-c", script]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, **user) as holder:
        assert holder.stdout.readline(), "this test needs unprivileged user namespaces"
        yield holder.pid, Path(f"/proc/{holder.pid}/root{folder}")


def fill(path, **user):
    command = ["dd", "if=/dev/zero", f"of={path}", "bs=1M", "count=17"]
    assert subprocess.run(command, capture_output=True, **user).returncode
    assert not shutil.disk_usage(path).free


def test_on_postgresql_work_waits_by_name_and_goes_on_when_there_is_room(
    cli, tiny_config, monkeypatch
):
    with PostgreSQL() as server:
        (server.folder / "disk").mkdir()
        with small_disk(server.folder / "disk", **server.user) as (_, disk):
            monkeypatch.setenv("SPEECHQUEUE_DATABASE_URL", url := server.new_database())
            client = speechqueue.Client()
            client.status()
            ask(url, f"CREATE TABLESPACE small LOCATION '{disk}'")
            ask(url, "ALTER TABLE clip_audio SET TABLESPACE small")
            fill(filler := disk / "filler", **server.user)
            cli.start("worker", "--slots", 1)
            eventually(lambda: client.status().workers)
            batch = client.submit(ROWS, voice="tiny").batch

            def reasons():
                return "".join(wait.reason for wait in client.status().batches[0].waiting)

            eventually(lambda: "is full; free some space" in reasons())
            filler.unlink()

            client.wait(batch, timeout=60)
            assert {(row.state, row.attempts) for row in client.results()} == {("done", 1)}


def test_on_sqlite_commands_and_the_worker_name_it_and_nothing_is_lost(
    cli, tiny_config, tmp_path, monkeypatch
):
    (tmp_path / "disk").mkdir()
    (tmp_path / "rows.csv").write_text("\n".join(["text", *ROWS]))
    monkeypatch.setenv("SPEECHQUEUE_DATABASE_URL", f"sqlite:///{tmp_path}/disk/queue.db")
    with small_disk(tmp_path / "disk") as (pid, disk):
        enter = f"nsenter --target {pid} --user --mount --preserve-credentials --wd={tmp_path}"
        (python := tmp_path / "python").write_text(
            f'#!/bin/sh\nexec {enter} {shlex.quote(sys.executable)} "$@"\n'
        )
        python.chmod(0o755)
        inside = {"executable": python}
        submit = "submit", tmp_path / "rows.csv", "--voice", "tiny"
        worker = cli.start("worker", "--slots", 1, **inside)
        eventually(lambda: "slots" in worker.log.read_text())
        # It closes the database to fork its slot, which frees SQLite's side files.
        eventually(psutil.Process(worker.pid).children)

        fill(filler := disk / "filler")
        assert "is full; free some space" in cli(*submit, code=3, **inside).stderr
        eventually(lambda: "is full; free some space" in worker.log.read_text())
        filler.unlink()

        cli(*submit, "--wait", "--timeout", 60, **inside)
        assert [row["state"] for row in cli.json("results", **inside)] == ["done"] * len(ROWS)


def test_on_postgresql_compacting_without_room_loses_nothing(tiny_config):
    with PostgreSQL() as server:
        (server.folder / "disk").mkdir()
        with small_disk(server.folder / "disk", **server.user) as (_, disk):
            client = speechqueue.Client(url := server.new_database())
            client.render("Hello.", voice="tiny", batch="b", slots=1)
            audio = client.audio("b", "text-1")
            ask(url, f"CREATE TABLESPACE small LOCATION '{disk}'")
            ask(url, "ALTER TABLE clip_audio SET TABLESPACE small")
            fill(filler := disk / "filler", **server.user)

            with pytest.raises(DiskFullError, match="no room for a copy of table clip_audio"):
                client.compact()

            assert client.audio("b", "text-1") == audio
            filler.unlink()
            client.compact()
