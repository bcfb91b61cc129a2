"""The vault, which injects one run's secrets and scrubs them from what comes back."""

import asyncio
import re
import unicodedata
from collections.abc import Callable, Mapping
from contextlib import suppress

from deskfleet.actions import Action, Fill, Type
from deskfleet.http import AmbiguousRequest, UrlPattern, replace_in_field
from deskfleet.manifest import Task, placeholder
from deskfleet.screen import ScreenContext
from deskfleet.secrets._encodings import encoded_forms
from deskfleet.secrets._guessable import GuessableSecret, is_guessable
from deskfleet.secrets._injection import (
    PageCharsets,
    basic_auth_redactions,
    has_basic_credentials,
    header_has_placeholder,
    inject_into_header,
    may_type,
)
from deskfleet.secrets._responses import ResponseScrubber
from deskfleet.secrets._scrubber import SecretScrubber, TypedSecret
from deskfleet.secrets._sources import SecretError, fetch_secret, read_stored_secret
from deskfleet.settings import Settings
from deskfleet_network.proxy import Headers, Request, Response, ResponseFilter


class Vault:
    """One run's secrets: where each may be injected, and which values must be scrubbed.

    A value is fetched only when it is about to be used.
    """

    def __init__(self, task: Task, settings: Settings | None = None) -> None:
        self._settings = settings
        self._secrets = task.secrets
        self._urls = {n: UrlPattern.parse(s.url) for n, s in task.secrets.items() if s.url}
        self._charsets = PageCharsets()
        self._redactions: dict[bytes, bytes] = {}
        """Each encoded form of the unguessable values that were used, and its replacement."""
        self._typed: set[TypedSecret] = set()
        self._used: dict[str, str] = {}
        """The unguessable values that were used, and their placeholders."""
        self._guessable: dict[tuple[str, str], GuessableSecret] = {}
        """The guessable values that were used, by name and value."""
        self._resolved: dict[bytes, bytes] = {}
        """Each text that `resolve` returned, and the text that it was given."""
        self._responses = ResponseScrubber()
        self._stored: set[tuple[str, str]] = set()
        """Each name with every value that its variable or file has had, used or not."""
        self._read_stored(files=False)
        self.hosts = frozenset(url.host for url in self._urls.values())
        """The hosts that the proxy must inspect, to inject a secret."""

    async def reload_files(self) -> None:
        """Reads the secrets' files for scrubbing, since a host command can read or change them."""
        if any(secret.file for secret in self._secrets.values()):
            await asyncio.to_thread(self._read_stored, files=True)

    def on_response(self, request: Request, status: int, headers: Headers) -> ResponseFilter | None:
        """Notes a page's charset, and returns a filter if it may echo a guessable secret."""
        names = self._secrets_in_request(request) if self._guessable else []
        placeholders = set(map(placeholder, names))
        carried = [each for each in self._guessable.values() if each.placeholder in placeholders]
        self._charsets.observe_response(request, headers)
        return self._responses.filter_for(request, Response(status, headers), carried)

    def has_placeholder(self, request: Request) -> bool:
        """Whether a placeholder is in its own field or header, at its own address."""
        return bool(self._secrets_in_request(request))

    def may_go_in_body(self, request: Request) -> bool:
        """Whether a secret's field is at this address, so that the body must be read."""
        return any(self._secrets[n].field and url.matches(request) for n, url in self._urls.items())

    def secrets_in_fields(self, request: Request) -> list[str]:
        """The secrets whose placeholders are in their own fields of this request."""
        return [name for name in self._secrets_in_request(request) if self._secrets[name].field]

    def secrets_in_basic_auth(self, request: Request) -> list[str]:
        """The secrets whose placeholders are in this request's Basic credentials."""
        names = self._secrets_in_request(request) if has_basic_credentials(request) else []
        return [n for n in names if (self._secrets[n].header or "").lower() == "authorization"]

    async def inject(self, request: Request) -> Request:
        """The request with the real value for each placeholder that is in its own place."""
        charset = self._charsets.of_referrer(request)
        for name in self._secrets_in_request(request):
            request = self._inject_value(request, name, await self._fetch(name, charset), charset)
        return request

    def redactions(self) -> Mapping[bytes, bytes]:
        """What the proxy replaces in every response. A mapping once returned never changes."""
        return self._redactions

    async def resolve(self, text: str, encode: Callable[[str], str] = str) -> str:
        """Replaces placeholders with values, each passed through `encode`, for the host's own use.

        The result must never reach a guest or a log.
        """
        resolved = text
        for name in self._secrets_in_text(text):
            value = await self._fetch(name)
            if not is_guessable(value):
                self._add_redactions(encoded_forms(encode(value), placeholder(name)))
            resolved = resolved.replace(placeholder(name), encode(value))
        if resolved != text and not is_guessable(resolved):
            self._resolved[resolved.encode()] = text.encode()
        return resolved

    def scrub(self, text: str) -> str:
        """Scrubs a detail, a field or an answer, any of which may quote a site's data."""
        if typed := next((each for each in self._typed if each.value == text), None):
            return typed.placeholder
        redactions, guessable = self._all_known()
        return SecretScrubber(redactions | self._resolved, self._typed, self._used, guessable)(text)

    def scrub_output(self, text: str) -> str:
        """Scrubs a host command's errors, which may show a guessable value with no label."""
        for secret in self._all_known()[1]:
            text = secret.scrub_word(text)
        return self.scrub(text)

    def page_scrubber(self) -> SecretScrubber:
        """A scrubber for what is read from a page.

        It leaves out guessable values that were only sent, whose echoes the proxy has replaced.
        """
        values = {each.value for each in self._typed}
        typed = [each for each in self._guessable.values() if each.value in values]
        return SecretScrubber(self._all_known()[0], self._typed, self._used, typed)

    def must_split(self, action: Action) -> bool:
        """Whether a keyboard secret follows a Tab or Return, so the focus must be read again."""
        if not isinstance(action, Type):
            return False
        _, rest = _split_at_focus_change(action.text)
        return any(self._secrets[name].into == "keyboard" for name in self._secrets_in_text(rest))

    async def inject_keystrokes(self, action: Action, context: ScreenContext) -> Action:
        """The action with real values, for the guest. Only the original is gated or logged."""
        match action:
            case Type():
                text, rest = _split_at_focus_change(action.text)
                text = await self._inject_text(text, context)
                return action.model_copy(update={"text": text + rest})
            case Fill(value=str() as text):
                return action.model_copy(update={"value": await self._inject_text(text, context)})
        return action

    def _inject_value(self, request: Request, name: str, value: str, charset: str) -> Request:
        secret = self._secrets[name]
        try:
            if not secret.header:
                field = secret.field or ""
                return replace_in_field(request, field, placeholder(name), value, charset)
            injected = inject_into_header(request, secret.header, placeholder(name), value)
            self._add_redactions(basic_auth_redactions(injected, request, secret.header))
            return injected
        except ValueError as error:
            place = secret.header or secret.field
            raise SecretError(f"The secret `{name}` cannot go in {place}: {error}.") from None

    async def _inject_text(self, text: str, context: ScreenContext) -> str:
        for name in self._secrets_in_text(text):
            if may_type(self._secrets[name], context):
                value = await self._fetch(name)
                if any(unicodedata.category(character) == "Cc" for character in value):
                    raise SecretError(
                        f"The secret `{name}` cannot be typed: it holds a control character.",
                        "Its value must be one line, without tabs.",
                    )
                label = context.focus.name if context.focus else ""
                self._typed.add(TypedSecret(value, placeholder(name), label))
                text = text.replace(placeholder(name), value)
        return text

    def _secrets_in_text(self, text: str) -> list[str]:
        return [name for name in self._secrets if placeholder(name) in text]

    def _secrets_in_request(self, request: Request) -> list[str]:
        for_this_url = (name for name, url in self._urls.items() if url.matches(request))
        return [name for name in for_this_url if self._is_in_place(name, request)]

    def _is_in_place(self, name: str, request: Request) -> bool:
        secret = self._secrets[name]
        if secret.header:
            return header_has_placeholder(request, secret.header, placeholder(name))
        field, charset = secret.field or "", self._charsets.of_referrer(request)
        try:
            return replace_in_field(request, field, placeholder(name), "", charset) != request
        except AmbiguousRequest:
            return False

    async def _fetch(self, name: str, charset: str = "utf-8") -> str:
        """Fetches a value, and remembers it for scrubbing."""
        value = await fetch_secret(name, self._secrets[name])
        if is_guessable(value):
            field = self._secrets[name].field
            self._guessable[name, value] = GuessableSecret(value, placeholder(name), field, charset)
        else:
            self._used[value] = placeholder(name)
            self._add_redactions(encoded_forms(value, placeholder(name), charset))
        return value

    def _add_redactions(self, more: Mapping[bytes, bytes]) -> None:
        """Makes a new mapping, since the proxy may still be using the old one."""
        self._redactions = {**self._redactions, **more}

    def _all_known(self) -> tuple[dict[bytes, bytes], list[GuessableSecret]]:
        """Includes unused values, since a host command can read the same variables and files."""
        redactions, guessable = dict(self._redactions), dict(self._guessable)
        for name, value in self._stored:
            if not is_guessable(value):
                redactions |= encoded_forms(value, placeholder(name))
            elif (name, value) not in guessable:
                field = self._secrets[name].field
                guessable[name, value] = GuessableSecret(value, placeholder(name), field)
        return redactions, list(guessable.values())

    def _read_stored(self, *, files: bool) -> None:
        for name, secret in self._secrets.items():
            if secret.file if files else secret.env:
                with suppress(SecretError):
                    self._stored = self._stored | {(name, read_stored_secret(name, secret))}


def _split_at_focus_change(text: str) -> tuple[str, str]:
    """Splits at the first Tab or Return, after which the focus could be anywhere."""
    end = len(re.split("[\t\n]", text)[0])
    return text[:end], text[end:]
