"""Chromium, driven over the DevTools protocol (CDP) on a pipe that only the agent holds.

From the bottom up: `cdp` is the connection, `tabs` tracks tabs and their requests, `elements`
describes elements and keeps their references, `actions` acts on them, `reading` turns a page into
text, and `storage` copies a login's cookies and storage. `_pages` joins those for the host's
requests, and `_browser` owns the process.
"""

from deskfleet_guest.agent.browser._browser import BLANK_URL, Browser, PageContext
from deskfleet_guest.agent.browser._pages import PageController
from deskfleet_guest.agent.browser.actions import NO_TABS

__all__ = ["BLANK_URL", "NO_TABS", "Browser", "PageContext", "PageController"]
