"""The vault, which injects one run's secrets and scrubs them from what comes back."""

import asyncio
import re
import unicodedata
from collections.abc import Callable, Mapping

from deskfleet.actions import Action, Fill, Type
from deskfleet.http import UrlPattern
from deskfleet.manifest import Task, placeholder
from deskfleet.screen import FieldRules, ScreenContext
from deskfleet.secrets._encodings import encoded_forms
from deskfleet.secrets._errors import SecretError
from deskfleet.secrets._guessable import is_guessable
from deskfleet.secrets._injection import (
    PageCharsets,
    basic_auth_redactions,
    has_basic_credentials,
    may_type,
)
from deskfleet.secrets._known_values import KnownValues
from deskfleet.secrets._mangling import Mangling
from deskfleet.secrets._placeholders import Placeholders
from deskfleet.secrets._places import Place
from deskfleet.secrets._responses import ResponseScrubber
from deskfleet.secrets._scrubber import TypedSecret
from deskfleet.secrets._sources import fetch_secret
from deskfleet.secrets._totp import Seed, unused_code
from deskfleet.settings import Settings
from deskfleet_network.proxy import Headers, Request, Response, ResponseFilter

_CODE = re.compile("[0-9]{4,10}")


class Vault(KnownValues):
    """One run's secrets: where each may be injected, and which values must be scrubbed.

    A value is fetched only when it is about to be used.
    """

    def __init__(self, task: Task, settings: Settings | None = None) -> None:
        """`settings` name the database in which a TOTP code is claimed."""
        super().__init__(task.secrets)
        self._settings = settings
        self.placeholders = Placeholders(task)
        self.code_lock = asyncio.Lock()
        """Held while a request with a one-time code waits for the code, and for its answer."""
        self.before_typing: Callable[[str], None] = lambda name: None
        """Is given a keyboard secret's name before its value is fetched, and may raise."""
        self._last_places: tuple[Request | None, list[Place]] = None, []
        self._printed_codes: set[str] = set()
        self._urls = {n: UrlPattern.parse(s.url) for n, s in task.secrets.items() if s.url}
        self._charsets = PageCharsets()
        self._responses = ResponseScrubber()
        self.hosts = frozenset(url.host for url in self._urls.values())
        """The hosts that the proxy must inspect, to inject a secret."""

    def set_place(self, name: str, url: str, field: str) -> None:
        """Gives its one place to a secret that has none, once a draft has seen where it goes."""
        assert not self.secrets[name].url, "a secret's place never changes"
        placed = self.secrets[name].model_copy(update={"url": url, "field": field})
        self.secrets = {**self.secrets, name: placed}
        self._urls[name], self._last_places = UrlPattern.parse(url), (None, [])

    def on_response(self, request: Request, status: int, headers: Headers) -> ResponseFilter | None:
        """Notes a page's charset, and returns a filter if it may echo a guessable secret."""
        names = self.secrets_in_request(request) if self._guessable else []
        placeholders = set(map(placeholder, names))
        carried = [each for each in self._guessable.values() if each.placeholder in placeholders]
        self._charsets.observe_response(request, headers)
        return self._responses.filter_for(request, Response(status, headers), carried)

    def secrets_in_request(self, request: Request) -> list[str]:
        """The secrets whose placeholders are in their own places, at their own address."""
        return [place.name for place in self._places(request) if place.is_filled]

    def has_placeholder(self, request: Request) -> bool:
        """Whether a placeholder is in its own field or header, at its own address."""
        return bool(self.secrets_in_request(request))

    def may_go_in_body(self, request: Request) -> bool:
        """Whether a secret's field is at this address, so that the body must be read."""
        return any(self.secrets[n].field and url.matches(request) for n, url in self._urls.items())

    def is_code(self, name: str) -> bool:
        """Whether a secret is a one-time code: from `totp`, or a command that has printed one.

        A number that the page sends again without its being entered again is a lasting PIN.
        """
        is_printed = name in self._printed_codes and name not in self.placeholders.resent
        return is_printed or bool(self.secrets[name].totp)

    def find_mangled(self, request: Request) -> tuple[str, Mangling] | None:
        """A secret whose placeholder this request holds in a changed form, and the change."""
        return next(((p.name, how) for p in self._places(request) if (how := p.mangling)), None)

    def with_placeholders(self, request: Request) -> Request:
        """The request as the manifest would describe it, with no placeholder shaped to a field."""
        for name in self.secrets_in_fields(request):
            request = self._place(name, request).with_placeholder()
        return request

    def secrets_in_fields(self, request: Request) -> list[str]:
        """The secrets whose placeholders are in their own fields of this request."""
        return [name for name in self.secrets_in_request(request) if self.secrets[name].field]

    def secrets_in_basic_auth(self, request: Request) -> list[str]:
        """The secrets whose placeholders are in this request's Basic credentials."""
        names = self.secrets_in_request(request) if has_basic_credentials(request) else []
        return [n for n in names if (self.secrets[n].header or "").lower() == "authorization"]

    async def inject(self, request: Request) -> Request:
        """The request with the real value for each placeholder that is in its own place."""
        charset, names = self._charsets.of_referrer(request), self.secrets_in_request(request)
        names.sort(key=self.is_code)  # a code is made last, so that it is fresh
        values = {name: await self._fetch(name, charset) for name in names}
        injected = request
        for name in names:
            injected = self._inject_values(injected, name, values)
            if header := self.secrets[name].header:
                self._add_redactions(basic_auth_redactions(injected, request, header))
            self.placeholders.note_sent(name)
        return injected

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

    def must_split(self, action: Action, context: ScreenContext) -> bool:
        """Whether a secret follows a Tab or Return, and how it is typed depends on the focus."""
        if not isinstance(action, Type):
            return False
        names = self._secrets_in_text(_split_at_focus_change(action.text)[1])
        in_page = context.page is not None and context.modal is None
        return any(in_page or self.secrets[name].into == "keyboard" for name in names)

    async def shape(self, name: str, rules: FieldRules) -> str:
        """The secret's placeholder in a form that passes a field's rules."""
        digits = (await self._fetch_seed(name)).digits if self.secrets[name].totp else None
        return await asyncio.to_thread(self.placeholders.shape, name, rules, digits)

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

    def _inject_values(self, request: Request, name: str, values: Mapping[str, str]) -> Request:
        """Injects a secret, and at once those that share its place, which may touch it."""
        secret = self.secrets[name]
        sharing = {
            other: value
            for other, value in values.items()
            if (self.secrets[other].field, self.secrets[other].header)
            == (secret.field, secret.header)
        }
        try:
            return self._place(name, request).put(sharing)
        except ValueError as error:
            place = secret.header or secret.field
            raise SecretError(f"The secret `{name}` cannot go in {place}: {error}.") from None

    async def _inject_text(self, text: str, context: ScreenContext) -> str:
        for name in self._secrets_in_text(text):
            if may_type(self.secrets[name], context):
                self.before_typing(name)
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
        return [name for name in self.secrets if placeholder(name) in text]

    def _place(self, name: str, request: Request) -> Place:
        charset = self._charsets.of_referrer(request)
        return Place(name, self.secrets[name], request, charset, self.placeholders)

    def _places(self, request: Request) -> list[Place]:
        """Kept for the last request, which is asked about several times and may be large."""
        if self._last_places[0] is not request:
            names = (name for name, url in self._urls.items() if url.matches(request))
            self._last_places = request, [self._place(name, request) for name in names]
        return self._last_places[1]

    async def _fetch_seed(self, name: str) -> Seed:
        text = await fetch_secret(name, self.secrets[name])
        seed = Seed.parse(name, text)
        self._remember(name, text)
        self._remember(name, seed.key)
        return seed

    async def _fetch(self, name: str, charset: str = "utf-8") -> str:
        """Fetches a value, and remembers it for scrubbing."""
        secret = self.secrets[name]
        if not secret.totp:
            value = await fetch_secret(name, secret)
        elif self._settings:
            value = await unused_code(await self._fetch_seed(name), self._settings)
        else:
            raise SecretError(f"The secret `{name}` has no database in which to claim a code.")
        if secret.command and secret.field and _CODE.fullmatch(value):
            self._printed_codes.add(name)
        self._remember(name, value, charset)
        return value


def _split_at_focus_change(text: str) -> tuple[str, str]:
    """Splits at the first Tab or Return, after which the focus could be anywhere."""
    end = len(re.split("[\t\n]", text)[0])
    return text[:end], text[end:]
