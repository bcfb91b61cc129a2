"""The console's access tokens. Only digests are stored, so reading the database gives no way in."""

import hashlib
import re
import secrets
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal, get_args

from sqlalchemy import ColumnElement, insert, select, update

from deskfleet.errors import InputError
from deskfleet.store._database import Database, retrying
from deskfleet.store._sql import NOW, advisory_lock
from deskfleet.store._tables import jobs as published
from deskfleet.store._tables import tokens

Role = Literal["run", "view", "approve", "operate"]
"""From `view` on, each includes those before it. Only `run` and `operate` may run jobs."""

_NAME = re.compile(r"(?!deskfleet$)[A-Za-z0-9][A-Za-z0-9._-]{0,63}")
"""In the record, a name must not pass for the command line's USER@HOST, or for deskfleet."""
_VALID = tokens.c.revoked.is_(None)


@dataclass(frozen=True)
class Token:
    """A token's row. Its secret is not stored."""

    digest: str
    name: str
    role: Role
    created: float
    by: str
    revoked: float | None
    jobs: list[str] | None = field(default=None, kw_only=True)
    """The only jobs that it may run, if it is limited."""

    def may(self, role: str) -> bool:
        """Whether its role includes this one."""
        return get_args(Role).index(self.role) >= get_args(Role).index(role)

    def admits_job(self, job: str) -> bool:
        return self.jobs is None or job in self.jobs


def token_digest(secret: str) -> str:
    """A secret has 256 random bits, so a slow hash would add nothing."""
    return hashlib.sha256(secret.encode()).hexdigest()


@retrying
class Tokens:
    """The table of tokens."""

    def __init__(self, database: Database) -> None:
        self._database = database

    def create(self, name: str, role: Role, by: str, jobs: Sequence[str] = ()) -> str:
        """Creates a token and returns its secret, which cannot be read again."""
        if not _NAME.fullmatch(name):
            raise InputError(
                f"{name!r} cannot be a token's name.",
                "Name who will use it, in up to 64 letters, digits, dots, dashes and underscores.",
            )
        if jobs and role != "run":
            raise InputError("Only the role `run` can be limited to jobs.", "Add --role run.")
        secret = f"dft_{secrets.token_urlsafe(32)}"
        row = {"digest": token_digest(secret), "name": name, "role": role, "by": by}
        with self._database.write() as connection:
            advisory_lock(connection, f"token:{name}")
            if connection.execute(select(tokens).where(tokens.c.name == name, _VALID)).first():
                cure = f"Choose another name, or first run: deskfleet tokens revoke {name}"
                raise InputError(f"There is already a token named {name}.", cure)
            if unknown := set(jobs) - set(connection.scalars(select(published.c.name))):
                cure = "Publish it first. `deskfleet jobs list` shows those that there are."
                raise InputError(f"There is no job {min(unknown)!r}.", cure)
            connection.execute(insert(tokens).values(**row, jobs=list(jobs) or None, created=NOW))
        return secret

    def valid(self, digest: str) -> Token | None:
        return next(iter(self._select(tokens.c.digest == digest, _VALID)), None)

    def list_all(self) -> list[Token]:
        """Every token, oldest first, including the revoked ones."""
        return self._select()

    def revoke(self, name: str) -> Token:
        change = update(tokens).where(tokens.c.name == name, _VALID).values(revoked=NOW)
        with self._database.write() as connection:
            row = connection.execute(change.returning(tokens)).mappings().first()
        if row is None:
            cure = "`deskfleet tokens list` shows them all."
            raise InputError(f"No valid token is named {name!r}.", cure)
        return Token(**row)

    def _select(self, *which: ColumnElement[bool]) -> list[Token]:
        with self._database.read() as connection:
            rows = connection.execute(select(tokens).where(*which).order_by(tokens.c.created))
            return [Token(**row) for row in rows.mappings()]
