"""Members that go to an address or a tab."""

import re

from deskfleet import actions
from deskfleet.actions import Action
from deskfleet.providers._browser_inputs._fields import Arguments, OnTab
from deskfleet.providers._viewport import Viewport

_SCHEME = re.compile(r"[a-z][a-z0-9+.-]*:(?![0-9]+([/?#]|$))", re.IGNORECASE)
"""A colon before a port does not end a scheme."""


class Navigate(OnTab):
    url: str

    def actions(self, viewport: Viewport) -> list[Action]:
        url = self.url.strip()
        if url.lower() in ("back", "forward", "reload"):
            url = url.lower()
        elif url and not _SCHEME.match(url):
            url = f"https://{url.removeprefix('//')}"
        return [actions.Navigate(url=url)]


class NewTab(Arguments):
    def actions(self, viewport: Viewport) -> list[Action]:
        return [actions.NewTab()]


class ListTabs(Arguments):
    def actions(self, viewport: Viewport) -> list[Action]:
        return [actions.ListTabs()]


class SwitchTab(Arguments):
    tab_id: str

    def actions(self, viewport: Viewport) -> list[Action]:
        return [actions.SwitchTab(tab=self.tab_id)]


class CloseTab(SwitchTab):
    def actions(self, viewport: Viewport) -> list[Action]:
        return [actions.CloseTab(tab=self.tab_id)]
