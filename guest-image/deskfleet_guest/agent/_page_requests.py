"""Dispatch of the requests that work on pages and tabs, or name an element by its reference."""

from collections.abc import Callable
from functools import partial
from typing import Any

from deskfleet_guest.agent._desktop import GuestDesktop
from deskfleet_guest.agent._errors import ActionFailed
from deskfleet_guest.agent._files import HomeFiles
from deskfleet_guest.agent.browser import NO_TABS, PageController
from deskfleet_guest.agent.input import Keysyms, Point


class PageRequestHandler:
    """Joins the browser's page operations to the real pointer and to the task's files."""

    def __init__(self, desktop: GuestDesktop, files: HomeFiles) -> None:
        self._desktop = desktop
        self._files = files

    def handler(self, op: str) -> Callable[..., object]:
        if op == "browser_state":
            return self._state
        pages = self._pages
        handlers: dict[str, Callable[..., object]] = {
            "read": pages.read,
            "reach": pages.wait_actionable,
            "describe": pages.describe,
            "option": pages.option,
            "takes_plain_value": pages.takes_plain_value,
            "check_fill": pages.check_fill,
            "confirm_last_fill": pages.confirm_last_fill,
            "upload_route": pages.uploads.route,
            "offered_option": pages.offered_option,
            "confirm_choice": pages.confirm_choice,
            "withdraw_choice": pages.withdraw_choice,
            "changes": pages.changes,
            "console": pages.console,
            "network": pages.network,
            "field_rules": self._field_rules,
            "type_into": self._type_into,
            "page_input": self._input,
            "move_on": self._move_on,
            "hover_on": self._hover_on,
            "click_on": self._click_on,
        }
        return handlers[op]

    @property
    def _pages(self) -> PageController:
        if not (browser := self._desktop.browser):
            raise ActionFailed(
                "This task has no browser that can be worked by its pages' structure."
            )
        return browser.pages

    def _state(self) -> object:
        return self._pages.tabs.state() if self._desktop.browser else NO_TABS

    def _input(self, action: str, **arguments: Any) -> str:
        pages = self._pages
        inputs: dict[str, Callable[..., str]] = {
            "navigate": pages.navigate,
            "fill": partial(pages.fill, click=self._open_list),
            "scroll_to": pages.scroll_to,
            "new_tab": pages.tabs.new,
            "switch_tab": pages.tabs.switch,
            "close_tab": pages.tabs.close,
            "upload": lambda files, ref=None: pages.upload(
                ref, [*map(self._files.input_path, files)]
            ),
            "run_script": pages.run_script,
        }
        with self._desktop.sending_input():
            return inputs[action](**arguments)

    def _field_rules(self, ref: str | None) -> object:
        with self._desktop.sending_input():
            return self._pages.field_rules(ref)

    def _type_into(self, ref: str | None, text: str) -> str:
        with self._desktop.sending_input():
            return self._pages.type_into(ref, text)

    def _open_list(self, ref: str) -> None:
        """Click a drop-down, as a part of its fill."""
        if not (point := self._pages.wait_actionable(ref)["point"]):
            raise ActionFailed(f"{ref} has moved out of view. Fill it again.")
        self._click_on(ref, point, 1, 1, ())

    def _move_on(self, ref: str, to: Point, held: Keysyms) -> None:
        self._pages.verify_hit(ref, to)
        with self._desktop.sending_input():
            self._desktop.mouse.move(to, held)

    def _hover_on(self, ref: str, at: Point) -> None:
        """Do all of a click except the press, with the same checks."""
        self._pages.confirm_last_fill(ref)
        self._move_on(ref, at, ())
        self._pages.verify_hit(ref, at, hovered=True)

    def _click_on(self, ref: str, at: Point, button: int, count: int, held: Keysyms) -> None:
        """Click an element with the real pointer.

        The hover may itself change the page, so the element is verified before the pointer moves
        and again before the press. A page can still change in the few milliseconds after that.
        """

        def verify_after_hover() -> None:
            self._desktop.wait_input_handled()
            self._pages.verify_hit(ref, at, hovered=True)

        self._pages.confirm_last_fill(ref)
        self._pages.verify_hit(ref, at)
        with self._desktop.sending_input():
            self._desktop.mouse.click(at, button, count, held, verify_after_hover)
