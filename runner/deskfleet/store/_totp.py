"""The last time step whose one-time code was used, for each seed."""

from sqlalchemy import delete, insert, select

from deskfleet.store._database import Database, retrying
from deskfleet.store._sql import advisory_lock
from deskfleet.store._tables import totp_steps

_MAX_STEPS_AHEAD = 120
"""A step further ahead was taken while the clock was wrong, and must not block the seed."""


@retrying
class TotpSteps:
    """The table that keeps any two runs, on any hosts, from using the same code."""

    def __init__(self, database: Database) -> None:
        self._database = database

    def claim(self, seed: str, step: int) -> bool:
        """Takes a step for a seed's digest. False if it, or a later one, has been taken."""
        its_row = totp_steps.c.seed == seed
        with self._database.write() as connection:
            advisory_lock(connection, f"totp:{seed}")
            last = connection.scalar(select(totp_steps.c.step).where(its_row))
            if last is not None and step <= last <= step + _MAX_STEPS_AHEAD:
                return False
            connection.execute(delete(totp_steps).where(its_row))
            connection.execute(insert(totp_steps).values(seed=seed, step=step))
        return True
