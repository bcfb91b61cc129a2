"""What each element is called, from the text that is shown, and which elements take clicks."""

from deskfleet_guest.agent.browser.reading._item import CONTROLS, FIELDS, Item, capped, folded

LONGEST_NAME = 500
_LONGEST_UNSEEN = 80
_NAMED_BY_CONTENT = (CONTROLS - FIELDS) | {
    *("heading", "cell", "gridcell", "columnheader", "rowheader", "listitem"),
    *("alert", "status", "tooltip"),
}
_HOLDERS = {
    *("form", "iframe", "dialog", "alertdialog", "main", "navigation", "toolbar", "radiogroup"),
    *("tablist", "tabpanel", "menu", "menubar", "tree", "grid", "table"),
}
"""These listen for clicks on behalf of what is in them."""
_ENOUGH_TEXT = 2000


def name_all(root: Item) -> None:
    elements = [item for item in root.walk() if item.place]
    for item in reversed(elements):
        _gather(item)
    for item in elements:
        for label in item.labels:
            if item.is_control and label.facts["tag"] == "label" and not _has_caption(item):
                label.labelled = item
    for item in reversed(elements):
        item.clickable = _is_clickable(item)
        if item.clickable and not item.role:
            item.role = "img" if item.facts["tag"] == "img" else "generic"
        elif item.facts.get("scrolls") and not item.role:
            item.role = "generic"
        if item.role:
            item.name = capped(_name(item), LONGEST_NAME)


def _gather(item: Item) -> None:
    """Its children have been gathered. One without a box of its own is there if they are."""
    pieces = (
        child.text if _is_inline(child) else f" {child.text} "
        for child in item.children
        if child.role not in FIELDS
    )
    item.text = "".join(pieces)
    if len(item.text) > _ENOUGH_TEXT:
        item.text = f" {folded(item.text)[:_ENOUGH_TEXT]} "
    if item.facts.get("shown"):
        return
    if any(c.facts.get("shown") or (not c.place and c.text.strip()) for c in item.children):
        item.facts["shown"] = True
        item.box = next((child.box for child in item.children if child.box), None)
    elif item.facts.get("hollow"):
        item.role = ""


def _is_inline(item: Item) -> bool:
    return not item.facts.get("block") and item.facts.get("tag") != "br"


def _is_clickable(item: Item) -> bool:
    facts = item.facts
    if not (facts.get("pointer") or facts.get("listens")) or not facts.get("shown"):
        return False
    if item.role in CONTROLS | _HOLDERS or item.labelled or facts["tag"] in ("html", "body"):
        return False
    text = folded(item.text)
    if text and any(c.is_control and folded(c.text) == text for c in item.children):
        return False
    if facts.get("listens"):
        return True
    return not any(above.role in CONTROLS or above.labelled for above in item.ancestors())


def _name(item: Item) -> str:
    """Words that are not shown name only a control that shows none, such as an icon."""
    shown = folded(" ".join(label.text for label in item.labels))
    if item.role in _NAMED_BY_CONTENT or (item.clickable and item.role not in FIELDS):
        own = folded(item.fact("caption") or item.text)
        shown = own if _has_words(own) else shown or own
    if _has_words(shown) or not item.is_control:
        return shown
    inside = (inner for inner in item.walk() if inner is item or not inner.is_control)
    unseen = next(filter(None, (folded(inner.fact("unseen")) for inner in inside)), "")
    return capped(unseen, _LONGEST_UNSEEN) or shown or folded(item.fact("placeholder"))


def _has_caption(item: Item) -> bool:
    return item.role not in FIELDS and _has_words(item.fact("caption") or item.text)


def _has_words(text: str) -> bool:
    return any(character.isalnum() for character in text)
