"""What the step from format 0001 works out about jobs that were stored without it."""

import shutil
from pathlib import Path

import pytest

import speechqueue
from speechqueue import InputError
from support.samples import connect
from support.slots import HandWorker

SAMPLE = Path(__file__).with_name("samples") / "0001"


@pytest.fixture
def alter(database_url):
    """Restore the sample, and give a function that runs SQL on it before it is migrated."""
    if database_url.startswith("sqlite"):
        shutil.copy(SAMPLE / "sqlite.db", database_url.removeprefix("sqlite:///"))
    else:
        with connect(database_url) as connection:
            connection.execute((SAMPLE / "postgresql.sql").read_bytes())

    def alter(statement):
        with connect(database_url) as connection:
            assert connection.execute(statement).rowcount

    return alter


@pytest.fixture
def client(alter):
    with speechqueue.Client() as client:
        yield client


@pytest.fixture
def config(tmp_path):
    (path := tmp_path / "worker.toml").write_text(f'voices.tiny.model = "{SAMPLE}/tiny.onnx"')
    return path


def in_batch(name):
    jobs = "SELECT j.id FROM jobs j JOIN batches b ON b.id = j.batch_id"
    return f"job_id IN ({jobs} WHERE b.name = '{name}')"


def test_results_gain_their_model_speed_and_language(client):
    [row] = client.results("reused")
    assert (row.speaker, row.speed, row.language, len(row.model_digest)) == (None, 1, "en_US", 64)


def test_a_done_job_is_still_unchanged_and_a_text_is_still_found(client, config):
    with HandWorker(config):
        assert client.submit(
            {"id": "again", "text": "Да! Grüß."}, voice="tiny", batch="reused"
        ).unchanged
        again = client.submit(["New.", "Lost."], voice="tiny", batch="leased")
    assert (again.added, again.unchanged) == (1, 1)
    texts = {row.id: row.text for row in client.results("leased")}
    assert texts == {"text-1": "Held.", "text-2": "Lost.", "text-3": "New."}


def test_a_numbered_file_still_replaces_its_own_jobs(alter, client, tmp_path):
    alter("UPDATE jobs SET name = 'p-000001' WHERE name = 'planned'")
    alter("UPDATE jobs SET name = 'p-000002' WHERE name = 'unwanted'")
    alter("UPDATE jobs SET name = 'p-000009' WHERE name = 'too-noisy'")
    (path := tmp_path / "p.csv").write_text("text\nGo.")
    client.submit(path, voice="tiny", batch="prompts ✓")
    assert [row.id for row in client.results("prompts ✓")] == ["grüße/eins", "p-000001", "p-000009"]


def test_an_id_that_collides_with_an_old_one_is_still_refused(client):
    with pytest.raises(InputError, match="AGAIN"):
        client.submit({"id": "AGAIN", "text": "No."}, voice="tiny", batch="reused")


def test_a_job_begun_at_the_old_meaning_of_speed_starts_again(alter, client, config):
    alter(f"UPDATE segments SET speed = 2 WHERE {in_batch('begun')}")
    [status] = client.status("begun").batches
    assert (status.queued, status.segments_left) == (1, 2)

    with HandWorker(config) as worker:
        client.submit("One. Two.", voice="tiny", batch="fresh", speed=2, no_reuse=True)
        worker.drain()
    assert client.audio("begun", "text-1") == client.audio("fresh", "text-1")


def test_an_edit_is_refused_if_it_would_lose_a_lexicon_that_was_not_stored(alter, client):
    alter(f"UPDATE segments SET spoken = 'respelt' WHERE {in_batch('reused')}")
    with pytest.raises(InputError, match="stored without its lexicon"):
        client.edit("reused", "again", "Да!")
    assert client.edit("prompts ✓", "grüße/eins", "Да!").changed == 1
