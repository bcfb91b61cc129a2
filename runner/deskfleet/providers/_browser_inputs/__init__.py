"""The input of each browser member, and the actions that it stands for, in screen pixels."""

from deskfleet.providers._browser_inputs._fields import Arguments, OnTab
from deskfleet.providers._browser_inputs._keyboard import HoldKey, Key, Type
from deskfleet.providers._browser_inputs._looking import (
    Find,
    PageText,
    ReadConsole,
    ReadNetwork,
    ReadPage,
    Screenshot,
    Wait,
    Zoom,
)
from deskfleet.providers._browser_inputs._page import FileUpload, FormInput, Script, ScrollTo
from deskfleet.providers._browser_inputs._pointer import (
    DoubleClick,
    Drag,
    Hover,
    LeftClick,
    MiddleClick,
    MouseDown,
    MouseMove,
    MouseUp,
    RightClick,
    Scroll,
    TripleClick,
)
from deskfleet.providers._browser_inputs._tabs import (
    CloseTab,
    ListTabs,
    Navigate,
    NewTab,
    SwitchTab,
)

__all__ = [
    "Arguments",
    "CloseTab",
    "DoubleClick",
    "Drag",
    "FileUpload",
    "Find",
    "FormInput",
    "HoldKey",
    "Hover",
    "Key",
    "LeftClick",
    "ListTabs",
    "MiddleClick",
    "MouseDown",
    "MouseMove",
    "MouseUp",
    "Navigate",
    "NewTab",
    "OnTab",
    "PageText",
    "ReadConsole",
    "ReadNetwork",
    "ReadPage",
    "RightClick",
    "Screenshot",
    "Script",
    "Scroll",
    "ScrollTo",
    "SwitchTab",
    "TripleClick",
    "Type",
    "Wait",
    "Zoom",
]
