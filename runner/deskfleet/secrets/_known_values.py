"""The secrets' values that a run has come to know, and so must scrub."""

import asyncio
from collections.abc import Callable, Mapping
from contextlib import suppress

from deskfleet.manifest import Secret, placeholder
from deskfleet.secrets._encodings import encoded_forms
from deskfleet.secrets._errors import SecretError
from deskfleet.secrets._guessable import GuessableSecret, is_guessable
from deskfleet.secrets._scrubber import SecretScrubber, TypedSecret
from deskfleet.secrets._sources import read_stored_secret
from deskfleet.secrets._totp import Seed


class KnownValues:
    """Remembers each value that is used, and replaces it with its placeholder in any text."""

    def __init__(self, secrets: Mapping[str, Secret]) -> None:
        self.secrets = secrets
        self._redactions: dict[bytes, bytes] = {}
        """Each encoded form of the unguessable values that were used, and its replacement."""
        self._typed: set[TypedSecret] = set()
        self._used: dict[str, str] = {}
        """The unguessable values that were used, and their placeholders."""
        self._guessable: dict[tuple[str, str], GuessableSecret] = {}
        """The guessable values that were used, by name and value."""
        self._resolved: dict[bytes, bytes] = {}
        """Each text that the host has put values into, and the text as it was before."""
        self._stored: set[tuple[str, str]] = set()
        """Each name with every value that its variable or file has had, used or not."""
        self._other_scrubbers: dict[Callable[[str], str], None] = {}
        self._read_stored(files=False)

    async def reload_files(self) -> None:
        """Reads the secrets' files for scrubbing, since a host command can read or change them."""
        if any(secret.source.file for secret in self.secrets.values()):
            await asyncio.to_thread(self._read_stored, files=True)

    def redactions(self) -> Mapping[bytes, bytes]:
        """What the proxy replaces in every response. A mapping once returned never changes."""
        return self._redactions

    def also_scrub(self, scrub: Callable[[str], str]) -> None:
        """Has every text go through another scrubber too, such as a session's."""
        self._other_scrubbers[scrub] = None

    def scrub(self, text: str) -> str:
        """Scrubs a detail, a field or an answer, any of which may quote a site's data."""
        return self.value_scrubber()(text)

    def value_scrubber(self) -> Callable[[str], str]:
        """`scrub` for many texts, such as a table's cells."""
        typed = {each.value: each.placeholder for each in self._typed}
        redactions, guessable = self._all_known()
        redactions |= self._resolved
        others = self._other_scrubbers
        scrubber = SecretScrubber(redactions, self._typed, self._used, guessable, others)
        return lambda text: typed.get(text) or scrubber(text)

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
        redactions = self._all_known()[0]
        return SecretScrubber(redactions, self._typed, self._used, typed, self._other_scrubbers)

    def _remember(self, name: str, value: str, charset: str = "utf-8") -> None:
        if is_guessable(value):
            field = self.secrets[name].field
            self._guessable[name, value] = GuessableSecret(value, placeholder(name), field, charset)
        else:
            self._used[value] = placeholder(name)
            self._add_redactions(encoded_forms(value, placeholder(name), charset))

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
                field = self.secrets[name].field
                guessable[name, value] = GuessableSecret(value, placeholder(name), field)
        return redactions, list(guessable.values())

    def _read_stored(self, *, files: bool) -> None:
        for name, secret in self.secrets.items():
            if secret.source.file if files else secret.source.env:
                with suppress(SecretError):
                    text = read_stored_secret(name, secret)
                    key = Seed.parse(name, text).key if secret.totp else text
                    self._stored = self._stored | {(name, text), (name, key)}
