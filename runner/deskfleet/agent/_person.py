"""A person's part in a login: they are asked to take over until the login's `signed_in` passes."""

from collections.abc import Awaitable, Callable

from deskfleet.agent._answer import calls_for_person
from deskfleet.agent._prompt import NEEDS_PERSON
from deskfleet.live.takeover_lock import TakeoverLock
from deskfleet.manifest import Login, Task
from deskfleet.providers import Conversation, Turn, TurnInput, WrapperConversation

_NOT_YET = "The site does not show you signed in yet."


class PersonSignIn(WrapperConversation):
    """Wraps a login's model or script, and leaves to a person what that has not finished.

    A person is asked if the login is `by: person`, or once one has taken over. A hand-back that is
    signed in ends the run, so the model never sees that screen.
    """

    def __init__(
        self,
        wrapped: Conversation,
        login: Login,
        task: Task,
        lock: TakeoverLock,
        is_signed_in: Callable[[], Awaitable[bool]],
    ) -> None:
        super().__init__(wrapped)
        self._by_person = login.by == "person"
        self._instruction = _instruction(task)
        self._lock = lock
        self._is_signed_in = is_signed_in
        self._left_to_person = False

    async def next(self, turn_input: TurnInput) -> Turn:
        if not self._left_to_person:
            if self._lock.ever_claimed and await self._is_signed_in():
                return Turn("done")
            turn = await self.wrapped.next(turn_input)
            if not (_is_last(turn) and (self._by_person or self._lock.ever_claimed)):
                return turn
            self._left_to_person = True
        if await self._is_signed_in():
            return Turn("done")
        reason = f"{_NOT_YET} {self._instruction}" if self._lock.ever_claimed else self._instruction
        return Turn("done", text=f"{NEEDS_PERSON}: {reason}")


def _is_last(turn: Turn) -> bool:
    """After its own call for a person, a model or a script goes on."""
    if turn.stop == "done":
        return not calls_for_person(turn.text)
    return turn.stop in ("stuck", "refused")


def _instruction(task: Task) -> str:
    """The prompt is the person's only if no model or script was to follow it."""
    if task.model.provider == "script" and not task.model.turns:
        return task.prompt or "Sign in."
    return "Finish signing in."
