"""A batch's model for each voice, the ids that we number, four result columns, and sessions.

The digests here are copies of those in `storage/job_ids.py` as this format defines them.
"""

import hashlib
import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

import sqlalchemy as sa
from alembic import op

from speechqueue.storage.migrations.versions import v0001_tables_and_views as v0001

revision = "0002"
down_revision = "0001"

_JOBS_PER_STATEMENT = 2000
_UNNAMED = re.compile(r"(text-)([1-9]\d{0,5})|(stdin-)(\d{6})|(stdin/)(\d{3})", re.ASCII)
_NUMBERED = re.compile(r"(.+-)(\d{6})|(.+/)(\d{3}|[1-9]\d{3})", re.ASCII)

_JOBS = sa.text("""
    SELECT j.id, j.batch_id, j.name, j.settings, v.language
    FROM jobs j JOIN lanes l ON l.id = j.lane_id LEFT JOIN voices v ON v.name = l.voice
    WHERE j.id > :after ORDER BY j.id LIMIT :limit
""").columns(settings=sa.JSON)
_DESCRIBE_JOB = sa.text("""
    UPDATE jobs SET name_key = :name_key, series = :series, number = :number,
        text_digest = :text_digest, speaker = :speaker, language = :language,
        speed = (SELECT CASE WHEN min(speed) = max(speed) THEN min(speed) END
                 FROM segments WHERE job_id = :id),
        model_digest = CASE WHEN state IN ('done', 'failed') THEN (
            SELECT min(c.model_digest) FROM segments s JOIN clips c ON c.id = s.clip_id
            WHERE s.job_id = :id) END
    WHERE id = :id
""")
_MODELS_USED = """
    SELECT l.batch_id, l.voice, c.model_digest
    FROM segments s JOIN lanes l ON l.id = s.lane_id JOIN clips c ON c.id = s.clip_id
    GROUP BY l.batch_id, l.voice, c.model_digest ORDER BY max(s.finished_at)
"""
_CANNOT_GO_ON = """
    SELECT DISTINCT j.id, j.lane_id, j.state
    FROM jobs j JOIN lanes l ON l.id = j.lane_id JOIN segments s ON s.job_id = j.id
    LEFT JOIN clips c ON c.id = s.clip_id
    WHERE j.state IN ('queued', 'running') AND s.state IN ('running', 'done')
      AND (s.speed <> 1 OR c.model_digest <> l.model_digest)
"""


def upgrade() -> None:
    if op.get_bind().dialect.name == "postgresql":
        # All at once, and a view's tables with it. A lock that was first asked for late in a long
        # migration could deadlock with a worker's query, and undo the whole.
        op.execute("LOCK TABLE clips, segment_results, results, voices")
    _add_columns()
    _create_tables()
    _describe_jobs()
    _note_plans_of_clips()
    _bind_models()
    _restart_jobs_that_cannot_go_on()
    _create_indexes()
    _extend_view("results", v0001.RESULTS, "j.speaker, j.speed, j.language, j.model_digest")
    queue_seconds = v0001.QUEUE_SECONDS[op.get_bind().dialect.name]
    segment_results = v0001.SEGMENT_RESULTS.format(queue_seconds=queue_seconds)
    _extend_view("segment_results", segment_results, "j.speaker, s.speed, j.language")


def _add_columns() -> None:
    op.add_column("voices", sa.Column("model_digest", sa.Text))
    op.add_column("lanes", sa.Column("model_digest", sa.Text))
    op.add_column("clips", sa.Column("plan", sa.Text))
    op.add_column("jobs", sa.Column("name_key", sa.BigInteger))
    op.add_column("jobs", sa.Column("series", sa.Text))
    op.add_column("jobs", sa.Column("number", sa.Integer))
    op.add_column("jobs", sa.Column("text_digest", sa.Text))
    op.add_column("jobs", sa.Column("text_options", sa.JSON))
    op.add_column("jobs", sa.Column("speaker", sa.Text))
    op.add_column("jobs", sa.Column("speed", sa.Double))
    op.add_column("jobs", sa.Column("language", sa.Text))
    op.add_column("jobs", sa.Column("model_digest", sa.Text))


def _create_tables() -> None:
    op.create_table(
        "lexicons",
        sa.Column("batch_id", v0001.ID, autoincrement=False, nullable=False),
        sa.Column("digest", sa.Text, nullable=False),
        sa.Column("entries", sa.JSON, nullable=False),
        sa.ForeignKeyConstraint(["batch_id"], ["batches.id"], ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("batch_id", "digest"),
    )
    op.create_table(
        "dropped_jobs",
        sa.Column("batch_id", v0001.ID, autoincrement=False, nullable=False),
        sa.Column("name", sa.Text, nullable=False),
        sa.ForeignKeyConstraint(["batch_id"], ["batches.id"], ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("batch_id", "name"),
    )
    op.create_table(
        "sessions",
        sa.Column("key", sa.Text, nullable=False),
        sa.Column("expires_at", v0001.MOMENT, nullable=False),
        sa.PrimaryKeyConstraint("key"),
    )


def _create_indexes() -> None:
    op.create_index("ix_jobs_name_key", "jobs", ["name_key", "batch_id"])
    for columns in (["series", "batch_id", "number"], ["text_digest", "batch_id"]):
        where = sa.text(f"{columns[0]} IS NOT NULL")
        op.create_index(
            f"ix_jobs_{columns[0]}", "jobs", columns, postgresql_where=where, sqlite_where=where
        )


def _extend_view(name: str, definition: str, columns: str) -> None:
    extended = definition.replace("\nFROM ", f", {columns}\nFROM ", 1)
    if op.get_bind().dialect.name == "postgresql":  # This keeps grants, and users' views over it.
        op.execute(extended.replace("CREATE VIEW", "CREATE OR REPLACE VIEW"))
    else:
        op.execute(f"DROP VIEW {name}")
        op.execute(extended)


def _job_pages() -> Iterator[Sequence[Any]]:
    page = {"after": 0, "limit": _JOBS_PER_STATEMENT}
    while jobs := op.get_bind().execute(_JOBS, page).all():
        yield jobs
        page["after"] = jobs[-1].id


def _describe_jobs() -> None:
    runs = _find_numbered_runs()
    for jobs in _job_pages():
        rows = [
            {
                "id": job.id,
                "name_key": _name_key(job.name),
                "speaker": job.settings.get("speaker"),
                "language": job.settings.get("language") or job.language,
                **_numbering(job, runs),
            }
            for job in jobs
        ]
        op.get_bind().execute(_DESCRIBE_JOB, rows)


def _find_numbered_runs() -> dict[tuple[int, str], int]:
    """How far each batch's series count up from 1. An id past a gap may be the user's own."""
    numbers = defaultdict(set)
    for jobs in _job_pages():
        for job in jobs:
            if found := _NUMBERED.fullmatch(job.name):
                series, number = _split(found)
                numbers[job.batch_id, series].add(number)
    return {
        key: next(n for n in range(len(held) + 1) if n + 1 not in held)
        for key, held in numbers.items()
    }


def _split(found: re.Match[str]) -> tuple[str, int]:
    prefix, digits = filter(None, found.groups())
    width = 1 if digits[0] != "0" and prefix == "text-" else 3 if prefix[-1] == "/" else 6
    return prefix + "#" * width, int(digits)


def _numbering(job: Any, runs: dict[tuple[int, str], int]) -> dict[str, Any]:
    unnamed = _UNNAMED.fullmatch(job.name)
    if unnamed or job.name == "stdin":
        series, number = _split(unnamed) if unnamed else ("stdin-#", 1)
        its_text = sa.text("SELECT text FROM texts WHERE job_id = :id")
        text = op.get_bind().execute(its_text, {"id": job.id}).scalar_one()
        digest = hashlib.sha256(text.encode()).hexdigest()[:32]
        return {"series": series, "number": number, "text_digest": digest}
    if found := _NUMBERED.fullmatch(job.name):
        series, number = _split(found)
        if 1 <= number <= runs[job.batch_id, series]:
            return {"series": series, "number": number, "text_digest": None}
    return {"series": None, "number": None, "text_digest": None}


def _name_key(name: str) -> int:
    folded = unicodedata.normalize("NFD", unicodedata.normalize("NFD", name).casefold())
    stem = re.split(r"\.[a-z][a-z0-9]{1,4}/", folded, maxsplit=1)[0]
    return int.from_bytes(hashlib.blake2b(stem.encode(), digest_size=8).digest(), signed=True)


def _note_plans_of_clips() -> None:
    made_it = "FROM segments s WHERE s.clip_id = clips.id AND NOT s.reused AND s.plan IS NOT NULL"
    op.execute(
        f"UPDATE clips SET plan = (SELECT min(s.plan) {made_it}) WHERE EXISTS (SELECT 1 {made_it})"
    )


def _bind_models() -> None:
    """Where a batch had several models for a voice, the one that it used last goes on."""
    bind = sa.text(
        "UPDATE lanes SET model_digest = :model_digest "
        "WHERE batch_id = :batch_id AND voice = :voice"
    )
    if used := op.get_bind().execute(sa.text(_MODELS_USED)).mappings().all():
        op.get_bind().execute(bind, [dict(row) for row in used])


def _restart_jobs_that_cannot_go_on() -> None:
    """Those begun with another model than their batch's, or at a speed that was not the factor."""
    connection = op.get_bind()
    for id, lane_id, state in connection.execute(sa.text(_CANNOT_GO_ON)).all():
        values = {"id": id, "lane": lane_id, "was_running": int(state == "running")}
        for statement in (
            """UPDATE lanes SET queued = queued + :was_running, running = running - :was_running,
                   segments_left = segments_left
                       + (SELECT count(*) FROM segments WHERE job_id = :id AND state = 'done')
               WHERE id = :lane""",
            """UPDATE segments SET state = 'queued', token = NULL, attempts = 0, clip_id = NULL,
                   reused = NULL, finished_at = NULL
               WHERE job_id = :id""",
            "UPDATE jobs SET state = 'queued', pin = NULL, attempts = 0 WHERE id = :id",
        ):
            connection.execute(sa.text(statement), values)
