"""Databases that each released format made, opened by this version. See samples/make.py."""

import json
import shutil
from contextlib import closing
from pathlib import Path

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext

import speechqueue
from speechqueue.domain import segments
from speechqueue.domain.states import STATES
from speechqueue.storage import voices
from speechqueue.storage.db import schema
from speechqueue.storage.db.database import Database
from speechqueue.storage.migrations import VERSION
from speechqueue.storage.queue import claims
from support.samples import VIEWS, connect, read_as_a_user, read_rows
from support.slots import HandWorker

SAMPLES = Path(__file__).with_name("samples")
FORMATS = sorted(path.name for path in SAMPLES.glob("[0-9]*"))


@pytest.fixture(params=FORMATS)
def sample(request):
    return SAMPLES / request.param


@pytest.fixture
def restored(sample, database_url):
    """Put the sample at the environment's URL. Returns the record of what it held."""
    kind = database_url.partition(":")[0]
    if kind == "sqlite":
        shutil.copy(sample / "sqlite.db", database_url.removeprefix("sqlite:///"))
    else:
        with connect(database_url) as connection:
            connection.execute((sample / "postgresql.sql").read_bytes())
    return json.loads((sample / f"{kind}.json").read_bytes())


def as_recorded(rows, recorded):
    """In one order, and without the columns that have been added since."""
    return sorted(({name: row[name] for name in recorded[0]} for row in rows), key=json.dumps)


def test_the_current_format_has_a_sample():
    assert VERSION in FORMATS


def test_every_row_both_views_and_the_audio_are_what_they_were(restored, database_url):
    found = {f"client: {name}": rows for name, rows in read_as_a_user(database_url).items()}

    for name, recorded in restored.items():
        rows = found[name] if name in found else read_rows(database_url, name)
        if name == "clip_audio":  # Format 0006 renamed the column.
            rows = [row | {"pcm": row["data"]} for row in rows]
        if name == "leases":  # And 0007 this one.
            rows = [row | {"process": row["slot_process"]} for row in rows]
        assert as_recorded(rows, recorded) == as_recorded(recorded, recorded), name
    assert {row["state"] for row in found["client: results"]} == set(STATES)


def test_its_cloned_voice_keeps_its_traits_and_its_job_is_unchanged(restored):
    with speechqueue.Client() as client:
        for refused, message in {"speed": "own pace", "instructions": "no instructions"}.items():
            with pytest.raises(speechqueue.InputError, match=message):
                client.submit("Salut.", voice="zoë", **{refused: 2})

        assert client.submit("Salut.", voice="zoë", language="fr", batch="cloned").unchanged == 1
        assert client.submit("Vite.", voice="tiny", speed=2).added == 1


@pytest.mark.parametrize("sample", [SAMPLES / "0003"], ids=["0003"])
def test_only_qwen_voices_forget_the_digest_of_their_model(restored, database_url):
    with connect(database_url) as connection:
        connection.execute("UPDATE voices SET model_digest = 'old'")

    with closing(Database(database_url)) as db:
        digests = {name: voice.model_digest for name, voice in voices.read_all(db).items()}

    assert digests == {"tiny": "old", "zoë": None}


def test_it_is_brought_to_the_schema_of_a_new_database(restored, database_url, tmp_path):
    def view_columns(db):
        with db.read() as connection:
            return [list(connection.exec_driver_sql(f"SELECT * FROM {v}").keys()) for v in VIEWS]

    with (
        closing(Database(database_url)) as db,
        closing(Database(f"sqlite:///{tmp_path}/new")) as new,
    ):
        assert view_columns(db) == view_columns(new)
        with db.read() as connection:
            assert compare_metadata(MigrationContext.configure(connection), schema.metadata) == []


def test_its_unfinished_jobs_go_on_and_its_clips_are_reused(
    restored, sample, database_url, tmp_path, monkeypatch
):
    if sample.name < "0005":  # Its texts are short, and so would be spoken anew.
        monkeypatch.setattr(segments, "SHORT_SOUNDS", 0)
    (config := tmp_path / "worker.toml").write_text(f'voices.tiny.model = "{sample}/tiny.onnx"')
    with closing(Database(database_url)) as db:
        [lease] = claims.list_leases(db)
        claims.revoke(db, lease.token, "its worker fell silent")

    with speechqueue.Client() as client, HandWorker(config) as worker:
        assert client.retry("prompts ✓", ["unwanted"]) == 1
        client.submit("Grüß. Да!", voice="tiny", batch="new")
        worker.drain()

        unfinished = {
            row.id: row.state for row in client.results(voice="tiny") if row.state != "done"
        }
        assert unfinished == {"too-noisy": "failed"}
        assert [row.segments_reused for row in client.results("new")] == [2]
        assert client.audio("new", "text-1") == client.audio("prompts ✓", "grüße/eins")


@pytest.mark.parametrize("sample", [SAMPLES / "0004"], ids=["0004"])
def test_short_clips_that_had_no_carrier_are_not_reused(restored, sample, tmp_path):
    (config := tmp_path / "worker.toml").write_text(f'voices.tiny.model = "{sample}/tiny.onnx"')

    with speechqueue.Client() as client, HandWorker(config) as worker:
        client.submit("Grüß. Да!", voice="tiny", batch="new")
        worker.drain()

        assert [(row.state, row.segments_reused) for row in client.results("new")] == [("done", 0)]


def test_each_segment_of_a_done_job_starts_where_its_subtitle_does(restored, tmp_path):
    with speechqueue.Client() as client:
        client.export("reused", tmp_path / "out", subtitles="json")
        starts = [client.segment("reused", "again", number).start_seconds for number in (1, 2)]

    cues = json.loads((tmp_path / "out/again.json").read_bytes())
    assert starts == pytest.approx([cue["start"] for cue in cues], abs=0.001)
