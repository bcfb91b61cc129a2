"""Logins: the runs that sign in, and the one-time codes that have been used."""

import sqlalchemy as sa
from alembic import op

revision = "0003"
down_revision = "0002"

TEXT = sa.Text().with_variant(sa.Text(collation="C"), "postgresql")


def upgrade() -> None:
    for table in ("tasks", "runs"):
        op.add_column(table, sa.Column("login", TEXT))
    op.add_column("holds", sa.Column("run", TEXT))
    op.create_table(
        "totp_steps",
        sa.Column("seed", TEXT, primary_key=True),
        sa.Column("step", sa.BigInteger, nullable=False),
    )
