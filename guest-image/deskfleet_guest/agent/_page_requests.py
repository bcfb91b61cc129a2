"""The requests that name a page's elements, or work on pages and tabs."""

from collections.abc import Callable
from typing import Any

from deskfleet_guest.agent._desktop import Desktop
from deskfleet_guest.agent._errors import Failed
from deskfleet_guest.agent._loop import Deadline
from deskfleet_guest.agent._mouse import Keysyms, Point
from deskfleet_guest.agent.browser import NO_TABS, Pages
from deskfleet_guest.agent.files import Files


class PageRequests:
    def __init__(self, desktop: Desktop, files: Files) -> None:
        self._desktop = desktop
        self._files = files

    def handler(self, op: str) -> Callable[..., object]:
        if op in ("read", "reach", "describe", "option", "check_fill", "console", "network"):
            question: Callable[..., object] = getattr(self._pages, op)
            return question
        others: dict[str, Callable[..., object]] = {
            "browser_state": self._state,
            "page_input": self._input,
            "confirm_last_fill": lambda ref: self._pages.confirm_last_fill(ref),
            "move_on": self._move_on,
            "hover_on": self._hover_on,
            "click_on": self._click_on,
        }
        return others[op]

    @property
    def _pages(self) -> Pages:
        if not (browser := self._desktop.pace.browser):
            raise Failed("This task has no browser that can be worked by its pages' structure.")
        return browser.pages

    def _state(self) -> object:
        return self._pages.strip.state() if self._desktop.pace.browser else NO_TABS

    def _input(self, action: str, **arguments: Any) -> str:
        pages = self._pages
        inputs: dict[str, Callable[..., str]] = {
            "navigate": pages.navigate,
            "fill": pages.fill,
            "scroll_to": pages.scroll_to,
            "new_tab": pages.strip.new,
            "switch_tab": pages.strip.switch,
            "close_tab": pages.strip.close,
            "upload": lambda ref, files: pages.upload(ref, [*map(self._files.input_path, files)]),
            "run_script": pages.run_script,
        }
        with self._desktop.delivering():
            return inputs[action](**arguments)

    def _move_on(self, ref: str, to: Point, held: Keysyms) -> None:
        self._pages.confirm(ref, to)
        with self._desktop.delivering():
            self._desktop.mouse.move(to, held)

    def _hover_on(self, ref: str, at: Point) -> None:
        self._pages.confirm_last_fill(ref)
        self._move_on(ref, at, ())
        self._pages.confirm(ref, at, hovered=True)

    def _click_on(self, ref: str, at: Point, button: int, count: int, held: Keysyms) -> None:
        """The pointer's arrival may itself change the page, so the element is confirmed twice."""
        pace = self._desktop.pace

        def confirm_under_pointer() -> None:
            pace.handled(Deadline(pace.timeouts.settle))
            self._pages.confirm(ref, at, hovered=True)

        self._pages.confirm_last_fill(ref)
        self._pages.confirm(ref, at)
        with self._desktop.delivering():
            self._desktop.mouse.click(at, button, count, held, confirm_under_pointer)
