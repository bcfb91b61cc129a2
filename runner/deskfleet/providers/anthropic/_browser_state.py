"""The `browser_state` block. A flaw in one would spoil every later request."""

import re
from collections.abc import Sequence
from dataclasses import replace

from deskfleet.providers.anthropic._results import Block
from deskfleet.screen import BrowserState, Download, Tab

_MOST_TABS = 100
_MOST_DOWNLOADS = 100
"""With one change for each tab, that makes the 200 which a block may hold."""
_LONGEST_TITLE = 300
_LONGEST_URL = 2000
_BREAKS_A_LINE = re.compile(
    "[\x00-\x1f\x7f-\x9f\u2028\u2029"  # controls and separators
    "\u061c\u200e\u200f\u202a-\u202e\u2066-\u2069"  # changes of direction
    "\ud800-\udfff]+"
)


def sound(state: BrowserState) -> BrowserState:
    """Within the API's limits, whatever the guest said: distinct tabs, and one of them active."""
    tabs = {_line(tab.id, 64): tab for tab in state.tabs}
    tabs.pop("", None)
    ids = sorted(tabs, key=lambda name: not tabs[name].active)[:_MOST_TABS]
    kept = (
        Tab(name, _line(tab.title, _LONGEST_TITLE), _url(tab.url), name == ids[0])
        for name, tab in tabs.items()
        if name in ids
    )
    downloads = (replace(one, id=_line(one.id, 64), url=_url(one.url)) for one in state.downloads)
    named = tuple(one for one in downloads if one.id)
    return replace(state, tabs=tuple(kept), downloads=named[-_MOST_DOWNLOADS:])


def state_block(tabs: Sequence[Tab], opened: Sequence[Tab], downloads: Sequence[Download]) -> Block:
    entries = [
        {"tab_id": tab.id, "title": tab.title, "url": tab.url}
        | ({"active": True} if tab.active else {})
        for tab in tabs
    ]
    changes: list[Block] = [{"type": "tab_opened", "tab_id": tab.id} for tab in opened]
    changes += map(_download_change, downloads)
    block: Block = {"type": "browser_state", "tabs": entries}
    return block | ({"state_changes": changes} if changes else {})


def _download_change(download: Download) -> Block:
    change: Block = {
        "type": f"download_{download.state}",
        "download_id": download.id,
        "url": download.url,
    }
    if download.state == "completed" and download.size is not None and 0 <= download.size < 2**53:
        change["size_bytes"] = download.size
    return change


def _line(words: str, longest: int) -> str:
    return _BREAKS_A_LINE.sub(" ", words).strip()[:longest]


def _url(url: str) -> str:
    """One that is cut is marked in front, so that its start is not taken for its host."""
    line = _line(url, _LONGEST_URL + 1)
    return line if len(line) <= _LONGEST_URL else f"…{line[: _LONGEST_URL - 1]}"
