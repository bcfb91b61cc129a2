"""Reading and working Chromium's tabs, over a debugging pipe that only the agent holds."""

from deskfleet_guest.agent.browser._blank import BLANK
from deskfleet_guest.agent.browser._browser import Browser, Sight
from deskfleet_guest.agent.browser._pages import Pages
from deskfleet_guest.agent.browser._tab_strip import NO_TABS

__all__ = ["BLANK", "NO_TABS", "Browser", "Pages", "Sight"]
