"""Publications, workers' checks of them, compressed clips, and lanes for one worker."""

from typing import Any

import sqlalchemy as sa
from alembic import op

from speechqueue.storage.migrations.versions import v0001_tables_and_views as v0001
from speechqueue.storage.migrations.versions import v0002_models_numbering_and_sessions as v0002

revision = "0006"
down_revision = "0005"

_OF_PLAN = {"plan_version": sa.Integer, "plan_check_rtf": sa.Double, "plan_check_snr_db": sa.Double}
_COLUMNS: dict[str, dict[str, Any]] = {
    "clips": _OF_PLAN,
    "jobs": _OF_PLAN,
    "lanes": {"worker": sa.Text},
    "clip_audio": {"codec": sa.Text},
}


def upgrade() -> None:
    dialect = op.get_bind().dialect.name
    if dialect == "postgresql":  # All at once, as in 0002, so that no worker deadlocks with it.
        op.execute("LOCK TABLE clips, clip_audio, segment_results, results, voices")
    for table, columns in _COLUMNS.items():
        for name, kind in columns.items():
            op.add_column(table, sa.Column(name, kind))
    op.execute("ALTER TABLE clip_audio RENAME COLUMN pcm TO data")  # No row is rewritten.
    _create_tables()
    if dialect == "postgresql":  # Weights hardly compress, and trying costs more than storing them.
        op.execute("ALTER TABLE file_chunks ALTER COLUMN data SET STORAGE EXTERNAL")

    of_jobs = """j.speaker, j.speed, j.language, j.model_digest, j.instructions,
       j.takes, j.listen_score, j.listen_seconds, j.suspect, j.suspect_segments,
       j.plan_version, j.plan_check_rtf, j.plan_check_snr_db"""
    v0002._extend_view("results", v0001.RESULTS, of_jobs)
    segment_results = v0001.SEGMENT_RESULTS.format(queue_seconds=v0001.QUEUE_SECONDS[dialect])
    of_segments = """j.speaker, s.speed, j.language, j.instructions,
       s.takes, s.listen_score, s.listen_seconds, s.suspect,
       CASE WHEN s.suspect IS NOT NULL THEN 1 WHEN s.listen_score IS NOT NULL THEN 0 END
           AS suspect_segments,
       CASE WHEN c.id IS NOT NULL THEN coalesce(c.take, 1) END AS take,
       s.start_seconds, s.doubted_words,
       c.plan_version, c.plan_check_rtf, c.plan_check_snr_db"""
    v0002._extend_view("segment_results", segment_results, of_segments)


def _create_tables() -> None:
    op.create_table(
        "files",
        sa.Column("digest", sa.Text, nullable=False),
        sa.Column("size_bytes", sa.BigInteger, nullable=False),
        sa.Column("is_whole", sa.Boolean, nullable=False),
        sa.Column("touched_at", v0001.MOMENT, nullable=False),
        sa.PrimaryKeyConstraint("digest"),
    )
    op.create_table(
        "file_chunks",
        sa.Column("digest", sa.Text, nullable=False),
        sa.Column("start", sa.BigInteger, autoincrement=False, nullable=False),
        sa.Column("data", sa.LargeBinary, nullable=False),
        sa.ForeignKeyConstraint(["digest"], ["files.digest"], ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("digest", "start"),
    )
    op.create_table(
        "publications",
        sa.Column("id", v0001.ID, nullable=False),
        sa.Column("kind", sa.Text, nullable=False),
        sa.Column("name", sa.Text, nullable=False),
        sa.Column("plan", sa.Text),
        sa.Column("version", sa.Integer, nullable=False),
        sa.Column("model_digest", sa.Text, nullable=False),
        sa.Column("files", sa.JSON, nullable=False),
        sa.Column("details", sa.JSON, nullable=False),
        sa.Column("published_at", v0001.MOMENT, nullable=False),
        sa.Column("withdrawn_at", v0001.MOMENT),
        sa.PrimaryKeyConstraint("id"),
        sqlite_autoincrement=True,
    )
    op.create_table(
        "plan_checks",
        sa.Column("worker_id", sa.Text, nullable=False),
        sa.Column("publication_id", v0001.ID, autoincrement=False, nullable=False),
        sa.Column("rtf", sa.Double),
        sa.Column("snr_db", sa.Double),
        sa.Column("fault", sa.Text),
        sa.ForeignKeyConstraint(["worker_id"], ["workers.id"], ondelete="CASCADE"),
        sa.ForeignKeyConstraint(["publication_id"], ["publications.id"]),
        sa.PrimaryKeyConstraint("worker_id", "publication_id"),
    )
