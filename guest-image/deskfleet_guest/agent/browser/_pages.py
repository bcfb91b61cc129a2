"""What the host's requests about pages do. They all work on the tab that is in front."""

from collections.abc import Sequence
from dataclasses import asdict

from deskfleet_guest.agent._loop import Deadline, Loop
from deskfleet_guest.agent.browser import _fill
from deskfleet_guest.agent.browser._front import Front
from deskfleet_guest.agent.browser._navigate import navigate
from deskfleet_guest.agent.browser._node import Held
from deskfleet_guest.agent.browser._pipe import Json
from deskfleet_guest.agent.browser._reach import Reacher, describe
from deskfleet_guest.agent.browser._refs import Refs
from deskfleet_guest.agent.browser._script import run_script
from deskfleet_guest.agent.browser._tab_strip import TabStrip
from deskfleet_guest.agent.browser._target import Target
from deskfleet_guest.agent.browser._upload import upload
from deskfleet_guest.agent.browser._words import latest
from deskfleet_guest.agent.browser.reading import Reading


class Pages:
    def __init__(self, loop: Loop, front: Front, screen: tuple[int, int]) -> None:
        self._front = front
        self._refs = Refs()
        self._reacher = Reacher(front, self._refs)
        self._filled: _fill.Fill | None = None
        """The fill that was the last input."""
        self.strip = TabStrip(loop, front, screen)

    def read(self, what: str, seconds: float, arguments: Json) -> object:
        with self._front.page() as tab:
            top = self._front.view(tab, seconds)
            return Reading(self._front.tabs, self._refs, top).answer(what, arguments)

    def reach(self, ref: str) -> Json:
        with self._front.page() as tab:
            reach = self._reacher.reach(tab, ref)
            return {"element": asdict(reach.element), "point": reach.point}

    def describe(self, ref: str) -> Json:
        with self._front.page() as tab:
            return asdict(describe(self._node(tab, ref)))

    def option(self, ref: str, value: str | bool) -> Json | None:
        with self._front.page() as tab:
            option = _fill.option(self._node(tab, ref), value)
            return asdict(option) if option else None

    def confirm(self, ref: str, point: Sequence[int], *, hovered: bool = False) -> None:
        """Raises Failed unless input at this point gets to that element."""
        with self._front.page() as tab:
            self._reacher.confirm(tab, ref, point[0], point[1], hovered=hovered)

    def confirm_last_fill(self, ref: str) -> None:
        """Before input on this element. Raises Failed, once, if the value just filled is lost."""
        filled, self._filled = self._filled, None
        if filled:
            with self._front.page() as tab:
                filled.confirm_before(self._node(tab, ref))

    def forget_last_fill(self) -> None:
        """Before input that may rightly change the field, such as a key."""
        self._filled = None

    def check_fill(self, ref: str, value: str | bool) -> None:
        self.confirm_last_fill(ref)
        with self._front.page() as tab:
            _fill.plan_of(self._node(tab, ref), ref, value)

    def scroll_to(self, ref: str) -> str:
        with self._front.page() as tab:
            self._reacher.scroll_to(tab, ref)
            return f"Scrolled to {ref}."

    def fill(self, ref: str, value: str | bool) -> str:
        self.confirm_last_fill(ref)
        with self._front.page() as tab:
            self._reacher.bring(tab, ref)
            fill = _fill.Fill(
                self._front, self._node(tab, ref), self._refs.records(ref), ref, value
            )
            report, self._filled = fill.enter(), fill
            return report

    def upload(self, ref: str, paths: Sequence[str]) -> str:
        self.confirm_last_fill(ref)
        with self._front.page() as tab:
            return upload(self._node(tab, ref), ref, paths)

    def navigate(self, url: str) -> str:
        self.forget_last_fill()
        return navigate(self._front.free_tab(), url, self._front.timeouts)

    def run_script(self, code: str) -> str:
        self.forget_last_fill()
        with self._front.page() as tab:
            return run_script(tab, code, self._front.timeouts)

    def console(self) -> str:
        with self._front.page() as tab:
            self._front.tabs.hear_consoles()
            deadline = Deadline(self._front.timeouts.settle)
            targets = self._front.tabs.within(tab)
            for target in targets:
                if not target.unanswered:  # the answer comes after all that it has logged
                    target.command(deadline, "Page.getFrameTree")

            def preview(session: str, handle: str) -> Json | None:
                return tab.pipe.command(
                    session,
                    deadline,
                    "Runtime.callFunctionOn",
                    objectId=handle,
                    functionDeclaration="function () { return this }",
                    generatePreview=True,
                ).get("result")

            lines, dropped = tab.console.take(preview)
            for target in targets:
                tab.pipe.send(target.session, "Runtime.releaseObjectGroup", objectGroup="console")
            return latest(lines, dropped) or "Nothing was logged since the last read."

    def network(self) -> str:
        lines, dropped = self._front.tab().traffic.take()
        return latest(lines, dropped) or "Nothing was requested since the last read."

    def _node(self, tab: Target, ref: str) -> Held:
        return self._refs.node(ref, self._front.view(tab))
