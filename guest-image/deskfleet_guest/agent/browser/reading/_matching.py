"""The elements that a description or an exact name points to."""

import math
import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import replace
from difflib import get_close_matches

from deskfleet_guest.agent.browser.reading._item import CONTROLS, FIELDS, Item, capped, folded
from deskfleet_guest.agent.browser.reading._lines import hint, value
from deskfleet_guest.agent.browser.reading._names import LONGEST_NAME

_TYPED_IN = "textbox searchbox combobox spinbutton"
_KINDS = {
    "button btn icon": "button generic img",
    "link hyperlink anchor": "link generic",
    "field input box bar textbox textarea textfield": _TYPED_IN,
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
_FILLER = {"a", "an", "the", "of", "for", "to", "in", "on", "at", "with", "and", "or", "that", "by"}
_WORD = re.compile(
    r"[\u3040-\u9fff\uac00-\ud7af]|[^\W_\u3040-\u9fff\uac00-\ud7af]+|[^\w\s.,:;'\"-]"
)
_NEARBY = 200


def words(text: str) -> list[str]:
    """Without case, accents or a plural's s. Chinese, Japanese and Korean go by character."""
    text = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", text).casefold()
    text = re.sub(r"\b(log|sign)[ -](in|out|up)\b", r"\1\2", text)
    text = "".join(c for c in unicodedata.normalize("NFKD", text) if not unicodedata.combining(c))
    return [re.sub(r"(?<=\w\w[^s])s$", "", word) for word in _WORD.findall(text)]


def candidates(root: Item) -> list[Item]:
    """The elements with a role, and as `text` those that show words outside any named one."""
    found = []
    for item in root.walk():
        if item.role:
            found.append(item)
        elif item.place and any(c.text.strip() for c in item.children if not c.place):
            name = capped(folded(item.text), LONGEST_NAME)
            if not any(a.role in CONTROLS or a.labelled for a in (item, *item.ancestors())):
                found.append(replace(item, role="text", name=name))
    return found


def best(items: Sequence[Item], query: str) -> list[Item]:
    """The best first. A word counts for more the rarer it is on the page."""
    asked = [word for word in words(query) if word not in _FILLER] or words(query)
    fields = [_weights(item) for item in items]
    counts = Counter(word for weights in fields for word in weights)
    meanings = {word: _meanings(word, counts) for word in asked}
    kinds = {
        word: {word, *" ".join(v for k, v in _KINDS.items() if word in k.split()).split()}
        for word in asked
    }
    rarity = {
        word: 1 + math.log((len(items) + 1) / (1 + sum(counts[other] for other in others)) + 1)
        for word, others in meanings.items()
    }

    def score(item: Item, weights: dict[str, float]) -> float:
        total = 0.0
        for word, others in meanings.items():
            said = max((weights.get(o, 0) * worth for o, worth in others.items()), default=0)
            kind = (2 if item.role == word else 1.5) if item.role in kinds[word] else 0
            total += max(said * rarity[word], kind) + (0.5 if said and kind else 0)
        named = set(words(item.name))
        fit = len(named & meanings.keys()) / len(named) if named else 0
        return total * (1 + fit / 4) * (1.3 if item.is_control else 1)

    scored = [(score(item, weights), item) for item, weights in zip(items, fields, strict=True)]
    bar = max((points for points, _ in scored), default=0) / 3
    return [item for points, item in sorted(scored, key=lambda s: -s[0]) if points > bar]


def _meanings(word: str, known: Counter[str]) -> dict[str, float]:
    """The page's words that may be meant, and how surely."""
    others = {other: 0.7 for group in _SYNONYMS if word in group for other in group}
    if len(word) > 3 and word.isalpha():
        alike = [other for other in known if other[0] == word[0]]
        others |= dict.fromkeys(get_close_matches(word, alike, cutoff=0.82), 0.6)
        others |= {other: 0.6 for other in alike if other.startswith(word)}
    return others | {word: 1}


def _weights(item: Item) -> dict[str, float]:
    options = " ".join(label or "" for label, _ in item.facts.get("options", ()))
    sources = (
        (0.3, f"{options} {value(item)[:_NEARBY]}"),
        (0.6, around(item) if item.is_control else ""),
        (0.8, f"{item.fact('placeholder')} {item.fact('type')} {hint(item)}"),
        (0.9, _just_before(item) if item.is_control and not item.name else ""),
        (1.0, item.name),
    )
    return {word: weight for weight, text in sources if text.strip() for word in words(text)}


def around(item: Item) -> str:
    """The text of its row, or else of the smallest part of the page that says more than it."""
    row = next((above for above in item.ancestors() if above.role == "row"), None)
    for above in [row] if row else item.ancestors():
        if (text := folded(above.text)) and text not in item.name:
            return text[:_NEARBY] if above is row or len(text) <= _NEARBY else _just_before(item)
    return ""


def _just_before(item: Item) -> str:
    for inner in (item, *item.ancestors()):
        for earlier in reversed(inner.earlier(4)):
            if earlier.is_control:
                return ""
            if text := folded(earlier.text):
                return text[-_NEARBY:]
    return ""


def exactly(items: Sequence[Item], role: str | None, name: str | None) -> list[Item]:
    """Case, and a label's colon or star, are overlooked only if nothing matches with them.

    A control's accessible name is the last resort.
    """
    if role is not None:
        roles = {"generic", "text"} if role == "generic" and name else {role}
        items = [item for item in items if item.role.casefold() in map(str.casefold, roles)]
    if name is None:
        return list(items)
    forms: tuple[Callable[[str], str], ...] = (folded, lambda n: folded(n).casefold().strip(" :*"))
    for form in forms:
        wanted = form(name)
        found = [item for item in items if form(item.name) == wanted]
        found = found or [
            item
            for item in items
            if wanted and item.role in FIELDS and form(item.fact("placeholder")) == wanted
        ]
        if found:
            return _innermost([item for item in found if item.is_control] or found)
    for form in forms:
        controls = (item for item in items if item.is_control and form(name))
        if found := [
            i for i in controls if form(i.fact("spoken") or i.fact("unseen")) == form(name)
        ]:
            return _innermost(found)
    return []


def _innermost(items: Sequence[Item]) -> list[Item]:
    """A cell, the tab in it and the link in that are one thing to whoever names it."""
    outer = {above.place for item in items for above in item.ancestors()}
    return [item for item in items if item.place not in outer]
