"""Takes, what a listener made of them, people's choices among them, and where segments start."""

from typing import Any

import sqlalchemy as sa
from alembic import op

from speechqueue.storage.migrations.versions import v0001_tables_and_views as v0001
from speechqueue.storage.migrations.versions import v0002_models_numbering_and_sessions as v0002

revision = "0005"
down_revision = "0004"

_COLUMNS: dict[str, dict[str, Any]] = {
    "clips": {"take": sa.Integer, "fault": sa.Text, "listener": sa.Text, "word_scores": sa.JSON},
    "segments": {
        "chosen_take": sa.Integer,
        "accepted_key": sa.Text,
        "start_seconds": sa.Double,
        "takes": sa.Integer,
        "listen_score": sa.Double,
        "listen_seconds": sa.Double,
        "suspect": sa.Text,
        "doubted_words": sa.JSON,
        "doubted_places": sa.JSON,
    },
    "jobs": {
        "takes": sa.Integer,
        "listen_score": sa.Double,
        "listen_seconds": sa.Double,
        "suspect": sa.Text,
        "suspect_segments": sa.Integer,
    },
}
# A pause's samples are rounded half to even. SQLite rounds a half up.
_ROUND = {
    "postgresql": "round({0})",
    "sqlite": "(round({0}) - (round({0}) - {0} = 0.5 AND round({0}) % 2 = 1))",
}
_PLACE_SEGMENTS = """
    UPDATE segments SET takes = 1, start_seconds = placed.start_seconds
    FROM (
        SELECT s.id, CASE WHEN j.state = 'done' THEN
            (sum({before} + c.samples + {after}) OVER (PARTITION BY s.job_id ORDER BY s.position)
             - c.samples - {after}) / c.sample_rate END AS start_seconds
        FROM segments s JOIN jobs j ON j.id = s.job_id JOIN clips c ON c.id = s.clip_id
    ) AS placed
    WHERE segments.id = placed.id
"""


def upgrade() -> None:
    dialect = op.get_bind().dialect.name
    if dialect == "postgresql":  # All at once, as in 0002, so that no worker deadlocks with it.
        op.execute("LOCK TABLE clips, segment_results, results, voices")
    for table, columns in _COLUMNS.items():
        for name, kind in columns.items():
            op.add_column(table, sa.Column(name, kind))
    _create_tables()
    _create_indexes()
    pauses = {
        side: _ROUND[dialect].format(f"s.pause_{side}_seconds * c.sample_rate")
        for side in ("before", "after")
    }
    op.execute(_PLACE_SEGMENTS.format(**pauses))
    op.execute("UPDATE jobs SET takes = 1 WHERE state = 'done'")

    of_jobs = """j.speaker, j.speed, j.language, j.model_digest, j.instructions,
       j.takes, j.listen_score, j.listen_seconds, j.suspect, j.suspect_segments"""
    v0002._extend_view("results", v0001.RESULTS, of_jobs)
    segment_results = v0001.SEGMENT_RESULTS.format(queue_seconds=v0001.QUEUE_SECONDS[dialect])
    of_segments = """j.speaker, s.speed, j.language, j.instructions,
       s.takes, s.listen_score, s.listen_seconds, s.suspect,
       CASE WHEN s.suspect IS NOT NULL THEN 1 WHEN s.listen_score IS NOT NULL THEN 0 END
           AS suspect_segments,
       CASE WHEN c.id IS NOT NULL THEN coalesce(c.take, 1) END AS take,
       s.start_seconds, s.doubted_words"""
    v0002._extend_view("segment_results", segment_results, of_segments)


def _create_tables() -> None:
    op.create_table(
        "listeners",
        sa.Column("language", sa.Text, nullable=False),
        sa.PrimaryKeyConstraint("language"),
    )
    op.create_table(
        "choices",
        sa.Column("batch_id", v0001.ID, autoincrement=False, nullable=False),
        sa.Column("job", sa.Text, nullable=False),
        sa.Column("sound", sa.Text, nullable=False),
        sa.Column("occurrence", sa.Integer, nullable=False),
        sa.Column("context", sa.Text),
        sa.Column("take", sa.Integer, nullable=False),
        sa.Column("accepted_key", sa.Text),
        sa.Column("made_at", v0001.MOMENT, nullable=False),
        sa.ForeignKeyConstraint(["batch_id"], ["batches.id"], ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("batch_id", "job", "sound", "occurrence"),
    )


def _create_indexes() -> None:
    op.create_index("ix_choices_sound", "choices", ["sound"])
    for name, table, columns, where in (
        ("ix_clips_retaken", "clips", ["key"], "take > 1"),
        ("ix_jobs_suspect", "jobs", ["batch_id", "listen_score"], "suspect IS NOT NULL"),
        (
            "ix_segments_review",
            "segments",
            ["job_id"],
            "suspect IS NOT NULL OR chosen_take IS NOT NULL AND accepted_key IS NULL",
        ),
    ):
        partial = sa.text(where)
        op.create_index(name, table, columns, postgresql_where=partial, sqlite_where=partial)
