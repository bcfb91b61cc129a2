"""Recognising the request that signs in, which passes without being listed."""

import re
from dataclasses import dataclass

from deskfleet.forms import UrlPattern
from deskfleet.manifest import Task, placeholder
from deskfleet.writes._calls import name_of
from deskfleet.writes._reading import Reading

_SIGNS_IN = re.compile("(log|sign).?[io]n|authenticat|session|token", re.IGNORECASE)


@dataclass(frozen=True)
class _Place:
    """Where one secret is sent."""

    placeholder: str
    address: UrlPattern
    field: str | None
    """None for a header."""
    shared: bool
    """A declared write goes to this address too."""


class Logins:
    """A secret may ride on every request, or confirm a deletion, so carrying one is not enough.

    The login is the first request that has the secret in its own field, and any repeat of it. If
    it is a named call, its name or its own address must also speak of signing in.
    """

    def __init__(self, task: Task) -> None:
        written = [UrlPattern.parse(each.match.url) for each in task.writes if each.match.url]
        addresses = {name: UrlPattern.parse(s.url) for name, s in task.secrets.items() if s.url}
        self._places = [
            _Place(placeholder(name), at, task.secrets[name].field, any(map(at.overlaps, written)))
            for name, at in addresses.items()
        ]
        self._first: dict[_Place, object] = {}

    def note(self, reading: Reading) -> bool:
        """Whether this is the login. Call it for every request, since the first one counts."""
        names = [name_of(call) for call in reading.calls]
        path = reading.request.target.partition("?")[0]
        found = False
        for place in self._at(reading):
            own_address = not place.shared and _SIGNS_IN.search(path)
            if _is_filled(place, reading) and (own_address or all(map(_may_sign_in, names))):
                fields = {name for name, _ in reading.fields} if place.shared else None
                form = reading.method, path, names, fields
                found |= self._first.setdefault(place, form) == form
        alone = len(names) == 1 and not reading.unreadable
        return found and alone and reading.unsafe_methods == {"POST"}

    def is_by_header(self, reading: Reading) -> bool:
        """Whether it goes to the one address that a header's secret is for, like `/oauth/token`."""
        return all(_may_sign_in(name_of(call)) for call in reading.calls) and any(
            not (place.field or place.shared or "*" in place.address.path)
            for place in self._at(reading)
        )

    def is_at_the_address(self, reading: Reading) -> bool:
        """Whether it is posted to where a secret's field is."""
        return reading.method == "POST" and any(place.field for place in self._at(reading))

    def is_misfilled(self, reading: Reading) -> bool:
        """Whether it has a secret's field or its placeholder, but not the one in the other."""
        return any(
            name == place.field or place.placeholder in value
            for place in self._at(reading)
            if place.field and not _is_filled(place, reading)
            for name, value in reading.fields
            if value
        )

    def _at(self, reading: Reading) -> list[_Place]:
        return [place for place in self._places if place.address.matches(reading.request)]


def _is_filled(place: _Place, reading: Reading) -> bool:
    return any(name == place.field and place.placeholder in value for name, value in reading.fields)


def _may_sign_in(name: dict[str, str]) -> bool:
    return all(_SIGNS_IN.search(value) for value in name.values())
