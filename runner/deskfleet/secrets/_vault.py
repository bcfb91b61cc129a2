"""One run's secrets: where each may go, and which values have been out."""

import re
import unicodedata
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress

from deskfleet.actions import Action, Fill, Type
from deskfleet.forms import Unreadable, UrlPattern, with_field
from deskfleet.manifest import Task, placeholder
from deskfleet.screen import Context
from deskfleet.secrets._echoes import echoes
from deskfleet.secrets._headers import in_header, with_header_value
from deskfleet.secrets._keyboard import may_type
from deskfleet.secrets._pages import PageCharsets
from deskfleet.secrets._scrubber import Scrubber
from deskfleet.secrets._sources import SecretError, fetch, stored_value
from deskfleet_network.proxy import Request


class Vault:
    def __init__(self, task: Task) -> None:
        self._secrets = task.secrets
        self._addresses = {n: UrlPattern.parse(s.url) for n, s in task.secrets.items() if s.url}
        self._charsets = PageCharsets()
        self._hidden: dict[bytes, bytes] = {}
        self._typed: dict[str, str] = {}
        self._used: dict[str, str] = {}
        self.hosts = frozenset(address.host for address in self._addresses.values())

    def saw(self, request: Request, response_headers: Iterable[tuple[str, str]]) -> None:
        """Learn a page's character set, for when its form is sent."""
        self._charsets.note(request, response_headers)

    def carries(self, request: Request) -> bool:
        """Whether a placeholder is in its own field or header, at its own address."""
        return bool(self._carried(request))

    async def swap(self, request: Request) -> Request:
        charset = self._charsets.behind(request)
        for name in self._carried(request):
            secret, value = self._secrets[name], await self._use(name, charset)
            try:
                if secret.header:
                    request = with_header_value(request, secret.header, placeholder(name), value)
                elif secret.field:
                    request = with_field(request, secret.field, placeholder(name), value, charset)
            except ValueError as error:
                place = secret.header or secret.field
                raise SecretError(f"The secret `{name}` cannot go in {place}: {error}.") from None
        return request

    def hidden(self) -> Mapping[bytes, bytes]:
        """The spellings of every value used so far. An earlier result never changes."""
        return self._hidden

    async def reveal(self, text: str, encode: Callable[[str], str] = str) -> str:
        """For the host's own requests and commands. The result must not reach a guest or a log."""
        for name in self._named_in(text):
            value = encode(await self._use(name))
            self._hidden = self._hidden | echoes(value, placeholder(name))
            text = text.replace(placeholder(name), value)
        return text

    def scrub(self, text: str) -> str:
        return self.scrubber()(text)

    def scrubber(self) -> Callable[[str], str]:
        """Unused values go too, since a host command can read the same variables and files."""
        hidden = dict(self._hidden)
        for name, secret in self._secrets.items():
            if secret.command is None:
                with suppress(SecretError):
                    hidden |= echoes(stored_value(name, secret), placeholder(name))
        return Scrubber(hidden, self._typed, self._used)

    def needs_pieces(self, action: Action) -> bool:
        """Whether a keyboard secret follows a Tab or Return, and so needs a fresh context."""
        later = self._named_in(_split(action.text)[1]) if isinstance(action, Type) else []
        return any(self._secrets[name].into == "keyboard" for name in later)

    async def for_keyboard(self, action: Action, context: Context) -> Action:
        """What to send to the guest. The model's action is the one to judge and to record."""
        match action:
            case Type():
                text, rest = _split(action.text)
                return action.model_copy(update={"text": await self._typing(text, context) + rest})
            case Fill(value=str() as text):
                return action.model_copy(update={"value": await self._typing(text, context)})
        return action

    async def _typing(self, text: str, context: Context) -> str:
        for name in self._named_in(text):
            if may_type(self._secrets[name], context):
                value = await self._use(name)
                if any(unicodedata.category(character) == "Cc" for character in value):
                    raise SecretError(
                        f"The secret `{name}` cannot be typed: it holds a control character.",
                        "Its value must be one line, without tabs.",
                    )
                self._typed[value] = placeholder(name)
                text = text.replace(placeholder(name), value)
        return text

    def _named_in(self, text: str) -> list[str]:
        return [name for name in self._secrets if placeholder(name) in text]

    def _carried(self, request: Request) -> list[str]:
        here = (name for name, address in self._addresses.items() if address.matches(request))
        return [name for name in here if self._is_in_place(name, request)]

    def _is_in_place(self, name: str, request: Request) -> bool:
        secret, mark = self._secrets[name], placeholder(name)
        if secret.header:
            return in_header(request, secret.header, mark)
        try:
            charset = self._charsets.behind(request)
            return with_field(request, secret.field or "", mark, "", charset) != request
        except Unreadable:
            return False

    async def _use(self, name: str, charset: str = "utf-8") -> str:
        value = await fetch(name, self._secrets[name])
        self._used[value] = placeholder(name)
        self._hidden = self._hidden | echoes(value, placeholder(name), charset)
        return value


def _split(text: str) -> tuple[str, str]:
    """At the first Tab or Return. After that the focus could be anywhere, even the address bar."""
    end = len(re.split("[\t\n]", text)[0])
    return text[:end], text[end:]
