import os
from contextlib import closing
from types import SimpleNamespace

import pytest

import speechqueue
from speechqueue.jobs.database_library import DatabaseLibrary
from speechqueue.jobs.output.batch import BatchExport
from speechqueue.jobs.output.options import FolderOptions
from speechqueue.storage.reports import tracks
from support.queue import claim, finish, job, open_database, queue, rendered

PARTS = [f"part {number}" for number in range(30)]


@pytest.fixture
def client():
    with speechqueue.Client() as client:
        yield client


@pytest.fixture
def db():
    with closing(open_database(os.environ["SPEECHQUEUE_DATABASE_URL"])) as db:
        yield db


@pytest.fixture
def begin(client, db, tmp_path):
    """Queues a long job, and returns when its first ten segments are in a partial file."""

    def begin(**options):
        lane = queue(db, job("long", PARTS))
        export = BatchExport(
            DatabaseLibrary(db), "b", tmp_path / "out", FolderOptions.from_values(options)
        )
        for _ in range(2):
            finish(db, claim(db, lane, 5))
            export.catch_up(client.status("b").batches[0])
        assert [path.suffix for path in files(tmp_path / "out")] == [".partial"]
        return SimpleNamespace(export=export, lane=lane)

    return begin


def files(folder):
    return sorted(path for path in folder.iterdir() if "ledger" not in path.name)


@pytest.mark.parametrize(
    "options", [{}, {"sample_rate": 44_100, "head_silence": 1, "room_tone": -70}, {"format": "mp3"}]
)
def test_a_long_job_is_written_as_it_renders(client, db, begin, tmp_path, monkeypatch, options):
    begun = begin(**options)
    finish(db, claim(db, begun.lane))
    starts, read_rows = [], tracks.read_rows

    def spy(db, job_id, start, stop):
        starts.append(start)
        return read_rows(db, job_id, start, stop)

    monkeypatch.setattr(tracks, "read_rows", spy)
    assert begun.export.finish().written == 1
    assert starts == [10]
    assert files(tmp_path / "out")[0].read_bytes() == client.audio("b", "long", **options)
    assert client.export("b", tmp_path / "out", **options).skipped == 1


def test_a_chapter_that_is_written_as_it_renders_has_its_tags(client, db, begin, tmp_path):
    options = {"format": "mp3", "title": "The Ferry"}
    begun = begin(**options)
    finish(db, claim(db, begun.lane))
    assert begun.export.finish().files == ["long.mp3"]
    client.export("b", tmp_path / "at once", **options)
    assert (tmp_path / "out/long.mp3").read_bytes() == (tmp_path / "at once/long.mp3").read_bytes()
    assert client.export("b", tmp_path / "out", **options).skipped == 1


@pytest.mark.parametrize("how", ["submitted", "retried"])
def test_a_job_that_starts_again_midway_is_written_afresh(client, db, begin, tmp_path, how):
    begun = begin()
    if how == "submitted":
        queue(db, job("long", ["new", *PARTS[1:]]))
    else:
        client.cancel("b")
        client.retry("b")
    finish(db, claim(db, begun.lane), *[rendered(500)] * len(PARTS))
    assert begun.export.finish().written == 1
    assert (tmp_path / "out/long.wav").read_bytes() == client.audio("b", "long")


def test_a_job_that_is_cancelled_midway_leaves_no_file(client, begin, tmp_path):
    begun = begin()
    client.cancel("b")
    assert begun.export.finish().written == 0
    assert [path.name for path in files(tmp_path / "out")] == ["results.csv"]
