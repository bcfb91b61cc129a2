"""Rows and jobs: what a run captured, and manifests that are published to be run."""

import json
import unicodedata

import sqlalchemy as sa
from alembic import op

revision = "0004"
down_revision = "0003"

TEXT = sa.Text().with_variant(sa.Text(collation="C"), "postgresql")


def upgrade() -> None:
    for name in ("captured", "message", "corrected_by", "changes"):
        op.add_column("runs", sa.Column(name, TEXT))
    op.add_column("tasks", sa.Column("search", TEXT))
    _fill_search()
    for table, name in (("tasks", "untyped_identity"), ("writes", "untyped_record")):
        op.add_column(table, sa.Column(name, TEXT))
        op.create_index(f"ix_{table}_{name}", table, [name])
    for name in ("untyped_place", "untyped_terms"):
        op.add_column("writes", sa.Column(name, TEXT))
    op.add_column("tokens", sa.Column("jobs", TEXT))
    op.create_table(
        "ancestors",
        sa.Column("batch", TEXT, primary_key=True),
        sa.Column("task", TEXT, primary_key=True),
        sa.Column("identity", TEXT, primary_key=True, index=True),
    )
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
        sa.Column("running_since", sa.Float),
    )
    op.create_table(
        "deliveries",
        sa.Column("batch", TEXT, primary_key=True),
        sa.Column("task", TEXT, primary_key=True),
        sa.Column("run", TEXT, nullable=False),
        sa.Column("sent", TEXT),
        sa.Column("failures", sa.Integer, nullable=False),
        sa.Column("due", sa.Float),
    )


def _fill_search() -> None:
    """Makes the rows that are already stored searchable, a batch at a time."""
    connection = op.get_bind()
    rows = sa.text("SELECT id, cells FROM tasks WHERE batch = :batch AND cells <> '[]'")
    fill = sa.text("UPDATE tasks SET search = :search WHERE batch = :batch AND id = :task")
    for batch in connection.scalars(sa.text("SELECT id FROM batches")).all():
        if filled := [
            {
                "batch": batch,
                "task": task,
                "search": _search_text(task, *dict(json.loads(cells)).values()),
            }
            for task, cells in connection.execute(rows, {"batch": batch})
        ]:
            connection.execute(fill, filled)


def _search_text(*texts: str) -> str:
    """This revision's form of `tasks.search`. A migration must not change with the code."""
    lines = "\n".join(" ".join(text.split()) for text in texts)
    letters = unicodedata.normalize("NFKD", unicodedata.normalize("NFKD", lines).casefold())
    return "".join(letter for letter in letters if not unicodedata.combining(letter))
