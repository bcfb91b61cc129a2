"""The tab that is in front, and why it cannot be worked on when it cannot."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress

from deskfleet_guest.agent._errors import Failed
from deskfleet_guest.agent._loop import Deadline, Timeouts
from deskfleet_guest.agent._windows import Window, Windows
from deskfleet_guest.agent.browser._node import View
from deskfleet_guest.agent.browser._pipe import CannotTell
from deskfleet_guest.agent.browser._tabs import Tabs
from deskfleet_guest.agent.browser._target import Target
from deskfleet_guest.agent.browser._views import top_view
from deskfleet_guest.agent.browser._words import dialog_advice, quoted

NEXT_FRAME = """new Promise(done => {
    if (document.hidden) done();
    document.onvisibilitychange = () => done();  // this world's handler, not the page's
    requestAnimationFrame(() => requestAnimationFrame(() => done()));
})"""


class Front:
    def __init__(self, tabs: Tabs, windows: Windows, timeouts: Timeouts) -> None:
        self.tabs = tabs
        self.windows = windows
        self.timeouts = timeouts
        self.last: Target | None = None
        """The tab that was last known to be in front."""

    def shown(self) -> Target | None:
        """None if it cannot tell, or if another kind of window has the focus."""
        window = self.windows.active()
        return tab_in(self.tabs, window, Deadline(self.timeouts.settle / 2)) if window else None

    def tab(self) -> Target:
        if not (tabs := self.tabs.all()):
            raise Failed("The browser has no tab.")
        asking = [tab for tab in tabs if tab.dialog is not None]
        known = [self.last] if self.last in tabs else []
        self.last = tab = self.shown() or (asking or known or tabs)[-1]
        assert tab
        return tab

    def free_tab(self) -> Target:
        """The tab in front, unless a dialog has to be answered first."""
        tab = self.tab()
        if tab.dialog is not None:
            raise Failed(dialog_advice(tab.dialog))
        return tab

    def view(self, tab: Target, seconds: float | None = None) -> View:
        """Raises CannotTell if the page is silent."""
        deadline = Deadline(seconds or self.timeouts.settle)
        tab.pipe.wait(lambda: not tab.unanswered or tab.blocked, deadline)
        window = self.windows.active()
        if window and not window.is_browser and not tab.blocked:
            raise Failed(f"The window {quoted(window.title)} is in front. Escape may close it.")
        if not window:
            raise CannotTell
        return top_view(tab, window.box, deadline)

    def shows_page_at(self, x: int, y: int) -> bool:
        window = self.windows.active()
        return window is not None and self.windows.shows_at(window, x, y)

    @contextmanager
    def page(self) -> Iterator[Target]:
        """The tab in front. Its silence becomes a sentence for the model."""
        tab = self.free_tab()
        try:
            yield tab
        except CannotTell:
            raise Failed(_why_silent(tab)) from None
        finally:
            for target in self.tabs.within(tab):
                tab.pipe.send(target.session, "Runtime.releaseObjectGroup", objectGroup="agent")


def tab_in(tabs: Tabs, window: Window, deadline: Deadline) -> Target | None:
    """The browser does not say which tab a window shows, so the others are ruled out."""
    if not window.is_browser:
        return None
    left = tabs.all()
    for ruled_out in ("document.hidden", "!document.hasFocus()"):
        if len(left) > 1:
            share = deadline.left / (2 * len(left))
            left = [t for t in left if not _is_true(t, ruled_out, Deadline(share))] or left
    if len(left) > 1:
        left = [tab for tab in left if window.title.startswith(f"{tab.title} - ")]
    return left[0] if len(left) == 1 else None


def _is_true(tab: Target, expression: str, deadline: Deadline) -> bool:
    with suppress(CannotTell):
        return bool(tab.evaluate(deadline, expression))
    return False


def _why_silent(tab: Target) -> str:
    if tab.dialog is not None:
        return dialog_advice(tab.dialog)
    if tab.gone:
        return "The tab has closed or crashed. If it is still listed, reload it."
    if tab.unanswered and not tab.loading:
        return "The page is not responding. Wait and try again, or reload it."
    return "The page is loading or changing, and did not answer. Look at it again."
