"""deskfleet's trusted control plane: it holds the keys and makes every decision.

The names in `__all__` are the Python API. Every module below is private.
"""

# ruff: noqa: F405 - `library` defines those names, and is imported when one is first used

__version__ = "0.1.0"

__all__ = [
    "Action",
    "AnswerRefused",
    "Backend",
    "BatchResult",
    "ButtonDown",
    "ButtonUp",
    "CapturedValue",
    "Change",
    "Click",
    "CloseTab",
    "Control",
    "CursorPosition",
    "DeskfleetError",
    "Desktop",
    "Download",
    "Drag",
    "Fill",
    "Find",
    "Hold",
    "HostError",
    "InputError",
    "Key",
    "ListTabs",
    "Locator",
    "Move",
    "Navigate",
    "NewTab",
    "Outcome",
    "Point",
    "Read",
    "ReadConsole",
    "ReadNetwork",
    "ReadPage",
    "ReadText",
    "Region",
    "RunEnded",
    "RunResult",
    "RunScript",
    "Screenshot",
    "Scroll",
    "ScrollTo",
    "Status",
    "SwitchTab",
    "Tab",
    "TaskKeys",
    "Type",
    "Upload",
    "View",
    "Wait",
    "Zoom",
    "open_desktop",
    "run",
    "run_async",
]

# Every command and keeper imports this file, so it imports nothing, not even `typing`.
TYPE_CHECKING = False
if TYPE_CHECKING:
    from deskfleet.library import *  # noqa: F403
else:

    def __getattr__(name):
        if name not in __all__:
            raise AttributeError(f"module 'deskfleet' has no attribute {name!r}")
        import deskfleet.library

        return getattr(deskfleet.library, name)

    def __dir__():
        return sorted({*globals(), *__all__})
