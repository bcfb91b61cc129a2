"""The browser's cookies and storage: read after a login, and restored before a task's start page.

An origin's storage is reached from an empty page at that origin, which the agent answers itself.
So no request reaches the site, none of its scripts runs, and nothing is left to run again.
"""

from deskfleet_guest.agent.browser.storage._empty_page import EMPTY_PATH
from deskfleet_guest.agent.browser.storage._storage import BrowserStorage

__all__ = ["EMPTY_PATH", "BrowserStorage"]
