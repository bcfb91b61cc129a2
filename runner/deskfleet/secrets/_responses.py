"""Scrubs a guessable secret from the response to the request that carried it, and its redirects.

There it is replaced in its own field or a password field, where a label calls it a secret, and in
the prose of a refusal: a status of 400 or more, the form again, or JSON with an error.
"""

import json
import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from urllib.parse import unquote, urljoin, urlsplit

from deskfleet.http import AmbiguousRequest, request_fields
from deskfleet.secrets._guessable import GuessableSecret
from deskfleet.secrets._injection import is_field_or_box
from deskfleet_network.proxy import Request, Response, ResponseFilter

_TEXT_CONTENT_TYPE = re.compile(r"text/(?:html|plain)|[/+](?:json|xml)\b(?!-)", re.IGNORECASE)
_INPUT_TAG = re.compile(r"<input\b[^<>]*>", re.IGNORECASE)
_ATTRIBUTE = re.compile(r"""(?<![\w-])(name|type|value)\s*=\s*("[^"]*"|'[^']*'|[^\s>]+)""", re.I)
_HTML_PART = re.compile(
    r"<(a|script|select|style|textarea|title)\b.*?(?:</\1\s*>|\Z)"
    r"|(?P<cell><(?:td|th|li|dd)\b[^<>]*>)?(?P<text>[^<]+)|<[^<>]*>",
    re.IGNORECASE | re.DOTALL,
)
"""Matches an element that holds data, a run of `text` with the `cell` that it starts, or a tag."""


@dataclass(frozen=True)
class _SentSecret:
    """A guessable secret that a request carried."""

    secret: GuessableSecret
    is_also_data: bool
    """Another field held the same text, as for a user `admin` whose password is `admin`."""


class ResponseScrubber:
    """Tracks which responses may echo a guessable secret. No other response is changed."""

    def __init__(self) -> None:
        self._redirected: dict[tuple[str | None, str], list[_SentSecret]] = {}

    def filter_for(
        self, request: Request, head: Response, carried: Sequence[GuessableSecret]
    ) -> ResponseFilter | None:
        """The filter that this response needs, if any. `head` is the response without its body.

        A secret in a header goes with every request, so only a 401 or 403 counts as its response.
        """
        path = unquote(request.target.partition("?")[0])
        sent = self._redirected.pop((request.host, path), [])
        for secret in carried:
            if secret.field or head.status in (401, 403):
                sent.append(_SentSecret(secret, secret.value in _field_values(request)))
        if not sent:
            return None
        if 300 <= head.status < 400 and (location := head.header("location")):
            with suppress(ValueError):
                destination = urlsplit(urljoin(f"//{request.host}{request.target}", location))
                self._redirected[destination.hostname, unquote(destination.path) or "/"] = sent
        elif not _is_page(head):
            return None
        return partial(_scrub_response, sent)


def _field_values(request: Request) -> list[str]:
    try:
        return [value for _, value in request_fields(request)]
    except AmbiguousRequest:
        return []


def _is_page(head: Response) -> bool:
    """Whether it is text to scrub. A download or a stream is passed on as it comes."""
    download = (head.header("content-disposition") or "").lower().startswith("attachment")
    return not download and bool(
        _TEXT_CONTENT_TYPE.search(head.header("content-type") or "text/html")
    )


def _scrub_response(sent: Sequence[_SentSecret], response: Response) -> Response:
    text, headers = response.body.decode(errors="surrogateescape"), response.headers
    is_html = "html" in (response.header("content-type") or "html").lower()
    for each in sent:
        secret = each.secret
        headers = tuple((name, secret.scrub_labelled(value)) for name, value in headers)
        if secret.field and is_html:
            text = _INPUT_TAG.sub(partial(_empty_if_part, secret), text)
        if not secret.occurs_in(text):
            continue
        text = _INPUT_TAG.sub(partial(_scrub_input_value, secret), secret.scrub_labelled(text))
        if not each.is_also_data and (response.status >= 400 or _is_refusal(text, secret)):
            in_prose = partial(_scrub_prose, secret)
            text = _HTML_PART.sub(in_prose, text) if is_html else secret.scrub_word(text)
    return replace(response, headers=headers, body=text.encode(errors="surrogateescape"))


def _is_refusal(text: str, secret: GuessableSecret) -> bool:
    """Whether the body is the login form again, or an error of JSON-RPC or GraphQL."""
    with suppress(ValueError, RecursionError):
        if isinstance(data := json.loads(text), dict):
            return bool(data.get("error") or data.get("errors"))
    return any(_is_secret_field(tag, secret) for tag in _INPUT_TAG.findall(text))


def _attributes(tag: str) -> dict[str, str]:
    return {name.lower(): value.strip("\"'") for name, value in _ATTRIBUTE.findall(tag)}


def _is_secret_field(tag: str, secret: GuessableSecret) -> bool:
    attributes = _attributes(tag)
    named = secret.field is not None and attributes.get("name") == secret.field
    return named or attributes.get("type", "").lower() == "password"


def _scrub_input_value(secret: GuessableSecret, tag: re.Match[str]) -> str:
    def hide(attribute: re.Match[str]) -> str:
        is_echo = attribute[1].lower() == "value" and secret.is_exactly(attribute[2].strip("\"'"))
        return f'value="{secret.placeholder}"' if is_echo else attribute[0]

    return _ATTRIBUTE.sub(hide, tag[0]) if _is_secret_field(tag[0], secret) else tag[0]


def _empty_if_part(secret: GuessableSecret, tag: re.Match[str]) -> str:
    """Empties a box that has one of the value's characters, or its field with it in groups."""
    attributes = _attributes(tag[0])
    shown = attributes.get("value", "")
    is_part = (
        shown in secret.value
        if len(shown) == 1
        else shown != secret.value == re.sub("[ -]", "", shown)
    )
    is_text = attributes.get("type", "").lower() not in ("hidden", "radio", "checkbox", "submit")
    if not (
        is_part and is_text and is_field_or_box(attributes.get("name", ""), secret.field or "")
    ):
        return tag[0]
    return _ATTRIBUTE.sub(
        lambda each: 'value=""' if each[1].lower() == "value" else each[0], tag[0]
    )


def _scrub_prose(secret: GuessableSecret, part: re.Match[str]) -> str:
    """Leaves markup, links, choices and a cell that holds only the value, since those are data."""
    cell, text = part["cell"] or "", part["text"]
    if text is None or (cell and secret.is_exactly(text.strip())):
        return part[0]
    return cell + secret.scrub_word(text)
