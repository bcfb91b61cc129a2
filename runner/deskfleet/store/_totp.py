"""The last time step whose one-time code was used, for each seed."""

from sqlalchemy import delete, insert, select

from deskfleet.store._database import Database, retrying
from deskfleet.store._sql import advisory_lock
from deskfleet.store._tables import totp_steps


@retrying
class TotpSteps:
    """The table that keeps any two runs, on any hosts, from using the same code."""

    def __init__(self, database: Database) -> None:
        self._database = database

    def claim(self, seed: str, step: int) -> int:
        """Takes a step for a seed's digest, and returns 0.

        If it or a later one is taken, returns how many steps ahead the first free one is. Sites
        refuse a code that is older than one they have accepted.
        """
        its_row = totp_steps.c.seed == seed
        with self._database.write() as connection:
            advisory_lock(connection, f"totp:{seed}")
            last: int | None = connection.scalar(select(totp_steps.c.step).where(its_row))
            if last is not None and last >= step:
                return last + 1 - step
            connection.execute(delete(totp_steps).where(its_row))
            connection.execute(insert(totp_steps).values(seed=seed, step=step))
        return 0
