"""What the host knows about a guest's screen: its pixels, and what the guest says is on it."""

from deskfleet.screen._browser import BrowserState, Control, Download, Reach, Tab
from deskfleet.screen._changes import is_caret, looks_same
from deskfleet.screen._context import Context, Element, Observation, Page, PageText, Window
from deskfleet.screen._frame import Frame

__all__ = [
    "BrowserState",
    "Context",
    "Control",
    "Download",
    "Element",
    "Frame",
    "Observation",
    "Page",
    "PageText",
    "Reach",
    "Tab",
    "Window",
    "is_caret",
    "looks_same",
]
