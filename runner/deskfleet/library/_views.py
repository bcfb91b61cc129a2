"""The Python API's view of the screen and outcome of an action: what a model would be shown.

Whatever came from a page is untrusted.
"""

from dataclasses import dataclass, field
from typing import Literal

from deskfleet.actions import Change, Point
from deskfleet.providers import TurnInput
from deskfleet.screen import BrowserState, Control, Download, Tab
from deskfleet.util.captured import Table


@dataclass(frozen=True, kw_only=True)
class View:
    """The whole screen, in the pixels that actions use."""

    png: bytes = field(repr=False)
    width: int
    height: int
    settled: bool
    """False if it was still changing, or the page still loading."""
    notes: tuple[str, ...]
    """Messages for a model, such as that a connection was refused. Each is given once."""
    tabs: tuple[Tab, ...]
    """The browser's tabs, under every interface. A `launch` task has none."""
    dialog: str | None
    """The text of an alert, confirm or prompt that blocks the page."""
    downloads: tuple[Download, ...]
    """The browser's downloads so far, each as it stands now."""
    controls: tuple[Control, ...]
    """The controls in view, under `interface="hybrid"`."""
    prompt: str | None = None
    """What the browser shows outside the page, such as `sign_in` or `file_chooser`."""


@dataclass(frozen=True, kw_only=True)
class Outcome:
    """The result of one action, and the screen after it."""

    status: Literal["ok", "refused", "failed"]
    """`refused` is a decision: of the policy, a person, the ledger or the rules for a secret."""
    text: str
    """What it read or has to report, or why it was refused or failed."""
    png: bytes | None = field(repr=False)
    """The picture that a screenshot or a zoom asked for."""
    pointer: Point | None
    """The answer to a cursor position."""
    value: str | Table | None = None
    """What a `Read` gave: a text, or a table's rows."""
    change: Change
    """What it changed: a dialog, a new address, error messages, or nothing."""
    view: View
    """The screen afterwards. It costs no step."""

    @property
    def ok(self) -> bool:
        return self.status == "ok"


def outcome_of(turn_input: TurnInput) -> Outcome:
    """The outcome of a turn with one action. It blocks while pictures are encoded."""
    (result,) = turn_input.results
    return Outcome(
        status="failed" if result.status == "skipped" else result.status,
        text="\n".join(filter(None, (result.message, result.text))),
        png=result.frame.png if result.frame else None,
        pointer=result.pointer,
        value=result.value,
        change=result.change or Change(),
        view=_view_of(turn_input),
    )


def _view_of(turn_input: TurnInput) -> View:
    observation, browser = turn_input.observation, turn_input.browser or BrowserState(())
    return View(
        png=observation.frame.png,
        width=observation.frame.size.width,
        height=observation.frame.size.height,
        settled=observation.settled,
        notes=tuple(turn_input.notes),
        tabs=browser.tabs,
        dialog=browser.dialog,
        downloads=browser.downloads,
        controls=tuple(turn_input.controls),
        prompt=prompt.kind if (prompt := observation.context.prompt) else None,
    )
