"""How one element is written for a model."""

import json
import re

from deskfleet_guest.agent.browser._refs import Refs
from deskfleet_guest.agent.browser.reading._item import Item, capped, folded

_LONGEST_VALUE, _LONGEST_ADDRESS, _LONGEST_HINT = 1000, 200, 30


def quoted(text: str) -> str:
    """Nothing in the result can pass for the end of a line."""
    text = json.dumps(text, ensure_ascii=False)
    return text.replace("\u2028", "\\u2028").replace("\u2029", "\\u2029")


def line(item: Item, refs: Refs, *, named: bool = True) -> str:
    name = quoted(item.name) if named and item.name else ""
    ref = f"[{refs.name(item.place, item.records)}]" if item.place else ""
    return " ".join(filter(None, (item.role, name, ref, detail(item))))


def detail(item: Item) -> str:
    """Its value and state."""
    placeholder = folded(item.fact("placeholder"))
    attributes = {
        "type": item.fact("type"),
        "value": capped(value(item), _LONGEST_VALUE),
        "placeholder": placeholder if placeholder != item.name else "",
        "href": _address(item.fact("href")),
        "hint": hint(item),
    }
    words = [f"{key}={quoted(text)}" for key, text in attributes.items() if text]
    words += item.facts.get("states", ())
    flags = {"clickable": item.clickable, "scrollable": item.facts.get("scrolls")}
    return " ".join(words + [flag for flag, holds in flags.items() if holds])


def value(item: Item) -> str:
    return folded(item.text) if item.facts.get("editable") else item.fact("value")


def hint(item: Item) -> str:
    """All that tells one unlabelled field or icon from the next is its id, name or class."""
    if not item.is_control or item.name:
        return ""
    return " ".join(re.findall(r"[\w-]+", item.fact("hint"), re.ASCII))[:_LONGEST_HINT]


def _address(href: str) -> str:
    """A script or a `data:` address would be a place for prose that nobody sees."""
    scheme = href.partition(":")[0]
    if scheme in ("http", "https", "mailto", "tel"):
        return capped(href.replace(" ", "%20"), _LONGEST_ADDRESS)
    return ""
