"""What follows a batch's end, and the receipts of requests that may be repeated."""

import sqlalchemy as sa
from alembic import op

revision = "0007"
down_revision = "0006"


def upgrade() -> None:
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
