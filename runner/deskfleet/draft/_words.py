"""What the names of fields, calls and addresses suggest."""

import re

from deskfleet.http import is_graphql_query
from deskfleet.writes import ParsedRequest

_READS = {
    *("autocomplete", "browse", "calculate", "check", "count", "exists", "fetch", "filter"),
    *("find", "get", "list", "load", "lookup", "onchange", "options", "ping", "poll", "preview"),
    *("query", "read", "resources", "search", "select", "show", "suggest", "suggestions"),
    *("review", "typeahead", "validate", "version", "view", "views"),
}
_CHANGES = {
    *("add", "apply", "approve", "book", "cancel", "clear", "close", "commit", "confirm", "copy"),
    *("create", "delete", "destroy", "edit", "import", "in", "insert", "logoff", "logout", "mark"),
    *("new", "out", "pay", "place", "post", "put", "register", "remove", "renew", "reset"),
    *("retire", "save", "send", "set", "signout", "store", "submit", "unlink", "update", "upload"),
    *("upsert", "write", "accept", "archive", "assign", "complete", "duplicate", "generate"),
    *("lock", "merge", "modify", "move", "print", "publish", "refund", "reject", "release"),
    *("replace", "reserve", "resolve", "ship", "start", "sync", "toggle", "void"),
}
_DOES_MORE = {"and", "or", "next"}
"""As in `findAndModify`, `get_or_create` and `get_next_number`."""
_OF_A_RECORD = {"change", "detail", "details", "history", "items", "json", "lines", "summary"}
"""Beside the reads, what may follow a key in the address of a page that only shows its record."""
_SAME = {
    "qty": "quantity",
    "ref": "reference",
    **dict.fromkeys(("no", "nr", "num"), "number"),
    **dict.fromkeys(("client", "party", "partner"), "customer"),
}
_WORD = re.compile(r"[A-Z]+(?![a-z])|[^\W\d_][^\W\d_A-Z]*")
_SECRET_NAME = re.compile(
    "csrf|xsrf|token|nonce|viewstate|eventvalidation|sess(ion)?_?(id|key)|^sid$|api_?key|secret"
    "|signature|^auth$|authorization|cookie",
    re.IGNORECASE,
)
_RANDOM = re.compile(r"(?=[\w+/=-]*\d[\w+/=-]*\d)(?=[\w+/=-]*[A-Za-z])[\w+/=-]{20,}", re.ASCII)
_ACTION_FIELD = re.compile(r"[@_]?(action|do|op|cmd|command)", re.IGNORECASE)
_ACTION = re.compile(r"[A-Za-z_][A-Za-z_./-]{0,59}")
_ID_SEGMENT = re.compile(r"\d+|(?=.*\d)[0-9a-f-]{8,}", re.IGNORECASE)


def words(name: str) -> list[str]:
    """The words of `unitPrice`, `unit_price` or `Unit price`, in lower case."""
    return [word.lower() for word in _WORD.findall(name)]


def are_alike(name: str, other: str) -> bool:
    """Whether two names share a word, as `price 1` and `unit_price` do."""
    ours, theirs = ({_SAME.get(word, word) for word in words(each)} for each in (name, other))
    return any(
        a == b or (len(min(a, b, key=len)) > 3 and (a in b or b in a)) for a in ours for b in theirs
    )


def last_name(dotted: str) -> str:
    """The last part of a field's name that is no index, as `qty` is of `lines[0][qty]`."""
    return next((part for part in re.split(r"[.\[\]/:$]", dotted)[::-1] if words(part)), "")


def name_of(call: ParsedRequest) -> dict[str, str]:
    """The field that names a call: an RPC's method, or else one such as a form's `action`."""
    named = (
        {name: text}
        for name, text in call.fields
        if _ACTION_FIELD.fullmatch(name) and _ACTION.fullmatch(text) and len(call.values(name)) == 1
    )
    return call.call_name or next(named, {})


def action_of(call: ParsedRequest) -> str:
    """The name of what a request asks for: its call's, or else the end of its path."""
    return last_name(next(iter(name_of(call).values()), call.path))


def names_a_change(name: str) -> bool:
    return not _CHANGES.isdisjoint(words(name))


def is_read(call: ParsedRequest) -> bool:
    """Whether a request changes nothing, by its method or by its name."""
    if not call.unsafe_methods:
        return True
    if call.method != "POST" or call.parse_error or call.method_overrides or call.is_mutation:
        return False
    if is_graphql_query(call.request):
        return True
    name = action_of(call)
    if words(name)[:2] == ["on", "change"]:
        return True
    named = words(name)
    is_named_so = not _READS.isdisjoint(named[:1] + named[-1:]) or "search" in named
    return is_named_so and _DOES_MORE.isdisjoint(named) and not names_a_change(name)


def only_shows(segment: str) -> bool:
    """Whether a segment after a record's key in a path surely names no action on it."""
    return set(words(segment)) <= _READS | _OF_A_RECORD


def is_credential(name: str, value: str) -> bool:
    """Whether a field looks like a token, by its name or by a long random value."""
    return bool(_SECRET_NAME.search(last_name(name)) or looks_random(value))


def looks_random(text: str) -> bool:
    return any(
        len(part) >= 16 or re.fullmatch("[0-9a-f-]{32,}", found, re.IGNORECASE)
        for found in _RANDOM.findall(text)
        for part in re.split("[_/=-]", found)
    )


def is_site_id(segment: str) -> bool:
    """Whether a segment of a path is an id or a token that the site has made."""
    return bool(_ID_SEGMENT.fullmatch(segment)) or looks_random(segment)
