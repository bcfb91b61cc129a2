"""Matches elements to a free-text description (`rank_matches`) or a name (`exact_matches`)."""

import math
import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import replace
from difflib import get_close_matches

from deskfleet_guest.agent.browser.reading._format import field_value, markup_hint
from deskfleet_guest.agent.browser.reading._item import (
    CONTROL_ROLES,
    FIELD_ROLES,
    SnapshotItem,
    collapse_spaces,
    truncate,
)
from deskfleet_guest.agent.browser.reading._names import MAX_NAME_LENGTH
from deskfleet_guest.agent.browser.reading._record_text import fold
from deskfleet_guest.agent.browser.reading._records import place_of

_TEXT_FIELD_ROLES = "textbox searchbox combobox spinbutton"
_ROLES_BY_WORD = {
    "button btn icon": "button generic img",
    "link hyperlink anchor": "link generic",
    "field input box bar textbox textarea textfield": _TEXT_FIELD_ROLES,
    "search": "searchbox search",
    "dropdown select picker selector combo list menu": "combobox listbox list menu",
    "checkbox check tick tickbox toggle switch": "checkbox switch menuitemcheckbox",
    "option choice item radio": "option radio menuitem menuitemradio treeitem listitem",
    "title header headline": "heading columnheader",
    "image picture photo logo": "img",
    "modal popup dialog": "dialog alertdialog",
    "nav navbar": "navigation",
    "range": "slider",
    "error message warning": "alert status",
    "frame": "iframe",
}
_SYNONYMS = [
    {"login", "signin"},
    {"logout", "signout"},
    {"register", "signup"},
    {"delete", "remove", "trash"},
    {"close", "dismiss"},
    {"cart", "basket"},
    {"email", "mail"},
    {"phone", "telephone", "tel"},
    {"upload", "attach", "file"},
    {"next", "continue"},
    {"setting", "preference"},
]
_STOP_WORDS = {
    "a",
    "an",
    "the",
    "of",
    "for",
    "to",
    "in",
    "on",
    "at",
    "with",
    "and",
    "or",
    "that",
    "by",
}
_WORD = re.compile(
    r"[\u3040-\u9fff\uac00-\ud7af]|[^\W_\u3040-\u9fff\uac00-\ud7af]+|[^\w\s.,:;'\"-]"
)
_MAX_NEARBY_LENGTH = 200
ANY_COUNT = " (*)"
"""At the end of a name, it stands for any count in brackets, or for none."""
_COUNT = re.compile(r" ?\([0-9]+\)$")
_FORMS: tuple[Callable[[str], str], ...] = (
    collapse_spaces,
    fold,
)


def words(text: str) -> list[str]:
    """Split text, ignoring case, accents and plurals. Chinese, Japanese and Korean by character."""
    text = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", text).casefold()
    text = re.sub(r"\b(log|sign)[ -](in|out|up)\b", r"\1\2", text)
    text = "".join(c for c in unicodedata.normalize("NFKD", text) if not unicodedata.combining(c))
    return [re.sub(r"(?<=\w\w[^s])s$", "", word) for word in _WORD.findall(text)]


def candidates(root: SnapshotItem) -> list[SnapshotItem]:
    """The elements with a role, and as `text` those that show words outside any control."""
    found = []
    for item in root.walk():
        if item.role:
            found.append(item)
        elif item.address and any(c.text.strip() for c in item.children if not c.address):
            name = truncate(collapse_spaces(item.text), MAX_NAME_LENGTH)
            if not any(a.role in CONTROL_ROLES or a.labelled for a in (item, *item.ancestors())):
                found.append(replace(item, role="text", name=name))
    return found


def rank_matches(items: Sequence[SnapshotItem], query: str) -> list[SnapshotItem]:
    """The items that fit a description, best first. No model is involved.

    The query is compared with each item's name, role, placeholder, hint, value and nearby text.
    Rare words count for more, and small misspellings and a few English synonyms are allowed.
    """
    terms = [word for word in words(query) if word not in _STOP_WORDS] or words(query)
    fields = [_weights(item) for item in items]
    counts = Counter(word for weights in fields for word in weights)
    variants = {word: _variants(word, counts) for word in terms}
    kinds = {
        word: {word, *" ".join(v for k, v in _ROLES_BY_WORD.items() if word in k.split()).split()}
        for word in terms
    }
    rarity = {
        word: 1 + math.log((len(items) + 1) / (1 + sum(counts[other] for other in others)) + 1)
        for word, others in variants.items()
    }

    def score(item: SnapshotItem, weights: dict[str, float]) -> float:
        total = 0.0
        for word, others in variants.items():
            text_score = max((weights.get(o, 0) * worth for o, worth in others.items()), default=0)
            kind = (2 if item.role == word else 1.5) if item.role in kinds[word] else 0
            total += max(text_score * rarity[word], kind) + (0.5 if text_score and kind else 0)
        named = set(words(item.name))
        fit = len(named & variants.keys()) / len(named) if named else 0
        usable = 0.7 if item.covered == "modal" else 1
        return total * (1 + fit / 4) * (1.3 if item.is_control else 1) * usable

    scored = [(score(item, weights), item) for item, weights in zip(items, fields, strict=True)]
    threshold = max((points for points, _ in scored), default=0) / 3
    return [item for points, item in sorted(scored, key=lambda s: -s[0]) if points > threshold]


def _variants(word: str, known: Counter[str]) -> dict[str, float]:
    """The page's words that this one may mean, each with a weight."""
    others = {other: 0.7 for group in _SYNONYMS if word in group for other in group}
    if len(word) > 3 and word.isalpha():
        alike = [other for other in known if other[0] == word[0]]
        others |= dict.fromkeys(get_close_matches(word, alike, cutoff=0.82), 0.6)
        others |= {other: 0.6 for other in alike if other.startswith(word)}
    return others | {word: 1}


def _weights(item: SnapshotItem) -> dict[str, float]:
    options = " ".join(label or "" for label, _ in item.props.get("options", ()))
    place = place_of(item)
    sources = (
        (0.3, f"{options} {field_value(item)[:_MAX_NEARBY_LENGTH]}"),
        (0.6, nearby_text(item) if item.is_control else ""),
        (0.8, "search" if item.role == "searchbox" else ""),
        (0.8, " ".join((*place.within, place.column)) if item.is_control else ""),
        (0.8, f"{item.prop('placeholder')} {item.prop('type')} {markup_hint(item)}"),
        (0.9, _preceding_text(item) if item.is_control and not (item.name or item.label) else ""),
        (1.0, f"{item.name} {place.label}"),
    )
    return {word: weight for weight, text in sources if text.strip() for word in words(text)}


def nearby_text(item: SnapshotItem) -> str:
    """The text of its record, or else of the smallest ancestor with more words and no records."""
    if item.record:
        return item.record.summary[:_MAX_NEARBY_LENGTH]
    for ancestor in item.ancestors():
        if (text := collapse_spaces(ancestor.text)) and text not in item.name:
            if len(text) > _MAX_NEARBY_LENGTH:
                return _preceding_text(item)
            return "" if any(inner.record for inner in ancestor.walk()) else text
    return ""


def _preceding_text(item: SnapshotItem) -> str:
    for inner in (item, *item.ancestors()):
        for earlier in reversed(inner.previous_siblings(4)):
            if earlier.is_control:
                return ""
            if text := collapse_spaces(earlier.text):
                return text[-_MAX_NEARBY_LENGTH:]
    return ""


def exact_matches(
    items: Sequence[SnapshotItem], role: str | None, name: str | None
) -> list[SnapshotItem]:
    """The items with this role and whole name. Controls and inner elements are preferred.

    Case, and a label's colon or star, are ignored only if nothing matches with them. A field's
    placeholder also serves as its name, and a control's accessible name is the last resort.
    """
    if role is not None:
        roles = {"generic", "text"} if role == "generic" and name else {role}
        roles = set(map(str.casefold, roles))
        items = [item for item in items if roles & _roles_of(item)]
    if name is None:
        return list(items)
    if name.endswith(ANY_COUNT):
        stem = fold(name.removesuffix(ANY_COUNT))
        return innermost(
            [i for i in items if i.is_control and fold(_COUNT.sub("", i.name)) == stem]
        )
    for form in _FORMS:
        wanted = form(name)
        found = [item for item in items if form(item.name) == wanted]
        found = found or [
            item
            for item in items
            if wanted and item.role in FIELD_ROLES and form(item.prop("placeholder")) == wanted
        ]
        if found:
            return innermost([item for item in found if item.is_control] or found)
    for form in _FORMS:
        controls = (item for item in items if item.is_control and form(name))
        if found := [
            i
            for i in controls
            if form(i.prop("accessibleName") or i.prop("hiddenLabel")) == form(name)
        ]:
            return innermost(found)
    return _by_label(items, name)


def label_matches(items: Sequence[SnapshotItem], label: str) -> list[SnapshotItem]:
    """The controls with this visible label. Failing that, those with this name or column."""
    controls = [item for item in items if item.is_control]
    fields = [item for item in controls if item.takes_value]
    loose = _FORMS[-1]
    return (
        _by_label(controls, label)
        or exact_matches(fields, None, label)
        or [item for item in fields if not item.label and loose(label) in map(loose, item.headers)]
        or exact_matches(controls, None, label)
    )


def _by_label(items: Sequence[SnapshotItem], label: str) -> list[SnapshotItem]:
    """A password field without a label is known by its dots, and answers to `Password`."""
    loose = _FORMS[-1]
    found = [
        item
        for item in items
        if loose(label)
        and loose(item.label or "password" * (item.prop("type") == "password")) == loose(label)
    ]
    return innermost([item for item in found if item.takes_value] or found)


def _roles_of(item: SnapshotItem) -> set[str]:
    """A link without an address is `generic` too, as it is to the accessibility tree."""
    is_bare_link = item.role == "link" and not item.props.get("role")
    return {item.role, "generic"} if is_bare_link else {item.role}


def innermost(items: Sequence[SnapshotItem]) -> list[SnapshotItem]:
    """Drop items that contain another: a cell, its tab and that tab's link are one thing."""
    outer = {ancestor.address for item in items for ancestor in item.ancestors()}
    return [item for item in items if item.address not in outer]
