"""Batches, tasks and runs."""

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None


def upgrade() -> None:
    op.create_table(
        "batches",
        sa.Column("id", sa.Text, primary_key=True),
        sa.Column("manifest", sa.Text, nullable=False),
        sa.Column("backend", sa.Text, nullable=False),
        sa.Column("spec", sa.Text, nullable=False),
        sa.Column("created", sa.Float, nullable=False),
        sa.Column("ended", sa.Float),
    )
    op.create_table(
        "tasks",
        sa.Column("batch", sa.Text, sa.ForeignKey("batches.id"), primary_key=True),
        sa.Column("id", sa.Text, primary_key=True),
        sa.Column("spec", sa.Text),
        sa.Column("spec_version", sa.Integer, nullable=False),
        sa.Column("current_run", sa.Text, nullable=False),
    )
    op.create_table(
        "runs",
        sa.Column("id", sa.Text, primary_key=True),
        *(sa.Column(n, sa.Text, nullable=False) for n in ("batch", "task", "status", "backend")),
        *(sa.Column(n, sa.Integer, nullable=False) for n in ("position", "steps", "refusals")),
        *(sa.Column(n, sa.Text) for n in ("reason", "doing", "keeper", "audit_head")),
        *(sa.Column(n, sa.Text) for n in ("killed_by", "killed_why")),
        *(sa.Column(n, sa.Float) for n in ("cost_usd", "started", "ended")),
        sa.Column("tokens", sa.BigInteger, nullable=False),
        sa.Column("unreported_requests", sa.Integer, nullable=False),
        sa.Column("answer", sa.JSON),
        sa.ForeignKeyConstraint(["batch", "task"], ["tasks.batch", "tasks.id"]),
    )
    op.create_index("runs_by_status", "runs", ["batch", "status", "position"])
    op.create_index("runs_by_end", "runs", ["ended"])
