"""A job's instructions, a voice's description, and which models take those or a speed."""

import sqlalchemy as sa
from alembic import op

from speechqueue.storage.migrations.versions import v0001_tables_and_views as v0001
from speechqueue.storage.migrations.versions import v0002_models_numbering_and_sessions as v0002

revision = "0004"
down_revision = "0003"


def upgrade() -> None:
    dialect = op.get_bind().dialect.name
    if dialect == "postgresql":  # All at once, as in 0002, so that no worker deadlocks with it.
        op.execute("LOCK TABLE clips, segment_results, results, voices")
    for name, default in (
        ("has_speed", sa.true()),
        ("takes_instructions", sa.false()),
        ("designs", sa.false()),
    ):
        op.add_column("voices", sa.Column(name, sa.Boolean, nullable=False, server_default=default))
    # These are Qwen3-TTS's. Each gets a digest again when it is next offered or added.
    op.execute("UPDATE voices SET has_speed = false, model_digest = NULL WHERE clones")
    op.add_column("voices", sa.Column("description", sa.Text))
    op.add_column("jobs", sa.Column("instructions", sa.Text))

    of_jobs = "j.speaker, j.speed, j.language, j.model_digest, j.instructions"
    v0002._extend_view("results", v0001.RESULTS, of_jobs)
    segment_results = v0001.SEGMENT_RESULTS.format(queue_seconds=v0001.QUEUE_SECONDS[dialect])
    of_segments = "j.speaker, s.speed, j.language, j.instructions"
    v0002._extend_view("segment_results", segment_results, of_segments)
