"""Generalises the addresses that teaching runs were at, and those that they opened."""

import re
from collections.abc import Sequence
from urllib.parse import quote, unquote_plus, urlsplit

from deskfleet.actions import HISTORY_MOVES
from deskfleet.routines._pages import ANY, REST, Address
from deskfleet.routines.learning._elements import Seen
from deskfleet.routines.learning._origins import Origins, common, likeliest, references

_WORD = re.compile(r"[^\W\d][^\d*$]{0,39}|v[0-9]")
"""A part of an address that is no id, count or token."""
_TOKEN = re.compile(r"(?=[\w%-]*[0-9])[\w%-]{16,}")
_ENCODED = re.compile(r"[^/?&=#;]+")


def page_pattern(seen: Sequence[Seen]) -> str | None:
    """None if the browser's address was not known."""
    known = [(Address.of(s.step.before.url), s.origins) for s in seen if s.step.before.url]
    if not known:
        return None
    rest: tuple[str, ...] = ()
    paths = [address.segments for address, _ in known]
    if len({(len(path), "#" in path) for path in paths}) > 1:
        same = next(
            (n for n, part in enumerate(zip(*paths, strict=False)) if len(set(part)) > 1), None
        )
        same = min(map(len, paths)) if same is None else same
        paths, rest = [path[:same] for path in paths], (REST,)
    origins = [each for _, each in known]
    segments = tuple(_part(texts, origins) or ANY for texts in zip(*paths, strict=True))
    parameters = {
        name: value
        for name in common(address.parameters for address, _ in known)
        if _WORD.fullmatch(name)
        and (value := _part([address.parameters[name] for address, _ in known], origins))
        and " " not in value
    }
    return str(Address(segments + rest, parameters))


def _part(texts: Sequence[str], origins: Sequence[Origins]) -> str | None:
    if set(texts) == {"#"}:
        return "#"
    templates = common(each.templates(text) for text, each in zip(texts, origins, strict=True))
    if len(set(texts)) > 1:
        return next(iter(templates), None)
    is_a_value = references(likeliest(templates, origins[0]) or "")
    return texts[0] if _WORD.fullmatch(texts[0]) and not is_a_value else None


def opened_address(seen: Sequence[Seen], start_url: str) -> str | None:
    """The template of a `navigate`, without the start page's host. None if a part is unknown."""
    urls = [_relative(str(each.step.values[0]), start_url) for each in seen]
    if urls[0] in HISTORY_MOVES:
        return urls[0] if len(set(urls)) == 1 else None
    if len({_ENCODED.sub("x", url) for url in urls}) > 1:
        return None
    parts = []
    for texts in zip(*(_ENCODED.findall(url) for url in urls), strict=True):
        decoded = (s.origins.templates(unquote_plus(t)) for s, t in zip(seen, texts, strict=True))
        template = likeliest(common(decoded), seen[0].origins)
        if template is None or (not references(template) and _TOKEN.search(texts[0])):
            return None
        parts.append(_encoded(template) if references(template) else texts[0].replace("${", "$${"))
    remaining = iter(parts)
    return _ENCODED.sub(lambda _: next(remaining), urls[0])


def _relative(url: str, start_url: str) -> str:
    start = urlsplit(start_url)
    origin = f"{start.scheme}://{start.netloc}"
    return (
        url.removeprefix(origin)
        if url.startswith(f"{origin}/") and not url.startswith(f"{origin}//")
        else url
    )


def _encoded(template: str) -> str:
    pieces = re.split(r"(\$\{[^{}]*\})", template)
    return "".join(piece if n % 2 else quote(piece, safe="") for n, piece in enumerate(pieces))
