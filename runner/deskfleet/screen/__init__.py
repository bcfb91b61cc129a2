"""What the host knows about a guest's screen: its pixels, and what the guest says is on it."""

from deskfleet.screen._browser import BrowserState, Control, Download, ElementPosition, Tab
from deskfleet.screen._context import Element, Observation, Page, PageText, ScreenContext, Window
from deskfleet.screen._field import FieldKind, FieldRules
from deskfleet.screen._frame import Frame, is_caret, looks_same
from deskfleet.screen._notices import Notice, Prompt, describe_notice, note_for
from deskfleet.screen._survey import NamedElement, PageSurvey

__all__ = [
    "BrowserState",
    "Control",
    "Download",
    "Element",
    "ElementPosition",
    "FieldKind",
    "FieldRules",
    "Frame",
    "NamedElement",
    "Notice",
    "Observation",
    "Page",
    "PageSurvey",
    "PageText",
    "Prompt",
    "ScreenContext",
    "Tab",
    "Window",
    "describe_notice",
    "is_caret",
    "looks_same",
    "note_for",
]
