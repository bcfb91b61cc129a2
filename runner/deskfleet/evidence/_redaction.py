"""Keeps secrets and typed text out of the audit log.

An action's own text is logged as a length and a keyed hash. The same text can come back in a URL,
a host name or an error, so it is also scrubbed from every event field that is not `Trusted`.
"""

import hmac
import re
from collections.abc import Callable, Iterable
from dataclasses import replace
from http import HTTPMethod
from typing import Any, TypeVar
from urllib.parse import urlsplit

from deskfleet.actions import (
    HISTORY_MOVES,
    Action,
    Fill,
    Find,
    Hold,
    Key,
    Locator,
    Navigate,
    Point,
    Region,
    RunScript,
    Size,
    Type,
    Upload,
    locator_of,
    text_typed_by,
    without_ctrl,
)
from deskfleet.evidence._codec import field_markers
from deskfleet.evidence._typed_text import Stream, TypedTextScrubber
from deskfleet.evidence.events import (
    ABSENT,
    AbsentType,
    AuditEvent,
    HashedText,
    LoggedAction,
    LoggedElement,
    ScrubQuoted,
    Trust,
)

_QUOTED_OR_URL = r'"(?:[^"\\]|\\.)*"|https?://\S+'
_URL_WITH_QUERY = re.compile(r"(https?://[^\s?#]{0,4096})[?#]\S+", re.IGNORECASE)
_HTTP_METHODS = frozenset(method.value for method in HTTPMethod)
_UNLOGGED_FIELDS = ("wait", "choose", "plain", "into", "pattern", "append", "partial")
_ONE_WORD_ROLE = re.compile("[A-Za-z-]{1,32}")

_Event = TypeVar("_Event", bound=AuditEvent)


class Redactor:
    """Hashes and scrubs one run's text. It remembers what the run has typed, in memory only."""

    def __init__(
        self,
        key: bytes,
        run: str,
        allowed_hosts: Iterable[str] = (),
        scrub_secrets: Callable[[str], str] = str,
        input_names: Iterable[str] = (),
    ) -> None:
        """The manifest's `allowed_hosts` and `input_names` stay readable even if they are typed."""
        self._key = key
        self._run = run
        self._scrub_secrets = scrub_secrets
        self._input_names = frozenset(input_names)
        hosts = (re.sub(r"^[*.]+|:[\d*]+$", "", entry) for entry in allowed_hosts)
        self._typed = TypedTextScrubber(filter(None, hosts))

    def remember(self, action: Action, stream: Stream) -> None:
        """Scrub what this action types from now on. A URL to navigate to counts as typed.

        So do the texts that choose a record, which are a row's values.
        """
        if locator := locator_of(action):
            for text in locator.within_texts:
                self._typed.add(text)
        match action:
            case Type():
                self._typed.add(action.text, stream)
            case Fill(value=str() as text) | RunScript(code=text):
                self._typed.add(text, stream)
            case Navigate() if action.url not in HISTORY_MOVES:
                self._typed.add(action.url, stream)
            case Key(keys=("BackSpace",)):
                self._typed.backspace(action.repeat, stream)
            case Key():
                self._typed.add(_typed_characters(action) * action.repeat, stream)
            case Hold():
                self._typed.add(_typed_characters(action), stream)

    def scrub(self, text: str) -> str:
        """The text without secrets, what was typed so far, or the query of any URL in it."""
        return self._typed.scrub(_URL_WITH_QUERY.sub(r"\1", self._scrub_secrets(text)))

    def scrub_event(self, event: _Event) -> _Event:
        """A copy of the event, with each field scrubbed as its annotation says."""
        scrubbed: _Event = self._scrub_fields(event)
        return scrubbed

    def hash_text(self, text: str, step: int) -> HashedText:
        """The text's length and HMAC.

        It is keyed because a plain hash of a PIN is no secret, and salted with the step so that two
        presses of one key do not look alike.
        """
        message = f"{self._run}\0{step}\0{text}".encode(errors="surrogatepass")
        return HashedText(length=len(text), hmac=hmac.digest(self._key, message, "sha256").hex())

    def redact_action(self, action: Action, step: int, role: str | None = None) -> LoggedAction:
        """The action with its text hashed. `role` is what the guest calls its element."""
        values = {k: v for k, v in vars(action).items() if k not in _UNLOGGED_FIELDS}
        locator = locator_of(action)
        values["element"] = self._redact_element(locator, step, role) if locator else ABSENT
        match action:
            case Type():
                values["text"] = self.hash_text(action.text, step)
            case Key() | Hold() if typed := _typed_characters(action):
                values["keys"] = self.hash_text(typed, step)
            case Fill(value=str() as value):
                values["value"] = self.hash_text(value, step)
            case RunScript():
                values["code"] = self.hash_text(action.code, step)
            case Find():
                values["query"] = self.hash_text(action.query, step)
            case Navigate() if action.url not in HISTORY_MOVES:
                values["url"] = redact_url(action.url)
                values["hmac"] = self.hash_text(action.url, step).hmac
            case Upload():
                values["files"] = tuple(self._redact_file(file, step) for file in action.files)
        return LoggedAction(**values)

    def _redact_element(self, locator: Locator, step: int, role: str | None) -> LoggedElement:
        """A page can put any text in a role, so the guest's is kept only if it is one word."""
        values = locator.model_dump(exclude_none=True)
        for key in values.keys() & {"name", "label", "column"}:
            values[key] = self.hash_text(values[key], step)
        if locator.within:
            values["within"] = tuple(self.hash_text(text, step) for text in locator.within_texts)
        if locator.role is None and role and _ONE_WORD_ROLE.fullmatch(role):
            values["found_role"] = role
        return LoggedElement(**values)

    def _redact_file(self, path: str, step: int) -> str | HashedText:
        """A name that is not one of the task's inputs is the model's own text."""
        name = path.rpartition("/")[2]
        return name if name in self._input_names else self.hash_text(path, step)

    def _scrub_fields(self, instance: Any) -> Any:
        changes: dict[str, object] = {}
        for name, markers in field_markers(instance.__class__).items():
            value = getattr(instance, name)
            match markers:
                case (Trust(when),) if when(instance):
                    continue
                case (ScrubQuoted(host),) if isinstance(value, str):
                    changes[name] = self._scrub_quoted(value, host(instance))
                case _:
                    changes[name] = self._scrub_value(value)
        return replace(instance, **changes)

    def _scrub_value(self, value: object) -> object:
        match value:
            case None | int() | float() | AbsentType() | Point() | Size() | Region():
                return value
            case str():
                return value if value in _HTTP_METHODS else self.scrub(value)
            case tuple() | list():
                return tuple(map(self._scrub_value, value))
            case _:  # anything but a dataclass raises here, and so is never logged unscrubbed
                return self._scrub_fields(value)

    def _scrub_quoted(self, sentence: str, host: str) -> str:
        untrusted = _QUOTED_OR_URL + (rf"|(?<![\w-]){re.escape(host)}(?![\w-])" if host else "")
        return re.sub(untrusted, lambda found: self.scrub(found[0]), sentence)


def redact_url(url: str) -> str:
    """The URL without credentials, query or fragment. Of one that is not HTTP, only the scheme."""
    try:
        parts = urlsplit(url)
    except ValueError:
        return "invalid:"
    if parts.scheme not in ("http", "https"):
        return f"{parts.scheme}:"
    return f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{parts.path}"


def _typed_characters(action: Key | Hold) -> str:
    return text_typed_by(without_ctrl(action.keys) or action.keys)
