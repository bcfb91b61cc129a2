"""Tells a record from an echo: an answer that only repeats what the request asked for.

"Order OPS-41 was not found" and a search's filter chip both hold the key. So a check that expects
nothing but what it asks for sends a control request, with a key that cannot exist, and whatever
that answer shows too does not count. An upstream proxy's block page may likewise repeat the URL.
"""

import re
from collections import Counter
from dataclasses import dataclass
from typing import Self
from urllib.parse import quote, unquote, unquote_plus, urlsplit

from pydantic import JsonValue

from deskfleet.checks._document import Document
from deskfleet.checks._expectation import Expectation
from deskfleet.checks._record_query import RecordQuery
from deskfleet.checks._text import contains_word, may_contain, normalize, replace_word
from deskfleet.manifest import HttpCheck
from deskfleet.manifest.typed import TypedText
from deskfleet_network.proxy import Response

_MADE_UP_DIGITS = "907315862"
"""Nine of them, so that a number still fits in 32 bits."""
_MADE_UP_YEAR = "1972"
"""A leap year, so that every day is in it."""
_SHIFT_DIGITS = str.maketrans("0123456789", "6789512340")
_PLAIN_TEXT_RUN = re.compile(r"[^\n,{}\[\]]+")
"""A line of plain text, or a member of JSON."""
_QUERY_VALUE = re.compile("[^&=]+(?![^&]*=)")
_BLOCK_PAGE_CURE = (
    "name what only the site writes in `json`, `selector` or `contains`, "
    "or put its host in `upstream_proxy.direct`"
)


@dataclass(frozen=True)
class ControlRequest:
    """A check's request with `made_up` in place of `key`, such as `OPS-907315862` for `OPS-41`."""

    key: str
    made_up: str

    @classmethod
    def for_check(cls, check: HttpCheck, query: RecordQuery, answer: bytes) -> Self | None:
        """None if no control is needed, as the check expects a value that it does not ask for.

        A record's page that nowhere has its key always needs one: it may be any page.
        """
        expected = Expectation(check, query).values
        keys = _candidate_keys(query, expected)
        may_all_be_echoes = all(
            query.requests(value) or any(contains_word(value, key) for key in keys)
            for value in expected
        )
        lacks_key = query.is_record_page and not any(key.encode() in answer for key in keys)
        if not keys or check.status >= 300 or not (may_all_be_echoes or lacks_key):
            return None
        key = (_those_within(keys, expected) or keys)[-1]
        return cls(key, _make_up_key(key))

    def apply(self, check: HttpCheck) -> HttpCheck:
        """The check, asking for the made-up key in its path, query, form and body."""
        parts = urlsplit(check.url)
        path = re.sub("[^/]+", lambda m: self._swap_in_url(m[0], unquote(m[0])), parts.path)
        query = _QUERY_VALUE.sub(lambda m: self._swap_in_url(m[0], unquote_plus(m[0])), parts.query)
        url = parts._replace(path=path, query=query).geturl()
        form = check.form and {name: self._swap(value) for name, value in check.form.items()}
        body = self._swap_in_json(check.body)
        return check.model_copy(update={"url": url, "form": form, "body": body})

    def remove_echoes(self, page: Document, control_page: Document) -> Document:
        """The page without the key, wherever the control's page shows the made-up one."""
        fields = control_page.field_texts() if control_page.is_html else []
        echoes = Counter(
            (tag, _wording(text))
            for tag, text in (*_text_runs(control_page), *fields)
            if may_contain(text, self.made_up)
        )

        def edit(tag: str, text: str) -> str:
            swapped = self._swap(text)
            if swapped == text or not echoes[echo := (tag, _wording(swapped))]:
                return text
            echoes[echo] -= 1
            return swapped

        if page.is_html:
            return page.edit_texts(edit)
        return Document(_PLAIN_TEXT_RUN.sub(lambda run: edit("", run[0]), page.source))

    def has_more_text(self, page: Document, control_page: Document) -> bool:
        """Whether the page has words, away from the key, that the control's page lacks."""
        own = {_wording(text) for _, text in _text_runs(page) if not may_contain(text, self.key)}
        return bool(own - {"", *(_wording(text) for _, text in _text_runs(control_page))})

    def _swap(self, text: str) -> str:
        return replace_word(text, self.key, self.made_up)

    def _swap_in_url(self, encoded: str, decoded: str) -> str:
        return quote(self._swap(decoded), safe="") if may_contain(decoded, self.key) else encoded

    def _swap_in_json(self, body: JsonValue) -> JsonValue:
        if isinstance(body, dict):
            return {name: self._swap_in_json(value) for name, value in body.items()}
        if isinstance(body, list):
            return [self._swap_in_json(item) for item in body]
        return self._swap(body) if isinstance(body, str) else body


def suspect_block_page(check: HttpCheck, response: Response, url: str) -> str | None:
    """Why an answer that satisfies the check may still be an upstream proxy's block page.

    Such a page may have status 200 and repeat the URL. It goes unnoticed if it shows the expected
    text in another way, such as a query's value on its own, or if it fits a broad selector.
    """
    if check.json_ is not None or check.fields:
        return None
    if check.selector is None and check.contains is None:
        return f"a status alone may be the upstream proxy's own; {_BLOCK_PAGE_CURE}"
    page = Document.from_response(response)
    expected = [_unquote(text) for text in (check.text, check.contains) if text is not None]
    for text in [page.text] if check.selector is None else page.select(check.selector):
        rest = _remove_url(url, text)
        if all(contains_word(rest, value) for value in expected):
            return None
    doubt = "only the address matches, which an upstream proxy's block page repeats"
    return f"{doubt}; {_BLOCK_PAGE_CURE}"


def _candidate_keys(query: RecordQuery, expected: list[str]) -> list[str]:
    """The values by which the request may pick the record: the write's key, or else a guess."""
    record_id = list(query.path[-1:]) if query.is_record_page else []
    return (
        list(filter(query.requests, query.key.values()))
        or list(filter(query.requests, expected))
        or _those_within([*query.terms, *record_id], expected)
        or record_id
    )


def _those_within(words: list[str], texts: list[str]) -> list[str]:
    return [word for word in words if any(contains_word(text, word) for text in texts)]


def _make_up_key(key: str) -> str:
    """Keeps the key's shape, since a target may answer a malformed one in another way."""
    if isinstance(key, TypedText):
        has_year = any(value.value.startswith(_MADE_UP_YEAR) for value in key.values)
        made_up = key.made_up("2068" if has_year else _MADE_UP_YEAR, _MADE_UP_DIGITS)
        return made_up if made_up != key else _make_up_key(str(key))
    if len(re.findall("[0-9]", key)) > 6:
        return re.sub("[0-9]", lambda digit: digit[0].translate(_SHIFT_DIGITS), key, count=4)
    longer, has_number = re.subn("[0-9]+(?=[^0-9]*$)", _MADE_UP_DIGITS, key)
    return longer if has_number else key + _MADE_UP_DIGITS


def _text_runs(page: Document) -> list[tuple[str, str]]:
    """Each run of text, after the tag that holds it."""
    if page.is_html:
        return [(tags[0], text) for tags, text in page.text_runs()]
    return [("", run) for run in _PLAIN_TEXT_RUN.findall(page.source)]


def _wording(text: str) -> str:
    """A text without times, counts and request ids, which differ between any two answers."""
    return " ".join(word for word in re.findall(r"[\w-]+", text) if not re.search(r"\d", word))


def _remove_url(url: str, text: str) -> str:
    parts = urlsplit(url)
    pieces = [parts.netloc + parts.path, parts.path, f"?{parts.query}"]
    echoes = [re.escape(_unquote(piece)) for piece in pieces if len(piece) > 1]
    return re.sub("|".join(echoes), " ", _unquote(text), flags=re.IGNORECASE)


def _unquote(text: str) -> str:
    """Decodes a URL that may be quoted in JSON, or within another URL."""
    return normalize(unquote_plus(unquote_plus(text.replace("\\/", "/"))))
