"""Batches, tasks, runs, approvals, holds and the write ledger."""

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
        sa.Column("dry_run", sa.Boolean, nullable=False),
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
        sa.Column("proof", sa.Text),
    )
    op.create_index("ix_tasks_proof", "tasks", ["proof"])
    op.create_table(
        "runs",
        sa.Column("id", sa.Text, primary_key=True),
        *(sa.Column(n, sa.Text, nullable=False) for n in ("batch", "task", "status", "backend")),
        *(sa.Column(n, sa.Integer, nullable=False) for n in ("position", "steps", "refusals")),
        *(sa.Column(n, sa.Text) for n in ("reason", "doing", "keeper", "audit_head")),
        *(sa.Column(n, sa.Text) for n in ("killed_by", "killed_why")),
        *(sa.Column(n, sa.Float) for n in ("cost_usd", "started", "ended", "expires")),
        sa.Column("tokens", sa.BigInteger, nullable=False),
        sa.Column("unreported_requests", sa.Integer, nullable=False),
        sa.Column("answer", sa.JSON),
        sa.ForeignKeyConstraint(["batch", "task"], ["tasks.batch", "tasks.id"]),
    )
    op.create_index("runs_by_status", "runs", ["batch", "status", "position"])
    op.create_index("runs_by_end", "runs", ["ended"])
    op.create_index("ix_runs_expires", "runs", ["expires"])
    op.create_table(
        "approvals",
        sa.Column("id", sa.Text, primary_key=True),
        sa.Column("run", sa.Text, sa.ForeignKey("runs.id"), nullable=False),
        sa.Column("step", sa.Integer, nullable=False),
        *(sa.Column(n, sa.Text, nullable=False) for n in ("action", "rule", "state")),
        *(sa.Column(n, sa.Float, nullable=False) for n in ("asked", "expires")),
        sa.Column("decided", sa.Float),
        *(sa.Column(n, sa.Text) for n in ("by", "why")),
    )
    op.create_index("ix_approvals_state", "approvals", ["state"])
    op.create_table(
        "writes",
        sa.Column("id", sa.Text, primary_key=True),
        sa.Column("digest", sa.Text, nullable=False, unique=True),
        *(sa.Column(n, sa.Text, nullable=False) for n in ("origin", "name", "scope", "terms")),
        sa.Column("state", sa.Text, nullable=False),
        sa.Column("attempt", sa.Integer, nullable=False),
        *(sa.Column(n, sa.Text) for n in ("phase", "lookup")),
        sa.Column("run", sa.Text, sa.ForeignKey("runs.id")),
        sa.Column("key", sa.JSON),
        sa.Column("changed", sa.Float, nullable=False),
    )
    op.create_index("ix_writes_state", "writes", ["state"])
    op.create_table(
        "write_history",
        sa.Column("number", sa.Integer, primary_key=True),
        sa.Column("write", sa.Text, sa.ForeignKey("writes.id"), nullable=False),
        sa.Column("at", sa.Float, nullable=False),
        *(sa.Column(n, sa.Text, nullable=False) for n in ("event", "by")),
        sa.Column("why", sa.Text),
    )
    op.create_index("ix_write_history_write", "write_history", ["write"])
    op.create_table(
        "holds",
        sa.Column("target", sa.Text, primary_key=True),
        sa.Column("by", sa.Text, nullable=False),
        sa.Column("why", sa.Text),
        sa.Column("since", sa.Float, nullable=False),
    )
    op.create_table(
        "releases",
        sa.Column("target", sa.Text, primary_key=True),
        sa.Column("by", sa.Text, nullable=False),
        sa.Column("why", sa.Text),
        sa.Column("at", sa.Float, nullable=False),
    )
    op.create_table(
        "blobs",
        sa.Column("digest", sa.Text, primary_key=True),
        sa.Column("content", sa.LargeBinary, nullable=False),
    )
    op.create_table(
        "batch_blobs",
        sa.Column("batch", sa.Text, primary_key=True),
        sa.Column("digest", sa.Text, sa.ForeignKey("blobs.digest"), primary_key=True),
        sa.Column("at", sa.Float, nullable=False),
    )
    op.create_index("ix_batch_blobs_digest", "batch_blobs", ["digest"])
    op.create_table(
        "exhibits",
        sa.Column("approval", sa.Text, primary_key=True),
        sa.Column("run", sa.Text, sa.ForeignKey("runs.id"), nullable=False),
        sa.Column("details", sa.JSON, nullable=False),
        sa.Column("png", sa.LargeBinary),
    )
    op.create_table(
        "audit_logs",
        sa.Column("run", sa.Text, sa.ForeignKey("runs.id"), primary_key=True),
        *(sa.Column(n, sa.Text, nullable=False) for n in ("home", "host", "key")),
        sa.Column("task_days", sa.Float),
        sa.Column("host_days", sa.Float, nullable=False),
        sa.Column("lines", sa.Integer, nullable=False),
        sa.Column("whole", sa.Boolean, nullable=False),
    )
    op.create_index("audit_logs_by_home", "audit_logs", ["home", "whole"])
    op.create_table(
        "audit_lines",
        sa.Column("run", sa.Text, sa.ForeignKey("audit_logs.run"), primary_key=True),
        sa.Column("seq", sa.Integer, primary_key=True),
        sa.Column("line", sa.LargeBinary, nullable=False),
    )
    op.create_table(
        "holdings",
        sa.Column("home", sa.Text, primary_key=True),
        sa.Column("run", sa.Text, sa.ForeignKey("audit_logs.run"), primary_key=True),
    )
