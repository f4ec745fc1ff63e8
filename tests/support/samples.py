"""What a database holds, as plain JSON that does not depend on this version's schema."""

import hashlib
import io
import json
import sqlite3
import tempfile
import wave
from contextlib import closing
from datetime import UTC, datetime
from pathlib import Path

import psycopg

import speechqueue

VIEWS = ("results", "segment_results")


def connect(url):
    """With the driver alone, which migrates nothing."""
    if url.startswith("sqlite"):
        return closing(sqlite3.connect(url.removeprefix("sqlite:///"), isolation_level=None))
    return psycopg.connect(url, autocommit=True)


def read_rows(url, name):
    """Every row of a table or a view."""
    with connect(url) as connection:
        cursor = connection.execute(f"SELECT * FROM {name}")
        columns = [column[0] for column in cursor.description]
        return _plain([dict(zip(columns, row, strict=True)) for row in cursor.fetchall()])


def read_as_a_user(url):
    """What the client reports, and the samples of each file that it exports."""
    with speechqueue.Client(url) as client, tempfile.TemporaryDirectory() as out:
        status = client.status()
        for batch in status.batches:
            client.export(batch.name, Path(out, batch.name))
        counts = "name", "jobs", "queued", "running", "done", "failed", "cancelled", "segments"
        return _plain(
            {
                "results": [vars(row) for row in client.results()],
                "batches": [{name: getattr(b, name) for name in counts} for b in status.batches],
                "workers": [{"name": w.name, "voices": w.voices} for w in status.workers],
                "files": [_describe_wav(path, out) for path in Path(out).rglob("*.wav")],
            }
        )


def _describe_wav(path, folder):
    with wave.open(io.BytesIO(path.read_bytes())) as file:
        pcm = file.readframes(file.getnframes())
        return {"path": str(path.relative_to(folder)), "rate": file.getframerate(), "pcm": pcm}


def _plain(value):
    def convert(other):
        if isinstance(other, datetime):
            return other.astimezone(UTC).isoformat()
        return f"{len(other)} bytes, SHA-256 {hashlib.sha256(other).hexdigest()[:32]}"

    return json.loads(json.dumps(value, default=convert))
