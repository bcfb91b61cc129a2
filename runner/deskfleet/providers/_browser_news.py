"""What is new in the browser since a model was last told, and how to say so in words."""

import json
from dataclasses import dataclass

from deskfleet.screen import BrowserState, Download, Tab


@dataclass(frozen=True)
class News:
    tabs_changed: bool
    """In any way: a title, an address, which is active, one more or one less."""
    opened: tuple[Tab, ...]
    downloads: tuple[Download, ...]
    """Those that began or ended, each once."""
    dialog: str | None
    """The text of one that has opened."""


def news(told: BrowserState | None, now: BrowserState) -> News:
    before = told or BrowserState(())
    tabs = {tab.id for tab in before.tabs}
    states = {download.id: download.state for download in before.downloads}
    latest = {download.id: download for download in now.downloads}
    return News(
        tabs_changed=told is None or now.tabs != told.tabs,
        opened=tuple(tab for tab in now.tabs if told and tab.id not in tabs),
        downloads=tuple(one for one in latest.values() if states.get(one.id) != one.state),
        dialog=now.dialog if now.dialog != before.dialog else None,
    )


def tabs_in_words(state: BrowserState) -> str:
    lines = [
        f"{tab.id}{' (active)' * tab.active} {_quoted(tab.title)} {_quoted(tab.url)}"
        for tab in state.tabs
    ]
    return "\n".join(["Open tabs:", *lines]) if lines else "No tab is open."


def download_in_words(download: Download) -> str:
    return f"The download of {_quoted(download.name or download.url)} has {download.state}."


def dialog_in_words(dialog: str) -> str:
    return (
        f"The page has opened a dialog that says {_quoted(dialog)}. Press Enter to accept it or "
        "Escape to dismiss it. If it asks for text, type that first."
    )


def _quoted(words: str) -> str:
    """A page chose them, so they must not pass for a line of ours."""
    return json.dumps(words, ensure_ascii=False)
