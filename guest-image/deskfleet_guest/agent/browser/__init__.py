"""What Chromium says about its tabs, over a debugging pipe that only the agent holds."""

from deskfleet_guest.agent.browser._blank import BLANK
from deskfleet_guest.agent.browser._browser import Browser, Sight

__all__ = ["BLANK", "Browser", "Sight"]
