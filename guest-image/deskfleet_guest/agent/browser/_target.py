"""A tab, or a frame or worker that runs in a process of its own."""

from dataclasses import dataclass
from typing import Any

from deskfleet_guest.agent._loop import Deadline
from deskfleet_guest.agent.browser._pipe import CannotTell, Json, Pipe


@dataclass(eq=False)
class Target:
    pipe: Pipe
    session: str
    id: str
    """For a tab or a frame, this is also the id of its top frame."""
    parent: "Target | None"
    is_tab: bool
    url: str
    title: str
    is_frame: bool = False
    loading: bool = False
    arrived_at: float | None = None
    """When the page that is loading took the place of the one before."""
    loads_for_ever: bool = False
    painted: bool = False
    gone: bool = False
    """Closed or crashed."""
    dialog: str | None = None
    unanswered: int = 0

    @property
    def tab(self) -> "Target":
        return self.parent.tab if self.parent else self

    @property
    def blocked(self) -> bool:
        """It is known that no script can run in it."""
        return self.gone or self.tab.dialog is not None

    def ask(self, deadline: Deadline, method: str, /, **params: object) -> Json:
        """A page that left one question unanswered is hung, and is not waited for again."""
        if self.unanswered or self.blocked or not deadline.left:
            raise CannotTell
        replies: list[Json] = []

        def answered(reply: Json) -> None:
            self.unanswered -= 1
            replies.append(reply)

        self.unanswered += 1
        self.pipe.send(self.session, method, answered, **params)
        self.pipe.wait(lambda: replies or self.blocked, deadline)
        if not replies or "error" in replies[0] or "exceptionDetails" in replies[0]["result"]:
            raise CannotTell
        return dict(replies[0]["result"])

    def evaluate(
        self, deadline: Deadline, expression: str, *, by_value: bool = True, frame: str = ""
    ) -> Any:
        """Runs in a world of the agent's own, which the page's variables cannot shadow."""
        world = self.ask(
            deadline, "Page.createIsolatedWorld", frameId=frame or self.id, worldName="agent"
        )
        result = self.ask(
            deadline,
            "Runtime.evaluate",
            expression=expression,
            contextId=world["executionContextId"],
            returnByValue=by_value,
            awaitPromise=True,
            objectGroup="agent",
        )["result"]
        return result.get("value" if by_value else "objectId")
