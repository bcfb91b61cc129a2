"""The page that a browser shows while it waits for a task, and leaving it without a trace."""

from deskfleet_guest.agent._loop import Deadline
from deskfleet_guest.agent.browser._target import Target

BLANK = "data:text/html,"
"""On about:blank, the focus would be in the address bar."""


def leave_blank(tab: Target, url: str, deadline: Deadline) -> None:
    """The browser navigates, and not the page, so the site sees no referrer and no initiator."""
    tab.painted = False
    tab.command(deadline, "Page.navigate", url=url, transitionType="auto_toplevel")
    while deadline.left and not tab.pipe.closed:
        history = tab.command(deadline, "Page.getNavigationHistory").get("entries", [])
        if history and all(entry["url"] != BLANK for entry in history):
            return
        if len(history) > 1:
            tab.command(deadline, "Page.resetNavigationHistory")
        else:  # the page has not arrived yet
            tab.pipe.wait(lambda: False, deadline.within(0.01))
