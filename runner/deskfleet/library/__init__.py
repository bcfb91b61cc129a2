"""The Python API: `run` for a manifest, and `open_desktop` for one desktop that a program drives.

Programs import it from `deskfleet` itself, whose `__all__` lists the names that are gathered here.
"""

# mypy: implicit-reexport
# ruff: noqa: F401

from deskfleet.actions import (
    Action,
    ButtonDown,
    ButtonUp,
    Change,
    Click,
    CloseTab,
    CursorPosition,
    Drag,
    Fill,
    Find,
    Hold,
    Key,
    ListTabs,
    Locator,
    Move,
    Navigate,
    NewTab,
    Point,
    Read,
    ReadConsole,
    ReadNetwork,
    ReadPage,
    ReadText,
    Region,
    RunScript,
    Screenshot,
    Scroll,
    ScrollTo,
    SwitchTab,
    Type,
    Upload,
    Wait,
    Zoom,
)
from deskfleet.errors import DeskfleetError, HostError, InputError
from deskfleet.library._batches import run, run_async
from deskfleet.library._desktop import AnswerRefused, Desktop, RunEnded, TaskKeys, open_desktop
from deskfleet.library._results import Backend, BatchResult, RunResult, Status
from deskfleet.library._views import Outcome, View
from deskfleet.screen import Control, Download, Tab
from deskfleet.util.captured import CapturedValue
