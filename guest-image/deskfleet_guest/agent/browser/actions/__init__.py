"""Actions on a page: actionability checks, filling, navigation, scripts, uploads and tabs."""

from deskfleet_guest.agent.browser.actions._actionability import Actionability
from deskfleet_guest.agent.browser.actions._changes import ChangeWatcher
from deskfleet_guest.agent.browser.actions._choice import Choice, read_field
from deskfleet_guest.agent.browser.actions._field import (
    Field,
    find_option,
    plan_fill,
    takes_plain_value,
)
from deskfleet_guest.agent.browser.actions._fill import FillOperation
from deskfleet_guest.agent.browser.actions._navigate import navigate
from deskfleet_guest.agent.browser.actions._script import run_script
from deskfleet_guest.agent.browser.actions._secret_field import SecretField
from deskfleet_guest.agent.browser.actions._tab_commands import NO_TABS, TabCommands
from deskfleet_guest.agent.browser.actions._upload import Uploads

__all__ = [
    "NO_TABS",
    "Actionability",
    "ChangeWatcher",
    "Choice",
    "Field",
    "FillOperation",
    "SecretField",
    "TabCommands",
    "Uploads",
    "find_option",
    "navigate",
    "plan_fill",
    "read_field",
    "run_script",
    "takes_plain_value",
]
