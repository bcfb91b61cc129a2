"""Routines: what drove each run, each batch's routines, and the traces they are learnt from."""

import sqlalchemy as sa
from alembic import op

revision = "0005"
down_revision = "0004"

TEXT = sa.Text().with_variant(sa.Text(collation="C"), "postgresql")


def upgrade() -> None:
    op.add_column("runs", sa.Column("driven_by", TEXT))
    op.create_table(
        "routines",
        sa.Column("batch", TEXT, primary_key=True),
        sa.Column("name", TEXT, primary_key=True, index=True),
        sa.Column("state", TEXT, nullable=False),
        sa.Column("changed", sa.Float, nullable=False),
    )
    op.create_table(
        "traces",
        sa.Column("run", TEXT, primary_key=True),
        sa.Column("content", TEXT, nullable=False),
    )
