"""Rows and jobs: what a run captured, and manifests that are published to be run."""

import sqlalchemy as sa
from alembic import op

revision = "0004"
down_revision = "0003"

TEXT = sa.Text().with_variant(sa.Text(collation="C"), "postgresql")


def upgrade() -> None:
    op.add_column("runs", sa.Column("captured", TEXT))
    op.add_column("tokens", sa.Column("jobs", TEXT))
    op.create_table(
        "jobs",
        sa.Column("id", TEXT, primary_key=True),
        sa.Column("name", TEXT, nullable=False, index=True),
        sa.Column("definition", TEXT, nullable=False),
        sa.Column("published", sa.Float, nullable=False),
        sa.Column("by", TEXT, nullable=False),
        sa.Column("removed", sa.Float),
    )
    op.create_table(
        "job_batches",
        sa.Column("batch", TEXT, primary_key=True),
        sa.Column("job", TEXT, nullable=False, index=True),
        sa.Column("version", TEXT, sa.ForeignKey("jobs.id"), nullable=False),
        sa.Column("file", TEXT),
        sa.Column("digest", TEXT, nullable=False),
        sa.Column("request", TEXT, nullable=False, unique=True),
        sa.Column("announces", sa.Boolean, nullable=False),
        sa.Column("announced", sa.Float),
    )
    op.create_table(
        "deliveries",
        sa.Column("batch", TEXT, primary_key=True),
        sa.Column("task", TEXT, primary_key=True),
        sa.Column("run", TEXT, nullable=False),
        sa.Column("at", sa.Float, nullable=False),
        sa.Column("failures", sa.Integer, nullable=False),
        sa.Column("retry_at", sa.Float),
    )
