"""Generalises the addresses that teaching runs were at, and those that they opened."""

import re
from collections.abc import Sequence
from itertools import takewhile
from urllib.parse import unquote_plus, urlsplit

from deskfleet.actions import HISTORY_MOVES
from deskfleet.routines._pages import ANY, REST, Address, percent_encoded
from deskfleet.routines.learning._elements import Seen
from deskfleet.routines.learning._origins import Origins, common, likeliest, references, words

_WORDS = re.compile(r"(?=.{1,30}$)@?(?:[A-Z]?[^\W\dA-Z]+[-_.]?){1,5}|v[0-9]|[A-Z]{1,8}")
"""A part of an address that is no id, count or token."""
_SETTING = re.compile(r"[a-z_.,@-]{1,40}|[0-9]{1,3}")
"""A parameter's value that says which page this is, or how it is shown."""
_CREDENTIAL = re.compile("token|sid|sess|key|auth|nonce|csrf|xsrf|sig|ticket|code|state", re.I)
_ENCODED = re.compile(r"[^/?&=#;]+")


def page_pattern(seen: Sequence[Seen]) -> str | None:
    """None if the browser's address was not known."""
    known = [(Address.of(s.step.before.url), s.origins) for s in seen if s.step.before.url]
    if not known:
        return None
    rest: tuple[str, ...] = ()
    paths = [address.segments for address, _ in known]
    if len({(len(path), "#" in path) for path in paths}) > 1:
        same = len(list(takewhile(lambda part: len(set(part)) == 1, zip(*paths, strict=False))))
        paths, rest = [path[:same] for path in paths], (REST,)
    origins = [each for _, each in known]
    segments = tuple(_part(texts, origins) or ANY for texts in zip(*paths, strict=True))
    parameters = {}
    for name in common(address.parameters for address, _ in known):
        value = _part([address.parameters[name] for address, _ in known], origins)
        if value and _WORDS.fullmatch(name) and (references(value) or _is_setting(name, value)):
            parameters[name] = value
    return str(Address(segments + rest, parameters))


def _part(texts: Sequence[str], origins: Sequence[Origins]) -> str | None:
    if len(set(texts)) > 1:
        templates = (each.templates(text) for text, each in zip(texts, origins, strict=True))
        return next(iter(common(templates)), None)
    is_fixed = texts[0] == "#" or _WORDS.fullmatch(texts[0])
    return texts[0] if is_fixed and not _is_of_the_row(texts[0], origins) else None


def _is_setting(name: str, value: str) -> bool:
    """Runs that share a login share its tokens too, so being the same in all proves nothing."""
    return bool(_SETTING.fullmatch(value)) and not _CREDENTIAL.search(name)


def _is_of_the_row(text: str, origins: Sequence[Origins]) -> bool:
    """Whether it has a word of every run's row, as a slug of a constant column has."""
    return bool(words(text).intersection(*(each.words for each in origins)))


def opened_address(seen: Sequence[Seen], start_url: str) -> str | None:
    """The template of a `navigate`, without the start page's host. None if a part is unknown."""
    urls = [_relative(str(each.step.values[0]), start_url) for each in seen]
    if urls[0] in HISTORY_MOVES:
        return urls[0] if len(set(urls)) == 1 else None
    if len({_ENCODED.sub("x", url) for url in urls}) > 1:
        return None
    parts, origins, name = [], [each.origins for each in seen], ""
    for found in zip(*(_ENCODED.finditer(url) for url in urls), strict=True):
        texts, before = [unquote_plus(each[0]) for each in found], urls[0][: found[0].start()]
        decoded = (each.templates(text) for each, text in zip(origins, texts, strict=True))
        if (template := likeliest(common(decoded), origins[0])) is None:
            return None
        is_host = not before or before.endswith("://")
        is_plain = (
            _is_setting(name, template) if before.endswith("=") else _WORDS.fullmatch(template)
        )
        if references(template):
            parts.append(percent_encoded(template))
        elif is_host or (is_plain and not _is_of_the_row(template, origins)):
            parts.append(found[0][0])
        else:
            return None
        name = texts[0]
    remaining = iter(parts)
    return _ENCODED.sub(lambda _: next(remaining), urls[0])


def _relative(url: str, start_url: str) -> str:
    start = urlsplit(start_url)
    path = url.removeprefix(f"{start.scheme}://{start.netloc}")
    return path if re.match("/(?!/)", path) else url
