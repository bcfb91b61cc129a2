"""Lets a run have a session to itself, so that an expiry is not blamed on the runs beside it."""

import asyncio


class Turns:
    """A readers-writer lock that serves its callers in order."""

    def __init__(self) -> None:
        self._users: dict[object, bool] = {}
        """For each, whether it is to be alone."""
        self._line = asyncio.Lock()
        self._left = asyncio.Event()

    def must_wait(self, user: object, *, alone: bool) -> bool:
        return user not in self._users and (self._line.locked() or self._is_taken(alone))

    async def enter(self, user: object, *, alone: bool) -> None:
        """Returns at once for a user that has entered already."""
        if user in self._users:
            return
        async with self._line:
            while self._is_taken(alone):
                self._left.clear()
                await self._left.wait()
            self._users[user] = alone

    def leave(self, user: object) -> None:
        self._users.pop(user, None)
        self._left.set()

    def _is_taken(self, alone: bool) -> bool:
        return bool(self._users) and (alone or any(self._users.values()))
