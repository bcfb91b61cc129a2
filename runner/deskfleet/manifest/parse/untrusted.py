"""Where a column may stand when its rows are untrusted, as a job's are.

Such a row gives data: text to enter, values to compare, and parts of an address below a fixed
host. It is an allow-list, so a key that is added later takes no column until it is listed here.
"""

import re
from collections.abc import Iterator, Sequence

from deskfleet.manifest.parse.errors import ManifestError
from deskfleet.manifest.parse.value_template import ColumnUse
from deskfleet.manifest.rows import Row
from deskfleet.manifest.spec.base import KeyPath
from deskfleet.manifest.spec.paths import below_home

_FIXED_HOST = re.compile(r"https?://[^/?#\\\s]+[/?#]", re.IGNORECASE)
_KEYS_IN_TEXT = re.compile(r"[\x00-\x1f\x7f]")
_COMPARED = ("json", "contains", "text", "fields", "selector", "lines", "equals", "matches")
_FIXED = "Write the value in the manifest."
_HOST = "Write the host in the manifest, like `https://erp.example/orders/${number}`."
_FOLDER = "Write the folder in the manifest, like `Downloads/${number}.pdf`."
_COMMAND = (
    'Pass it in a variable whose name starts with `ROW_`, like `env: {ROW_ORDER: "${order}"}`, '
    "to a program that treats it as untrusted."
)


def forbidden_uses(uses: Sequence[ColumnUse]) -> Iterator[ManifestError]:
    """An error for each column that would let a row choose a host, file, secret or control."""
    for use in uses:
        if cure := _cure(use):
            cause = f"`${{{use.column}}}` cannot stand here, since a job's rows are untrusted"
            yield use.node.error(cause, cure)


def keys_in_typed_text(uses: Sequence[ColumnUse], lines: Sequence[Row]) -> Iterator[ManifestError]:
    """An error for each cell that a script types, and that would press Tab, Enter or the like."""
    for use in uses:
        if use.keys[:2] == ("model", "turns") and use.keys[-1] == "text":
            row = lines[use.node.loop_index or 0]
            if _KEYS_IN_TEXT.search(row.values.get(use.column, "\n")):
                cause = "holds a tab, line break or control character, which would press a key"
                at = row.location
                yield ManifestError(at, cause, "Remove it.", use.column, at, use.column)


def _cure(use: ColumnUse) -> str | None:
    """None if the column may stand there."""
    if use.in_key:
        is_field = use.keys[0] == "writes" and use.keys[2:3] == ("require",) and use.prefix
        return None if is_field or use.keys[0] == "inputs" else _FIXED
    match use.keys:
        case ("id",) | ("prompt", *_):
            return None
        case ("outputs", _):
            return None if "/" in below_home(use.prefix) else _FOLDER
        case ("lock",):
            return None if use.prefix else "Start it in the manifest, like `customer-${customer}`."
        case ("start_url",) | ("writes", _, "match", "url") | ("model", "turns", *_, "url"):
            return _address_cure(use)
        case ("model", "turns", *_, "text" | "value" | "say" | "query"):
            return None
        case ("model", "turns", *rest) if "element" in rest:
            named = rest[rest.index("element") + 1 :][:1]
            return None if named in (["name"], ["label"], ["within"], ["column"]) else _FIXED
        case ("writes", _, "key" | "require" | "repeated", *_):
            return None
        case ("verify", _, *rest) | ("writes", _, "receipt" | "before", *rest):
            return _check_cure(tuple(rest), use)
        case ("setup" | "teardown", _, *rest):
            return _command_cure(tuple(rest))
    return _FIXED


def _check_cure(keys: KeyPath, use: ColumnUse) -> str | None:
    match keys:
        case ("http", "url"):
            return _address_cure(use)
        case ("http", "body" | "form", *_, "method" | "_method" | "action"):
            return _FIXED
        case ("http", "body" | "form", _, *_) | ("page", "url") | ("file", "name" | "sha256"):
            return None
        case (_, "capture", _, "selector" | "pattern"):
            return None
        case (_, str(key), *_) if key in _COMPARED:
            return None
        case ("command", *rest):
            return _command_cure(tuple(rest))
    return _FIXED


def _command_cure(keys: KeyPath) -> str | None:
    """An argument may be a path, an address or code to its program, and so may a known variable."""
    match keys:
        case ("env", str(name)) if name.startswith("ROW_"):
            return None
    return _COMMAND


def _address_cure(use: ColumnUse) -> str | None:
    return None if _FIXED_HOST.match(use.prefix) else _HOST
