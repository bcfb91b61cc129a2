"""Logins: the runs that sign in, who holds each account, and the one-time codes used."""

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
    op.add_column("tasks", sa.Column("uses_login", TEXT))
    op.add_column("runs", sa.Column("account", TEXT))
    op.create_table(
        "accounts",
        sa.Column("identity", TEXT, primary_key=True),
        sa.Column("sign_ins", sa.Integer, nullable=False),
        sa.Column("displaced", sa.Integer, nullable=False),
        sa.Column("one_session_until", sa.Float),
    )
    op.create_table(
        "account_holders",
        sa.Column("account", TEXT, primary_key=True),
        sa.Column("holder", TEXT, primary_key=True),
        sa.Column("batch", TEXT),
        sa.Column("lease", TEXT),
        sa.Column("alone", sa.Boolean, nullable=False),
        sa.Column("used", sa.Float, nullable=False),
        sa.Column("expires", sa.Float, nullable=False),
    )
