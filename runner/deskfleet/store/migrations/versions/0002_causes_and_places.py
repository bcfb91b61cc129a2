"""A run's cause and unsettled writes, a task's identity, and where a write is made."""

import json
import re

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"

TEXT = sa.Text().with_variant(sa.Text(collation="C"), "postgresql")


def upgrade() -> None:
    for name in ("cause", "headline", "unsettled", "otherwise", "proved"):
        op.add_column("runs", sa.Column(name, TEXT))
    for name in ("sent_input", "again"):
        op.add_column(
            "runs", sa.Column(name, sa.Boolean, nullable=False, server_default=sa.false())
        )
    for name in ("identity", "proofs"):
        op.add_column("tasks", sa.Column(name, TEXT))
    for name in ("record", "place"):
        op.add_column("writes", sa.Column(name, TEXT))
    op.add_column("writes", sa.Column("seen", sa.Float))
    for name in ("killed_by", "killed_why"):
        op.add_column("batches", sa.Column(name, TEXT))
    for name in ("storing", "killed_at"):
        op.add_column("batches", sa.Column(name, sa.Float))
    op.create_table(
        "breakers",
        sa.Column("batch", TEXT, primary_key=True),
        sa.Column("state", TEXT, nullable=False),
        sa.Column("paused_at", sa.Float),
        sa.Column("paused_until", sa.Float),
    )
    op.create_index("ix_tasks_identity", "tasks", ["identity"])
    op.create_index("ix_writes_record", "writes", ["record"])

    op.execute("UPDATE tasks SET identity = application || ' ' || id")
    op.execute("UPDATE writes SET record = digest")
    op.execute(
        "UPDATE writes SET seen = (SELECT max(at) FROM write_history "
        "WHERE write = writes.id AND why = 'its receipt is present')"
    )
    op.execute("UPDATE runs SET sent_input = TRUE WHERE steps > 0")
    op.execute("UPDATE runs SET cause = status WHERE status IN ('killed', 'interrupted')")
    op.execute("UPDATE runs SET cause = 'write_unknown' WHERE status = 'unknown'")
    connection = op.get_bind()
    _split_reasons(connection)
    _list_unsettled_writes(connection)
    _mark_trials_repeatable(connection)


def _split_reasons(connection: sa.Connection) -> None:
    """A reason was the runner's words, a colon and a quotation."""
    position = "instr" if connection.dialect.name == "sqlite" else "strpos"
    op.execute(
        f"UPDATE runs SET headline = substr(reason, 1, {position}(reason, ': ') - 1) "
        f"WHERE {position}(reason, ': ') > 0"
    )


def _list_unsettled_writes(connection: sa.Connection) -> None:
    """They were named in the reason, which retention cuts, and in the ledger's history."""
    unknown = sa.text("SELECT id, reason, ended FROM runs WHERE status = 'unknown'")
    intents = sa.text("SELECT write, \"by\", at FROM write_history WHERE event = 'intent'")
    tried: dict[str, set[str]] = {}
    times: dict[str, list[float]] = {}
    for write, run, at in connection.execute(intents):
        tried.setdefault(run, set()).add(write)
        times.setdefault(write, []).append(at)
    last_event = sa.text(
        "SELECT event FROM write_history WHERE write = :write AND at <= :ended "
        "AND event IN ('intent', 'confirmed', 'freed') ORDER BY number DESC LIMIT 1"
    )
    for run, reason, ended in connection.execute(unknown).all():
        *named, rest = re.split(r"`deskfleet reconcile (w-\w+)`\.", reason or "")
        writes = set(named[1::2]) | {
            write
            for write in tried.get(run, ())
            if connection.scalar(last_event, {"write": write, "ended": ended}) == "intent"
        }
        attempts = {write: sum(at <= ended for at in times.get(write, ())) for write in writes}
        otherwise = rest.strip() if named else None
        connection.execute(
            sa.text("UPDATE runs SET unsettled = :writes, otherwise = :rest WHERE id = :run"),
            {"writes": json.dumps(attempts), "rest": otherwise or None, "run": run},
        )


def _mark_trials_repeatable(connection: sa.Connection) -> None:
    trials = sa.text("SELECT batch, id, spec FROM tasks WHERE trial_of != id AND spec IS NOT NULL")
    change = sa.text(
        "UPDATE tasks SET spec = :spec, spec_version = 2 WHERE batch = :batch AND id = :id"
    )
    for batch, task, spec in connection.execute(trials).all():
        marked = json.dumps(json.loads(spec) | {"repeatable": True})
        connection.execute(change, {"spec": marked, "batch": batch, "id": task})
