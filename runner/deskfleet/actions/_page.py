"""The actions that work on a web page's structure, and on the browser's tabs."""

import operator
import re
import unicodedata
from typing import TYPE_CHECKING, Annotated, Literal, Self
from urllib.parse import urlsplit

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    StrictBool,
    StrictInt,
    StrictStr,
    model_validator,
)

from deskfleet.actions._base import ActionModel, Locator, check_typable

HISTORY_MOVES = ("back", "forward", "reload")
_MAX_URL_CHARS = 4096
_MAX_VALUE_CHARS = 100_000
_SCHEME = re.compile(r"([a-z][a-z0-9+.-]*):(?![0-9]+(?:[/?#]|$))", re.IGNORECASE | re.ASCII)
"""A colon before a port does not end a scheme: `erp.example:8080` begins with a host."""
_URL_HINT = "write it like https://example.com/page, or as back, forward or reload"

TabId = Annotated[StrictStr, Field(pattern=r"^tab_[0-9]{1,9}$")]

ElementWait = Annotated[
    Annotated[float, Field(strict=True, ge=0, le=3600)] | None,
    Field(exclude_if=lambda seconds: seconds is None),
]
"""Seconds for an action's element to appear and be ready, in place of `timeouts.settle`."""


def check_wait(seconds: float | None, element: Locator | None) -> None:
    if seconds is not None and element is None:
        raise ValueError("`wait` needs an `element` to wait for; to pause, use the action `wait`")


def normalize_url(text: str) -> str:
    """An http or https address with its scheme, https by default, or one of HISTORY_MOVES.

    Raises ValueError for an address that a policy rule and the browser might read differently.
    """
    url = text.strip()
    if url.lower() in HISTORY_MOVES:
        return url.lower()
    if any(unicodedata.category(character) in ("Cc", "Cs") for character in url):
        raise ValueError("an address cannot hold a line break, a tab or a control character")
    if not (found := _SCHEME.match(url)):
        url = f"https://{url.removeprefix('//')}"
    elif (scheme := found[1].lower()) in ("http", "https"):
        url = scheme + url[len(scheme) :]
    else:
        raise ValueError(f"only http and https addresses can be opened; {_URL_HINT}")
    if not _has_host(url):
        raise ValueError(f"the address has no valid host; {_URL_HINT}")
    if len(url) > _MAX_URL_CHARS:
        raise ValueError(f"an address has at most {_MAX_URL_CHARS} characters")
    return url


def _has_host(url: str) -> bool:
    """Whether the host is plain. A browser would also find one in `https:///host` or after `\\`."""
    try:
        parts = urlsplit(url.replace("\\", "/"))
        return bool(parts.hostname) and parts.port != 0 and not re.search(r"\s", parts.netloc)
    except ValueError:
        return False


def _check_fill_value(value: object) -> bool | str:
    """Check the type here, since a union would give one error for each of its members."""
    if isinstance(value, bool):
        return value
    if not isinstance(value, str):
        raise ValueError("give text or true/false")
    if len(value) > _MAX_VALUE_CHARS:
        raise ValueError(f"give at most {_MAX_VALUE_CHARS:,} characters")
    return check_typable(value)


def _check_plain_value(value: str) -> str:
    if not re.fullmatch("[-.0-9]{1,50}", value):
        raise ValueError("give a date such as 2027-02-03, or a number such as -1234.5")
    return value


_PlainValue = Annotated[StrictStr, AfterValidator(_check_plain_value)]


class Navigate(ActionModel):
    """Goes to an address, or through the tab's history."""

    action: Literal["navigate"] = "navigate"
    url: Annotated[StrictStr, AfterValidator(normalize_url)]
    """An http or https address, or `back`, `forward` or `reload`."""


class Fill(ActionModel):
    """Replaces a field's text, chooses a list's option, or sets a checkbox. It submits no form."""

    action: Literal["fill"] = "fill"
    element: Locator
    value: Annotated[StrictBool | StrictStr, BeforeValidator(_check_fill_value)]
    choose: Annotated[StrictBool, Field(exclude_if=bool)] = True
    """False only enters the text, and leaves its suggestions open for a click."""
    plain: Annotated[_PlainValue | None, Field(exclude_if=operator.not_)] = None
    """What a native date or number input gets in place of `value`. A typed column sets it."""
    wait: ElementWait = None
    _next_click: str | None = None


def before_click_on(fill: Fill, name: str) -> Fill:
    """The fill, which chooses nothing if a suggestion has this name, since a click will."""
    copy = fill.model_copy()
    copy._next_click = name
    return copy


def next_click_of(fill: Fill) -> str | None:
    return fill._next_click


class ScrollTo(ActionModel):
    """Scrolls an element into view."""

    action: Literal["scroll_to"] = "scroll_to"
    element: Locator
    wait: ElementWait = None


class NewTab(ActionModel):
    """Opens an empty tab, and makes it the active one."""

    action: Literal["new_tab"] = "new_tab"


class SwitchTab(ActionModel):
    """Makes a tab the active one."""

    action: Literal["switch_tab"] = "switch_tab"
    tab: TabId


class CloseTab(ActionModel):
    """Closes a tab."""

    action: Literal["close_tab"] = "close_tab"
    tab: TabId


class Upload(ActionModel):
    """Puts some of the task's input files into a file field, a file chooser or a drop zone."""

    action: Literal["upload"] = "upload"
    element: Locator | None = None
    """What asks for the files. Without it, they go to the chooser that is open."""
    files: Annotated[tuple[StrictStr, ...], Field(min_length=1, max_length=100)]
    """Names of the task's input files."""
    wait: ElementWait = None

    if TYPE_CHECKING:

        def __init__(
            self,
            *,
            files: list[str] | tuple[str, ...],
            element: Locator | None = None,
            wait: float | None = None,
        ) -> None: ...

    @model_validator(mode="after")
    def _waits_for_an_element(self) -> Self:
        check_wait(self.wait, self.element)
        return self


class RunScript(ActionModel):
    """Runs JavaScript in the page, and reads the value of its last expression."""

    action: Literal["run_script"] = "run_script"
    code: Annotated[StrictStr, Field(min_length=1, max_length=100_000)]


class ReadPage(ActionModel):
    """Reads an outline of the page, with a reference for each element."""

    action: Literal["read_page"] = "read_page"
    filter: Literal["visible", "interactive", "all"] = "visible"
    """`all` adds what scrolling would bring into view, and nothing that is hidden."""
    depth: Annotated[StrictInt, Field(ge=1, le=100)] = 15
    element: Locator | None = None
    """Read only what is inside this."""
    wait: ElementWait = None

    @model_validator(mode="after")
    def _waits_for_an_element(self) -> Self:
        check_wait(self.wait, self.element)
        return self


class Find(ActionModel):
    """Reads the references of the elements that match a few words."""

    action: Literal["find"] = "find"
    query: Annotated[StrictStr, Field(min_length=1, max_length=1000)]


class ReadText(ActionModel):
    """Reads the page as plain text."""

    action: Literal["read_text"] = "read_text"


def _check_name(name: str) -> str:
    if not (name.strip() and name.isprintable()):
        raise ValueError("give a name of printable characters")
    return name


def _check_pattern(pattern: str) -> str:
    import regex  # slow to import, and most commands do not need it

    try:
        groups = regex.compile(pattern).groups
    except (regex.error, KeyError, OverflowError, RecursionError) as error:
        raise ValueError(f"give a regular expression: {error}") from None
    if groups > 1:
        raise ValueError("keep one group, around the value, and write the others as `(?:...)`")
    return pattern


class Read(ActionModel):
    """Reads an element's text, a field's value or a table's rows into the run's `values`."""

    action: Literal["read"] = "read"
    element: Locator
    into: Annotated[StrictStr, Field(max_length=200), AfterValidator(_check_name)]
    """The value's name."""
    pattern: Annotated[StrictStr, Field(min_length=1), AfterValidator(_check_pattern)] | None = None
    """A regular expression for a part of a text: its group, or else the whole match."""
    append: StrictBool = False
    """Add it to a list of that name, as a step in a loop does."""
    partial: StrictBool = False
    """Accept the rows that a table shows, though it seems to have more."""
    wait: ElementWait = None


class ListTabs(ActionModel):
    """Lists the open tabs."""

    action: Literal["list_tabs"] = "list_tabs"


class ReadConsole(ActionModel):
    """Reads what the page has written to its console."""

    action: Literal["read_console"] = "read_console"


class ReadNetwork(ActionModel):
    """Lists the requests that the page has made."""

    action: Literal["read_network"] = "read_network"


PageInput = Navigate | Fill | ScrollTo | NewTab | SwitchTab | CloseTab | Upload | RunScript
"""The actions that change a page or the tabs through the browser's debugging pipe."""

PageRead = ReadPage | Find | ReadText | Read | ListTabs | ReadConsole | ReadNetwork
"""The actions that read a page or the tabs, and change nothing."""

OPT_IN_NAMES = ("upload", "run_script", "read_console", "read_network")
"""The actions that are refused unless the policy enables them."""
