"""What follows a batch's end, and the receipts of requests that may be repeated."""

import sqlalchemy as sa
from alembic import op

revision = "0007"
down_revision = "0006"

_Id = sa.BigInteger().with_variant(sa.Integer, "sqlite")
_Time = sa.DateTime(timezone=True)


def _batch_id() -> sa.Column[int]:
    owner = sa.ForeignKey("batches.id", ondelete="CASCADE")
    return sa.Column("batch_id", _Id, owner, primary_key=True, autoincrement=False)


def upgrade() -> None:
    op.create_table(
        "endings",
        _batch_id(),
        sa.Column("notify", sa.JSON, nullable=False),
        sa.Column("expire_after_seconds", sa.Double),
        sa.Column("expires_at", _Time, index=True),
    )
    op.create_table(
        "former_clips",
        _batch_id(),
        sa.Column("job", sa.Text, primary_key=True),
        sa.Column("clip_id", _Id, primary_key=True, autoincrement=False),
    )
    op.create_table(
        "released_clips",
        sa.Column("id", _Id, primary_key=True),
        sa.Column("batch_id", _Id, nullable=False),
        sa.Column("clip_id", _Id, nullable=False),
        sa.Column("sweep_at", _Time, nullable=False, index=True),
        sqlite_autoincrement=True,
    )
    op.create_table(
        "webhooks",
        sa.Column("name", sa.Text, primary_key=True),
        sa.Column("served_until", _Time, nullable=False),
    )
    op.create_table(
        "events",
        sa.Column("id", sa.Text, primary_key=True),
        sa.Column("webhook", sa.Text, nullable=False),
        sa.Column("batch", sa.Text, nullable=False, index=True),
        sa.Column("made_at", _Time, nullable=False, index=True),
        sa.Column("attempts", sa.Integer, nullable=False, server_default="0"),
        sa.Column("next_attempt_at", _Time),
        sa.Column("error", sa.Text),
        sa.Column("body", sa.Text, nullable=False),
        sa.Index("ix_events_due", "webhook", "next_attempt_at"),
    )
    op.create_table(
        "receipts",
        sa.Column("key", sa.Text, primary_key=True),
        sa.Column("request_digest", sa.Text, nullable=False),
        sa.Column("outcome", sa.Text, nullable=False),
        sa.Column("made_at", sa.DateTime(timezone=True), nullable=False, index=True),
    )
    # An older worker learns of a migration only at its next heartbeat. Until then it would render
    # jobs without the options that it does not know. With this name gone, its claims fail.
    op.execute("ALTER TABLE leases RENAME COLUMN process TO slot_process")
