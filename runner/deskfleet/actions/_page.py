"""The actions that work on a web page's structure, and on the browser's tabs."""

from typing import TYPE_CHECKING, Annotated, Literal

from pydantic import AfterValidator, BeforeValidator, Field, StrictBool, StrictInt, StrictStr

from deskfleet.actions._address import destination
from deskfleet.actions._base import Locator, Strict, typable

TabId = Annotated[StrictStr, Field(pattern=r"^tab_[0-9]{1,9}$")]
_LONGEST_VALUE = 100_000


def _fillable(value: object) -> bool | str:
    """Checked here, since a union would complain once for each of its members."""
    if isinstance(value, bool):
        return value
    if not isinstance(value, str):
        raise ValueError("give text or true/false")
    if len(value) > _LONGEST_VALUE:
        raise ValueError(f"give at most {_LONGEST_VALUE:,} characters")
    return typable(value)


class Navigate(Strict):
    action: Literal["navigate"] = "navigate"
    url: Annotated[StrictStr, AfterValidator(destination)]
    """An http or https address, or `back`, `forward` or `reload`."""


class Fill(Strict):
    """Replaces a field's text, chooses a list's option, or sets a checkbox. It presses no key."""

    action: Literal["fill"] = "fill"
    element: Locator
    value: Annotated[StrictBool | StrictStr, BeforeValidator(_fillable)]


class ScrollTo(Strict):
    action: Literal["scroll_to"] = "scroll_to"
    element: Locator


class NewTab(Strict):
    action: Literal["new_tab"] = "new_tab"


class SwitchTab(Strict):
    action: Literal["switch_tab"] = "switch_tab"
    tab: TabId


class CloseTab(Strict):
    action: Literal["close_tab"] = "close_tab"
    tab: TabId


class Upload(Strict):
    action: Literal["upload"] = "upload"
    element: Locator
    files: Annotated[tuple[StrictStr, ...], Field(min_length=1, max_length=100)]
    """Names of the task's input files."""

    if TYPE_CHECKING:

        def __init__(self, *, element: Locator, files: list[str] | tuple[str, ...]) -> None: ...


class RunScript(Strict):
    action: Literal["run_script"] = "run_script"
    code: Annotated[StrictStr, Field(min_length=1, max_length=100_000)]


class ReadPage(Strict):
    action: Literal["read_page"] = "read_page"
    filter: Literal["visible", "interactive", "all"] = "visible"
    """`all` adds what scrolling would bring into view, and nothing that is hidden."""
    depth: Annotated[StrictInt, Field(ge=1, le=100)] = 15
    element: Locator | None = None
    """Read only what is inside this."""


class Find(Strict):
    action: Literal["find"] = "find"
    query: Annotated[StrictStr, Field(min_length=1, max_length=1000)]


class ReadText(Strict):
    action: Literal["read_text"] = "read_text"


class ListTabs(Strict):
    action: Literal["list_tabs"] = "list_tabs"


class ReadConsole(Strict):
    action: Literal["read_console"] = "read_console"


class ReadNetwork(Strict):
    action: Literal["read_network"] = "read_network"


PageInput = Navigate | Fill | ScrollTo | NewTab | SwitchTab | CloseTab | Upload | RunScript
"""The actions that change a page or the tabs through the browser's debugging pipe."""

PageRead = ReadPage | Find | ReadText | ListTabs | ReadConsole | ReadNetwork

OPT_IN_NAMES = ("upload", "run_script", "read_console", "read_network")
"""Refused unless the policy enables them."""
