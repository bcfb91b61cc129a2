"""Batches, tasks, runs, approvals, holds and the write ledger."""

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None

TEXT = sa.Text().with_variant(sa.Text(collation="C"), "postgresql")


def upgrade() -> None:
    op.create_table(
        "batches",
        sa.Column("id", TEXT, primary_key=True),
        sa.Column("submitter", TEXT),
        sa.Column("manifest", TEXT, nullable=False),
        sa.Column("backend", TEXT, nullable=False),
        sa.Column("spec", TEXT, nullable=False),
        sa.Column("dry_run", sa.Boolean, nullable=False),
        sa.Column("created", sa.Float, nullable=False),
        sa.Column("ended", sa.Float),
        *(sa.Column(n, TEXT) for n in ("name", "home")),
        sa.Column("max_parallel", sa.Integer),
        sa.Column("deadline", sa.Float),
        sa.Column("version", TEXT, nullable=False),
        sa.Column("tokens", sa.BigInteger, nullable=False),
        sa.Column("priced_usd", sa.Float, nullable=False),
        sa.Column("unpriced_runs", sa.Integer, nullable=False),
    )
    op.create_index("ix_batches_ended", "batches", ["ended"])
    op.create_table(
        "tasks",
        sa.Column("batch", TEXT, sa.ForeignKey("batches.id"), primary_key=True),
        sa.Column("id", TEXT, primary_key=True),
        sa.Column("spec", TEXT),
        sa.Column("spec_version", sa.Integer, nullable=False),
        sa.Column("current_run", TEXT, nullable=False),
        sa.Column("proof", TEXT),
        sa.Column("position", sa.Integer, nullable=False),
        sa.Column("keep_days", sa.Float),
        *(sa.Column(n, TEXT) for n in ("trial_of", "model", "application", "cells")),
        sa.Column("checked", sa.Boolean, nullable=False),
    )
    op.create_index("tasks_by_position", "tasks", ["batch", "position"])
    op.create_index("ix_tasks_proof", "tasks", ["proof"])
    op.create_table(
        "runs",
        sa.Column("id", TEXT, primary_key=True),
        *(sa.Column(n, TEXT, nullable=False) for n in ("batch", "task", "status", "backend")),
        *(sa.Column(n, sa.Integer, nullable=False) for n in ("position", "steps", "refusals")),
        *(sa.Column(n, TEXT) for n in ("reason", "doing", "keeper", "audit_head")),
        *(sa.Column(n, TEXT) for n in ("waiting_on", "driver")),
        *(sa.Column(n, TEXT) for n in ("killed_by", "killed_why")),
        *(sa.Column(n, sa.Float) for n in ("cost_usd", "started", "ended", "expires")),
        sa.Column("tokens", sa.BigInteger, nullable=False),
        sa.Column("unreported_requests", sa.Integer, nullable=False),
        *(sa.Column(n, sa.Integer, nullable=False) for n in ("retries", "losses")),
        *(sa.Column(n, TEXT) for n in ("answer", "lock", "worker", "lease", "machine")),
        sa.ForeignKeyConstraint(["batch", "task"], ["tasks.batch", "tasks.id"]),
    )
    op.create_index("runs_by_status", "runs", ["status", "batch", "position"])
    op.create_index("runs_by_position", "runs", ["batch", "position"])
    op.create_index("runs_by_lease", "runs", ["lease", "ended"])
    op.create_index("runs_by_end", "runs", ["ended", "batch", "position"])
    op.create_index("ix_runs_expires", "runs", ["expires"])
    op.create_table(
        "workers",
        sa.Column("name", TEXT, primary_key=True),
        *(sa.Column(n, TEXT, nullable=False) for n in ("host", "version", "public_key", "lease")),
        sa.Column("slots", sa.Integer, nullable=False),
        *(sa.Column(n, sa.Float, nullable=False) for n in ("joined", "seen", "expires")),
        sa.Column("draining", sa.Boolean, nullable=False),
        sa.Column("unfit", TEXT),
    )
    op.create_index("ix_workers_lease", "workers", ["lease"])
    op.create_table(
        "hosts",
        sa.Column("name", TEXT, primary_key=True),
        *(sa.Column(n, TEXT, nullable=False) for n in ("destination", "account", "folder")),
        *(sa.Column(n, TEXT, nullable=False) for n in ("python", "backend")),
        sa.Column("slots", sa.Integer),
        sa.Column("metrics", TEXT),
        sa.Column("systemd", sa.Boolean, nullable=False),
    )
    op.create_table(
        "commits",
        sa.Column("token", TEXT, primary_key=True),
        sa.Column("at", sa.Float, nullable=False),
    )
    op.create_index("ix_commits_at", "commits", ["at"])
    op.create_table(
        "approvals",
        sa.Column("id", TEXT, primary_key=True),
        sa.Column("run", TEXT, sa.ForeignKey("runs.id"), nullable=False),
        sa.Column("step", sa.Integer, nullable=False),
        *(sa.Column(n, TEXT, nullable=False) for n in ("action", "rule", "state")),
        *(sa.Column(n, sa.Float, nullable=False) for n in ("asked", "expires")),
        sa.Column("decided", sa.Float),
        *(sa.Column(n, TEXT) for n in ("by", "why")),
    )
    op.create_index("ix_approvals_state", "approvals", ["state"])
    op.create_table(
        "writes",
        sa.Column("id", TEXT, primary_key=True),
        sa.Column("digest", TEXT, nullable=False, unique=True),
        *(sa.Column(n, TEXT, nullable=False) for n in ("origin", "name", "scope", "terms")),
        sa.Column("state", TEXT, nullable=False),
        sa.Column("attempt", sa.Integer, nullable=False),
        *(sa.Column(n, TEXT) for n in ("phase", "lookup")),
        sa.Column("run", TEXT, sa.ForeignKey("runs.id")),
        sa.Column("key", TEXT),
        sa.Column("changed", sa.Float, nullable=False),
    )
    op.create_index("ix_writes_state", "writes", ["state"])
    op.create_table(
        "write_history",
        sa.Column("number", sa.Integer, primary_key=True),
        sa.Column("write", TEXT, sa.ForeignKey("writes.id"), nullable=False),
        sa.Column("at", sa.Float, nullable=False),
        *(sa.Column(n, TEXT, nullable=False) for n in ("event", "by")),
        sa.Column("why", TEXT),
    )
    op.create_index("ix_write_history_write", "write_history", ["write"])
    op.create_table(
        "holds",
        sa.Column("target", TEXT, primary_key=True),
        sa.Column("by", TEXT, nullable=False),
        sa.Column("why", TEXT),
        sa.Column("since", sa.Float, nullable=False),
    )
    op.create_table(
        "releases",
        sa.Column("target", TEXT, primary_key=True),
        sa.Column("by", TEXT, nullable=False),
        sa.Column("why", TEXT),
        sa.Column("at", sa.Float, nullable=False),
    )
    op.create_table(
        "blobs",
        sa.Column("digest", TEXT, primary_key=True),
        sa.Column("content", sa.LargeBinary, nullable=False),
    )
    op.create_table(
        "batch_blobs",
        sa.Column("batch", TEXT, primary_key=True),
        sa.Column("digest", TEXT, sa.ForeignKey("blobs.digest"), primary_key=True),
        sa.Column("at", sa.Float, nullable=False),
    )
    op.create_index("ix_batch_blobs_digest", "batch_blobs", ["digest"])
    op.create_table(
        "exhibits",
        sa.Column("approval", TEXT, primary_key=True),
        sa.Column("run", TEXT, sa.ForeignKey("runs.id"), nullable=False),
        sa.Column("details", TEXT, nullable=False),
        sa.Column("png", sa.LargeBinary),
    )
    op.create_table(
        "audit_logs",
        sa.Column("run", TEXT, sa.ForeignKey("runs.id"), primary_key=True),
        *(sa.Column(n, TEXT, nullable=False) for n in ("home", "host", "key")),
        sa.Column("task_days", sa.Float),
        sa.Column("host_days", sa.Float, nullable=False),
        sa.Column("lines", sa.Integer, nullable=False),
        sa.Column("whole", sa.Boolean, nullable=False),
    )
    op.create_index("audit_logs_by_home", "audit_logs", ["home", "whole"])
    op.create_table(
        "audit_lines",
        sa.Column("run", TEXT, sa.ForeignKey("audit_logs.run"), primary_key=True),
        sa.Column("seq", sa.Integer, primary_key=True),
        sa.Column("line", sa.LargeBinary, nullable=False),
    )
    op.create_table(
        "holdings",
        sa.Column("home", TEXT, primary_key=True),
        sa.Column("run", TEXT, sa.ForeignKey("audit_logs.run"), primary_key=True),
    )
    op.create_table(
        "submissions",
        sa.Column("batch", TEXT, primary_key=True),
        sa.Column("round", sa.Integer, nullable=False),
        sa.Column("since", sa.Float, nullable=False),
        sa.Column("stopped", TEXT),
    )
    op.create_index("ix_submissions_since", "submissions", ["since"])
    op.create_table(
        "refusals",
        *(sa.Column(n, TEXT, primary_key=True) for n in ("batch", "worker")),
        sa.Column("why", TEXT, nullable=False),
    )
    op.create_table(
        "tokens",
        sa.Column("digest", TEXT, primary_key=True),
        *(sa.Column(n, TEXT, nullable=False) for n in ("name", "role")),
        sa.Column("created", sa.Float, nullable=False),
        sa.Column("by", TEXT, nullable=False),
        sa.Column("revoked", sa.Float),
    )
