"""The host's page operations: reading, locating, filling, navigating. All use the active tab."""

from collections.abc import Callable, Sequence
from dataclasses import asdict

from deskfleet_guest.agent._errors import ActionFailed
from deskfleet_guest.agent._loop import Deadline, EventLoop
from deskfleet_guest.agent.browser._messages import format_log
from deskfleet_guest.agent.browser.actions import (
    Actionability,
    ChangeWatcher,
    Choice,
    Field,
    FillOperation,
    SecretField,
    TabCommands,
    Uploads,
    find_option,
    navigate,
    plan_fill,
    read_field,
    run_script,
    takes_plain_value,
)
from deskfleet_guest.agent.browser.cdp import CdpTarget, FrameNode, Json
from deskfleet_guest.agent.browser.elements import (
    ElementFinder,
    EnclosingRecords,
    RefRegistry,
    describe_whole,
)
from deskfleet_guest.agent.browser.reading import PageQueries
from deskfleet_guest.agent.browser.tabs import ActiveTab, timer_is_pending


class PageController:
    """Runs each page operation, and guards the last fill.

    A filled value is read once more before the next click, fill or upload on another element. If
    the page has reverted it, that action fails and does nothing.
    """

    def __init__(self, loop: EventLoop, active: ActiveTab, screen: tuple[int, int]) -> None:
        self._active = active
        self._tracker = active.tabs
        self._timeouts = active.timeouts
        self._refs = RefRegistry()
        self._actionability = Actionability(active, self._refs)
        self._last_fill: FillOperation | None = None
        """The fill that was the last input, if it was one."""
        self._choice: Choice | None = None
        """The choice of the latest fill, whose option the host may have yet to click."""
        self._changes = ChangeWatcher(active, self._refs)
        self.tabs = TabCommands(loop, active, screen)
        self.uploads = Uploads(active, self._node)

    def read(self, what: str, seconds: float, arguments: Json) -> object:
        if what == "survey":
            arguments = arguments | {"read_field": read_field}
        with self._active.use() as tab:
            top = self._active.viewport(tab, seconds)
            return PageQueries(self._tracker, self._refs, top).run(what, arguments)

    def wait_actionable(self, ref: str, seconds: float | None = None) -> Json:
        """Wait until the element can be clicked. Its point is None if it needs a scroll."""
        with self._active.use() as tab:
            result = self._actionability.wait_actionable(tab, ref, seconds)
            return {"element": asdict(result.element), "point": result.point}

    def describe(self, ref: str) -> Json:
        with self._active.use() as tab:
            return asdict(describe_whole(self._node(tab, ref)))

    def takes_plain_value(self, ref: str) -> bool:
        with self._active.use() as tab:
            return takes_plain_value(self._node(tab, ref))

    def option(self, ref: str, value: str | bool) -> Json | None:
        """The option that filling this list with the value would choose. None if there is none."""
        with self._active.use() as tab:
            option = find_option(self._node(tab, ref), value)
            return asdict(option) if option else None

    def verify_hit(self, ref: str, point: Sequence[int], *, hovered: bool = False) -> None:
        """Raise ActionFailed unless input at this point would reach the element."""
        with self._active.use() as tab:
            self._actionability.verify_hit(tab, ref, point[0], point[1], hovered=hovered)

    def confirm_last_fill(self, ref: str) -> None:
        """Before input on this element: raise ActionFailed, once, if the last fill is undone."""
        if self._choice and self._choice.offered:
            with self._active.use() as tab:
                self._choice.check_offer(self._node(tab, ref))
            return
        filled, self._last_fill = self._last_fill, None
        if filled:
            with self._active.use() as tab:
                filled.confirm_before(self._node(tab, ref))

    def forget_last_fill(self) -> None:
        """Stop guarding the last fill, before input that may rightly change the field."""
        self._last_fill = self._choice = None

    def check_fill(self, ref: str, value: str | bool) -> None:
        """Raise ActionFailed if a fill with this value would be refused. Changes nothing."""
        self.confirm_last_fill(ref)
        with self._active.use() as tab:
            plan_fill(self._node(tab, ref), ref, value)

    def scroll_to(self, ref: str) -> str:
        with self._active.use() as tab:
            self._actionability.scroll_to(tab, ref)
            return f"Scrolled to {ref}."

    def fill(
        self,
        ref: str,
        value: str | bool,
        choose: bool,
        next_click: str | None,
        click: Callable[[str], None],
    ) -> str:
        """Fill a field. In a custom list this ends at an `offered_option` for the host."""
        self._choice = None
        self.confirm_last_fill(ref)
        with self._active.use() as tab:
            self._actionability.ensure_in_view(tab, ref)
            field = Field(self._active, self._node(tab, ref), self._refs.records(ref), ref, value)
            choice = Choice(field, self._refs.address(ref, tab), lambda: click(ref))
            fill = FillOperation(field, choice, choose=choose, next_click=next_click)
            report = fill.run()
            self._last_fill, self._choice = fill, choice
            return report

    def field_rules(self, ref: str | None) -> Json | None:
        """What text this field takes, or else the one in focus. None if it is no text field."""
        with self._active.use() as tab:
            field = self._secret_field(tab, ref)
            return field.rules(replaces=ref is not None) if field else None

    def type_into(self, ref: str | None, text: str) -> str:
        """Replace the text of this field, or else of the one in focus. Returns what it holds."""
        with self._active.use() as tab:
            if not (field := self._secret_field(tab, ref)):
                raise ActionFailed("The focus has left the page.")
            return field.type(text)

    def offered_option(self) -> Json | None:
        """The reference and label of the option that the latest fill has found, if it has."""
        if not (self._choice and (option := self._choice.offered)):
            return None
        ref = self._refs.ref_for(option.address, EnclosingRecords())
        return {"ref": ref, "label": option.label}

    def confirm_choice(self) -> str:
        """After the offered option was clicked: raise ActionFailed unless the field shows it."""
        choice, self._choice = self._choice, None
        if not (choice and choice.offered):
            raise ActionFailed("No option is waiting to be chosen.")
        filled, self._last_fill = self._last_fill, None
        report, self._last_fill = choice.confirm(), filled
        return report

    def withdraw_choice(self) -> None:
        """Close the list of an offered option that was not clicked."""
        choice = self._choice
        self.forget_last_fill()
        if choice and choice.offered:
            choice.withdraw()

    def changes(self) -> Json:
        """What has changed in the page since the last call."""
        with self._active.use() as tab:
            return self._changes.take(tab)

    def expects_change(self) -> bool:
        """Whether input has set a timer that is too long to wait for, and has yet to fire."""
        tab = self._active.detect()
        return tab is not None and timer_is_pending(
            tab, Deadline(self._timeouts.settle / 2), late=True
        )

    def upload(self, ref: str | None, paths: Sequence[str]) -> str:
        if ref:
            self.confirm_last_fill(ref)
        return self.uploads.upload(ref, paths)

    def navigate(self, url: str) -> str:
        self.forget_last_fill()
        return navigate(self._active.get_unblocked(), url, self._timeouts)

    def run_script(self, code: str) -> str:
        self.forget_last_fill()
        with self._active.use() as tab:
            return run_script(tab, code, self._timeouts)

    def console(self) -> str:
        """The tab's console messages and uncaught errors since the last call."""
        with self._active.use() as tab:
            self._tracker.enable_console_events()
            deadline = Deadline(self._timeouts.settle)
            targets = self._tracker.targets_in(tab)
            for target in targets:
                if not target.pending_queries:  # the answer comes after all that it has logged
                    target.command(deadline, "Page.getFrameTree")

            def preview(session: str, handle: str) -> Json | None:
                return tab.connection.command(
                    session,
                    deadline,
                    "Runtime.callFunctionOn",
                    objectId=handle,
                    functionDeclaration="function () { return this }",
                    generatePreview=True,
                ).get("result")

            lines, dropped = tab.console.drain(preview)
            for target in targets:
                tab.connection.send(
                    target.session, "Runtime.releaseObjectGroup", objectGroup="console"
                )
            return format_log(lines, dropped) or "Nothing was logged since the last read."

    def network(self) -> str:
        """The tab's requests that began or ended since the last call."""
        lines, dropped = self._active.get().network_log.drain()
        return format_log(lines, dropped) or "Nothing was requested since the last read."

    def _secret_field(self, tab: CdpTarget, ref: str | None) -> SecretField | None:
        self.forget_last_fill()
        if ref:
            tab.bring_to_front(Deadline(self._timeouts.settle))
            return SecretField(self._node(tab, ref), self._timeouts)
        if not (window := self._active.window()):
            return None
        finder = ElementFinder(self._tracker, tab, window.box, Deadline(self._timeouts.settle))
        node = finder.focused_node()
        return SecretField(node, self._timeouts) if node else None

    def _node(self, tab: CdpTarget, ref: str) -> FrameNode:
        return self._refs.node(ref, self._active.viewport(tab))
