"""A tab, or a frame or worker that runs in a process of its own."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from deskfleet_guest.agent._loop import Deadline
from deskfleet_guest.agent.browser._console import Console
from deskfleet_guest.agent.browser._pipe import CannotTell, Json, Pipe
from deskfleet_guest.agent.browser._traffic import Exchange, Traffic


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
    number: int = 0
    """A tab's, in the order of opening."""
    arrivals: int = 0
    stops: int = 0
    """How often it has come to another address, and how often it has stopped loading."""
    document: Exchange | None = None
    """The request that its page is the answer to."""
    unreachable: bool = False
    """It shows the browser's page for a network error."""
    console: Console = field(default_factory=Console)
    traffic: Traffic = field(default_factory=Traffic)

    @property
    def name(self) -> str:
        return f"tab_{self.number}"

    @property
    def tab(self) -> "Target":
        return self.parent.tab if self.parent else self

    @property
    def blocked(self) -> bool:
        """It is known that no script can run in it."""
        return self.gone or self.tab.dialog is not None

    def ask(self, deadline: Deadline, method: str, /, **params: object) -> Json:
        if (result := self.ask_each(deadline, {method: params})[method]) is None:
            raise CannotTell
        return result

    def ask_each(self, deadline: Deadline, methods: Mapping[str, Json]) -> dict[str, Json | None]:
        """In one round trip. None is for a question that was refused, or not answered in time.

        A page that left one question unanswered is hung, and is not waited for again.
        """
        if self.unanswered or self.blocked or not deadline.left:
            raise CannotTell
        results: dict[str, Json | None] = {}

        def answered(method: str, reply: Json) -> None:
            self.unanswered -= 1
            refused = "error" in reply or "exceptionDetails" in reply["result"]
            results[method] = None if refused else reply["result"]

        for method, params in methods.items():
            self.unanswered += 1
            self.pipe.send(self.session, method, partial(answered, method), **params)
        self.pipe.wait(lambda: len(results) == len(methods) or self.blocked, deadline)
        return {method: results.get(method) for method in methods}

    def command(self, deadline: Deadline, method: str, /, **params: object) -> Json:
        """Unlike `ask`, it is sent whatever state the page is in, and a failure is empty."""
        return self.pipe.command(self.session, deadline, method, **params)

    def bring_to_front(self, deadline: Deadline) -> None:
        """Its window is raised, and its page is given the keyboard."""
        self.command(deadline, "Page.bringToFront")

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
