"""The first format: all tables, and the views `results` and `segment_results`."""

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None

ID = sa.BigInteger().with_variant(sa.Integer, "sqlite")
MOMENT = sa.DateTime(timezone=True)

RESULTS = """
CREATE VIEW results AS
SELECT b.name AS batch, j.name AS id, t.text, l.voice, coalesce(j.plan, l.plan) AS plan, l.mode,
       j.seed, j.state, j.error, coalesce(j.warnings, j.text_warnings) AS warnings, j.attempts,
       j.segments, j.segments_reused, j.worker, j.impl, j.decode_function, j.estimated_bytes,
       j.peak_rss_bytes, j.sample_rate, j.samples, j.audio_seconds, j.submitted_at, j.started_at,
       j.finished_at, j.queue_seconds, j.load_seconds, j.acoustic_seconds, j.decoder_seconds,
       j.decoder_steps, j.first_audio_seconds, j.wall_seconds, j.rtf, j.snr_db, j.snr_reference,
       j.max_sample_delta, j.extra
FROM jobs j
JOIN batches b ON b.id = j.batch_id
JOIN lanes l ON l.id = j.lane_id
JOIN texts t ON t.job_id = j.id
"""

SEGMENT_RESULTS = """
CREATE VIEW segment_results AS
SELECT b.name AS batch, j.name AS id, s.position + 1 AS segment, s.text, s.spoken, l.voice,
       coalesce(s.plan, l.plan) AS plan, l.mode, coalesce(c.seed, j.seed) AS seed, s.state, s.error,
       c.warnings, s.attempts, s.reused, 1 AS segments,
       CASE WHEN s.reused THEN 1 ELSE 0 END AS segments_reused,
       s.worker, c.impl, c.decode_function, c."precision", c.model_digest, c.engine_digests,
       c.runtime_versions, s.estimated_bytes, s.peak_rss_bytes, c.sample_rate, c.samples,
       CAST(c.samples AS DOUBLE PRECISION) / c.sample_rate AS audio_seconds,
       j.submitted_at, s.started_at, s.finished_at, {queue_seconds} AS queue_seconds,
       s.load_seconds, s.acoustic_seconds, s.decoder_seconds, s.decoder_steps,
       s.first_audio_seconds, s.wall_seconds,
       s.wall_seconds * c.sample_rate / nullif(c.samples, 0) AS rtf,
       c.snr_db, c.snr_reference, c.max_sample_delta
FROM segments s
JOIN jobs j ON j.id = s.job_id
JOIN batches b ON b.id = j.batch_id
JOIN lanes l ON l.id = j.lane_id
LEFT JOIN clips c ON c.id = s.clip_id
"""

QUEUE_SECONDS = {
    "sqlite": "round((julianday(s.started_at) - julianday(j.submitted_at)) * 86400, 3)",
    "postgresql": "date_part('epoch', s.started_at - j.submitted_at)",
}


def upgrade() -> None:
    dialect = op.get_bind().dialect.name
    _create_tables()
    if dialect == "postgresql":  # PCM hardly compresses, and trying costs more than storing it.
        op.execute("ALTER TABLE clip_audio ALTER COLUMN pcm SET STORAGE EXTERNAL")
    op.execute(RESULTS)
    op.execute(SEGMENT_RESULTS.format(queue_seconds=QUEUE_SECONDS[dialect]))


def _create_tables() -> None:
    op.create_table(
        "batches",
        sa.Column("id", ID, nullable=False),
        sa.Column("name", sa.Text, nullable=False),
        sa.Column("submitted_at", MOMENT, nullable=False),
        sa.Column("resume_key", sa.Text),
        sa.Column("waiter", sa.Text),
        sa.PrimaryKeyConstraint("id"),
        sa.UniqueConstraint("name"),
        sqlite_autoincrement=True,
    )
    op.create_index("ix_batches_resume_key", "batches", ["resume_key"])
    op.create_table(
        "clips",
        sa.Column("id", ID, nullable=False),
        sa.Column("key", sa.Text, nullable=False),
        sa.Column("created_at", MOMENT, nullable=False),
        sa.Column("worker_id", sa.Text, nullable=False),
        sa.Column("engine", sa.Text, nullable=False),
        sa.Column("engine_checked", sa.Boolean, nullable=False),
        sa.Column("impl", sa.Text, nullable=False),
        sa.Column("decode_function", sa.Text, nullable=False),
        sa.Column("precision", sa.Text, nullable=False),
        sa.Column("model_digest", sa.Text, nullable=False),
        sa.Column("engine_digests", sa.JSON, nullable=False),
        sa.Column("runtime_versions", sa.JSON, nullable=False),
        sa.Column("seed", sa.BigInteger, nullable=False),
        sa.Column("sample_rate", sa.Integer, nullable=False),
        sa.Column("samples", sa.Integer, nullable=False),
        sa.Column("warnings", sa.JSON, nullable=False),
        sa.Column("word_spans", sa.JSON),
        sa.Column("snr_db", sa.Double),
        sa.Column("snr_reference", sa.Text),
        sa.Column("signal_energy", sa.Double),
        sa.Column("noise_energy", sa.Double),
        sa.Column("max_sample_delta", sa.Integer),
        sa.PrimaryKeyConstraint("id"),
        sqlite_autoincrement=True,
    )
    op.create_index("ix_clips_engine", "clips", ["worker_id", "engine", "engine_checked", "id"])
    op.create_index("ix_clips_key", "clips", ["key"])
    op.create_table(
        "reference_clips",
        sa.Column("digest", sa.Text, nullable=False),
        sa.Column("transcript", sa.Text),
        sa.Column("sample_rate", sa.Integer, nullable=False),
        sa.Column("pcm", sa.LargeBinary, nullable=False),
        sa.PrimaryKeyConstraint("digest"),
    )
    op.create_table(
        "workers",
        sa.Column("id", sa.Text, nullable=False),
        sa.Column("name", sa.Text, nullable=False),
        sa.Column("process", sa.Text, nullable=False),
        sa.Column("started_at", MOMENT, nullable=False),
        sa.Column("heartbeat_at", MOMENT, nullable=False),
        sa.Column("expires_at", MOMENT, nullable=False),
        sa.Column("stopped_at", MOMENT),
        sa.Column("report", sa.JSON, nullable=False),
        sa.PrimaryKeyConstraint("id"),
    )
    op.create_table(
        "books",
        sa.Column("batch_id", ID, autoincrement=False, nullable=False),
        sa.Column("title", sa.Text),
        sa.Column("author", sa.Text),
        sa.Column("cover", sa.LargeBinary),
        sa.ForeignKeyConstraint(["batch_id"], ["batches.id"], ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("batch_id"),
    )
    op.create_table(
        "clip_audio",
        sa.Column("clip_id", ID, autoincrement=False, nullable=False),
        sa.Column("pcm", sa.LargeBinary, nullable=False),
        sa.ForeignKeyConstraint(["clip_id"], ["clips.id"], ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("clip_id"),
    )
    op.create_table(
        "frames",
        sa.Column("batch_id", ID, autoincrement=False, nullable=False),
        sa.Column("key", sa.Text, nullable=False),
        sa.Column("data", sa.LargeBinary, nullable=False),
        sa.ForeignKeyConstraint(["batch_id"], ["batches.id"], ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("batch_id", "key"),
    )
    op.create_table(
        "jobs",
        sa.Column("id", ID, nullable=False),
        sa.Column("batch_id", ID, autoincrement=False, nullable=False),
        sa.Column("lane_id", ID, nullable=False),
        sa.Column("name", sa.Text, nullable=False),
        sa.Column("position", sa.Integer, nullable=False),
        sa.Column("title", sa.Text),
        sa.Column("extra", sa.JSON, nullable=False),
        sa.Column("request_digest", sa.Text, nullable=False),
        sa.Column("seed", sa.BigInteger, nullable=False),
        sa.Column("settings", sa.JSON, nullable=False),
        sa.Column("text_warnings", sa.JSON, nullable=False),
        sa.Column("segments", sa.Integer, nullable=False),
        sa.Column("state", sa.Text, nullable=False),
        sa.Column("pin", sa.Text),
        sa.Column("attempts", sa.Integer, server_default="0", nullable=False),
        sa.Column("submitted_at", MOMENT, nullable=False),
        sa.Column("started_at", MOMENT),
        sa.Column("queue_seconds", sa.Double),
        sa.Column("finished_at", MOMENT),
        sa.Column("error", sa.Text),
        sa.Column("warnings", sa.JSON),
        sa.Column("segments_reused", sa.Integer, server_default="0", nullable=False),
        sa.Column("worker", sa.Text),
        sa.Column("plan", sa.Text),
        sa.Column("impl", sa.Text),
        sa.Column("decode_function", sa.Text),
        sa.Column("sample_rate", sa.Integer),
        sa.Column("samples", sa.BigInteger),
        sa.Column("audio_seconds", sa.Double),
        sa.Column("audio_digest", sa.Text),
        sa.Column("estimated_bytes", sa.BigInteger),
        sa.Column("peak_rss_bytes", sa.BigInteger),
        sa.Column("load_seconds", sa.Double),
        sa.Column("acoustic_seconds", sa.Double),
        sa.Column("decoder_seconds", sa.Double),
        sa.Column("decoder_steps", sa.Integer),
        sa.Column("first_audio_seconds", sa.Double),
        sa.Column("wall_seconds", sa.Double),
        sa.Column("rtf", sa.Double),
        sa.Column("snr_db", sa.Double),
        sa.Column("snr_reference", sa.Text),
        sa.Column("max_sample_delta", sa.Integer),
        sa.ForeignKeyConstraint(["batch_id"], ["batches.id"], ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("id"),
        sqlite_autoincrement=True,
    )
    op.create_index(
        "ix_jobs_finished",
        "jobs",
        ["finished_at"],
        postgresql_where=sa.text("finished_at IS NOT NULL"),
        sqlite_where=sa.text("finished_at IS NOT NULL"),
    )
    op.create_index("ix_jobs_name", "jobs", ["batch_id", "name"], unique=True)
    op.create_index("ix_jobs_position", "jobs", ["batch_id", "position"])
    op.create_index("ix_jobs_state", "jobs", ["state", "batch_id", "position"])
    op.create_table(
        "lanes",
        sa.Column("id", ID, nullable=False),
        sa.Column("batch_id", ID, autoincrement=False, nullable=False),
        sa.Column("voice", sa.Text, nullable=False),
        sa.Column("clone_digest", sa.Text),
        sa.Column("plan", sa.Text),
        sa.Column("mode", sa.Text, nullable=False),
        sa.Column("frames_per_event", sa.Integer, nullable=False),
        sa.Column("priority", sa.Integer, nullable=False),
        sa.Column("queued", sa.Integer, server_default="0", nullable=False),
        sa.Column("running", sa.Integer, server_default="0", nullable=False),
        sa.Column("done", sa.Integer, server_default="0", nullable=False),
        sa.Column("failed", sa.Integer, server_default="0", nullable=False),
        sa.Column("cancelled", sa.Integer, server_default="0", nullable=False),
        sa.Column("segments", sa.Integer, server_default="0", nullable=False),
        sa.Column("segments_left", sa.Integer, server_default="0", nullable=False),
        sa.Column("claimed_at", MOMENT),
        sa.Column("pace_since", MOMENT),
        sa.Column("pace_segments", sa.Integer, server_default="0", nullable=False),
        sa.ForeignKeyConstraint(["batch_id"], ["batches.id"], ondelete="CASCADE"),
        sa.ForeignKeyConstraint(["clone_digest"], ["reference_clips.digest"]),
        sa.PrimaryKeyConstraint("id"),
        sqlite_autoincrement=True,
    )
    op.create_index("ix_lanes_batch", "lanes", ["batch_id"])
    op.create_index(
        "ix_lanes_open",
        "lanes",
        ["id"],
        postgresql_where=sa.text("segments_left > 0"),
        sqlite_where=sa.text("segments_left > 0"),
    )
    op.create_table(
        "failed_engines",
        sa.Column("worker_id", sa.Text, autoincrement=False, nullable=False),
        sa.Column("engine", sa.Text, nullable=False),
        sa.Column("reason", sa.Text, nullable=False),
        sa.ForeignKeyConstraint(["worker_id"], ["workers.id"], ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("worker_id", "engine"),
    )
    op.create_table(
        "voices",
        sa.Column("name", sa.Text, nullable=False),
        sa.Column("family", sa.Text, nullable=False),
        sa.Column("language", sa.Text),
        sa.Column("languages", sa.JSON, nullable=False),
        sa.Column("speakers", sa.JSON, nullable=False),
        sa.Column("segment_cap", sa.Integer, nullable=False),
        sa.Column("plans", sa.JSON, nullable=False),
        sa.Column("model", sa.Text),
        sa.Column("added", sa.Boolean, nullable=False),
        sa.Column("clone_digest", sa.Text),
        sa.Column("clones", sa.Boolean, nullable=False),
        sa.Column("packs_sentences", sa.Boolean, nullable=False),
        sa.Column("has_phonemiser", sa.Boolean, nullable=False),
        sa.ForeignKeyConstraint(["clone_digest"], ["reference_clips.digest"]),
        sa.PrimaryKeyConstraint("name"),
    )
    op.create_table(
        "leases",
        sa.Column("id", ID, nullable=False),
        sa.Column("lane_id", ID, autoincrement=False, nullable=False),
        sa.Column("worker", sa.Text, nullable=False),
        sa.Column("process", sa.Text, nullable=False),
        sa.Column("expires_at", MOMENT, nullable=False),
        sa.ForeignKeyConstraint(["lane_id"], ["lanes.id"], ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("id"),
        sqlite_autoincrement=True,
    )
    op.create_table(
        "obstacles",
        sa.Column("lane_id", ID, autoincrement=False, nullable=False),
        sa.Column("worker", sa.Text, nullable=False),
        sa.Column("slot", sa.Integer, nullable=False),
        sa.Column("kind", sa.Text, nullable=False),
        sa.Column("reason", sa.Text, nullable=False),
        sa.Column("seen_at", MOMENT, nullable=False),
        sa.ForeignKeyConstraint(["lane_id"], ["lanes.id"], ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("lane_id", "worker", "slot"),
    )
    op.create_table(
        "segments",
        sa.Column("id", ID, nullable=False),
        sa.Column("job_id", ID, autoincrement=False, nullable=False),
        sa.Column("lane_id", ID, nullable=False),
        sa.Column("position", sa.Integer, nullable=False),
        sa.Column("text", sa.Text, nullable=False),
        sa.Column("spoken", sa.Text, nullable=False),
        sa.Column("speed", sa.Double, nullable=False),
        sa.Column("pause_before_seconds", sa.Double, nullable=False),
        sa.Column("pause_after_seconds", sa.Double, nullable=False),
        sa.Column("state", sa.Text, nullable=False),
        sa.Column("token", ID),
        sa.Column("attempts", sa.Integer, server_default="0", nullable=False),
        sa.Column("not_before", MOMENT),
        sa.Column("error", sa.Text),
        sa.Column("clip_id", ID),
        sa.Column("reused", sa.Boolean),
        sa.Column("worker", sa.Text),
        sa.Column("plan", sa.Text),
        sa.Column("started_at", MOMENT),
        sa.Column("finished_at", MOMENT),
        sa.Column("estimated_bytes", sa.BigInteger),
        sa.Column("peak_rss_bytes", sa.BigInteger),
        sa.Column("load_seconds", sa.Double),
        sa.Column("acoustic_seconds", sa.Double),
        sa.Column("decoder_seconds", sa.Double),
        sa.Column("decoder_steps", sa.Integer),
        sa.Column("first_audio_seconds", sa.Double),
        sa.Column("wall_seconds", sa.Double),
        sa.ForeignKeyConstraint(["clip_id"], ["clips.id"]),
        sa.ForeignKeyConstraint(["job_id"], ["jobs.id"], ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("id"),
        sqlite_autoincrement=True,
    )
    op.create_index(
        "ix_segments_clip",
        "segments",
        ["clip_id"],
        postgresql_where=sa.text("clip_id IS NOT NULL"),
        sqlite_where=sa.text("clip_id IS NOT NULL"),
    )
    op.create_index("ix_segments_position", "segments", ["job_id", "position"], unique=True)
    op.create_index(
        "ix_segments_queued",
        "segments",
        ["lane_id", "id"],
        postgresql_where=sa.text("state = 'queued'"),
        sqlite_where=sa.text("state = 'queued'"),
    )
    op.create_index("ix_segments_state", "segments", ["job_id", "state"])
    op.create_index(
        "ix_segments_token",
        "segments",
        ["token"],
        postgresql_where=sa.text("token IS NOT NULL"),
        sqlite_where=sa.text("token IS NOT NULL"),
    )
    for name in ("audio_seconds", "rtf", "snr_db"):
        op.create_index(
            f"ix_jobs_{name}",
            "jobs",
            ["batch_id", name, "position"],
            postgresql_where=sa.text(f"{name} IS NOT NULL"),
            sqlite_where=sa.text(f"{name} IS NOT NULL"),
        )
    op.create_table(
        "meters",
        sa.Column("worker", sa.Text, nullable=False),
        sa.Column("voice", sa.Text, nullable=False),
        sa.Column("plan", sa.Text, nullable=False),
        sa.Column("function", sa.Text, nullable=False),
        sa.Column("updated_at", MOMENT, nullable=False),
        sa.Column("reading", sa.JSON, nullable=False),
        sa.PrimaryKeyConstraint("worker", "voice", "plan", "function"),
    )
    op.create_table(
        "counters",
        sa.Column("name", sa.Text, nullable=False),
        sa.Column("value", sa.BigInteger, nullable=False),
        sa.PrimaryKeyConstraint("name"),
    )
    op.create_table(
        "texts",
        sa.Column("job_id", ID, autoincrement=False, nullable=False),
        sa.Column("text", sa.Text, nullable=False),
        sa.ForeignKeyConstraint(["job_id"], ["jobs.id"], ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("job_id"),
    )
