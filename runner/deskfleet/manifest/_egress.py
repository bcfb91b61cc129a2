"""Where a task's traffic may go."""

from collections.abc import Iterator
from functools import lru_cache
from typing import Annotated

from pydantic import AfterValidator, BeforeValidator, Field, PositiveInt

from deskfleet.forms import UrlPattern, fits
from deskfleet.manifest._http import Method
from deskfleet.manifest._patterns import Pattern
from deskfleet.manifest._section import Mistake, Section, Text, one_or_many
from deskfleet.manifest._url import UrlPatternText
from deskfleet.manifest._writes import Write
from deskfleet.manifest._yaml import Keys
from deskfleet_network.allowlist import Rules
from deskfleet_network.proxy import Caps


@lru_cache(maxsize=256)
def _parse(
    allow: tuple[str, ...] = (),
    deny: tuple[str, ...] = (),
    resolve: tuple[tuple[str, str], ...] = (),
    private: tuple[str, ...] = (),
    *,
    at: tuple[str, ...] = (),
) -> Rules:
    """Cached, because every row of a batch asks about the same list."""
    try:
        return Rules.parse(allow, deny, dict(resolve), private)
    except ValueError as error:
        cause, _, cure = str(error).rpartition(". ")
        raise Mistake(cause, cure, at=at) from None


def _pattern(entry: str) -> str:
    _parse(allow=(entry,))
    return entry


def _range(entry: str) -> str:
    _parse(private=(entry,))
    return entry


def _overrides(resolve: dict[str, str]) -> dict[str, str]:
    for name, address in resolve.items():
        _parse(resolve=((name, address),), at=(name,))
    return resolve


_Values = Annotated[tuple[str, ...], BeforeValidator(one_or_many), Field(min_length=1)]


class UnsafeRequest(Section):
    """An entry of `reads` or `unsafe`: requests to allow although their method is not safe."""

    method: Annotated[tuple[Method, ...], BeforeValidator(one_or_many), Field(min_length=1)] = (
        "POST",
    )
    """`WEBSOCKET` stands for an upgrade to one."""
    url: UrlPatternText
    fields: dict[Text, _Values] = Field(default_factory=dict)
    """Fields that the request must have, each with a value or a list of them. `*` is any text."""
    body: Pattern | None = None
    """Searched for in the body as it is sent."""

    def covers(self, write: Write) -> bool:
        """Whether it takes in the write's address, with nothing to tell the two apart."""
        match = write.match
        if match.url is None or self.body or not {"POST", match.method} & set(self.method):
            return False
        ours, theirs = UrlPattern.parse(self.url), UrlPattern.parse(match.url)
        known = dict(theirs.query) | write.require | write.key | match.fields
        asked = {name: (value,) for name, value in ours.query} | self.fields
        return ours.overlaps(theirs) and all(
            name in known and fits(known[name], values) for name, values in asked.items()
        )


class EgressSpec(Section):
    allow: tuple[Annotated[str, AfterValidator(_pattern)], ...] = ()
    deny: tuple[Annotated[str, AfterValidator(_pattern)], ...] = ()
    resolve: Annotated[dict[str, str], AfterValidator(_overrides)] = Field(default_factory=dict)
    """The address to dial for a name, which is how a local server is reached."""
    private: tuple[Annotated[str, AfterValidator(_range)], ...] = ()
    """Intranet ranges that allowed names may resolve to."""
    read_only: tuple[Annotated[str, AfterValidator(_pattern)], ...] = ()
    reads: tuple[UnsafeRequest, ...] = ()
    """Requests that change nothing, whatever their method. A dry run sends them."""
    unsafe: tuple[UnsafeRequest, ...] = ()
    """Requests that may change something and are no declared write. A dry run stops them."""
    max_connections: PositiveInt = 10_000
    max_requests_per_host: PositiveInt = 5_000
    max_bytes: PositiveInt = 2 * 1024**3

    def listed(self) -> Iterator[tuple[Keys, UnsafeRequest]]:
        """The entries of `reads` and `unsafe`, each with its place."""
        for key, entries in (("reads", self.reads), ("unsafe", self.unsafe)):
            for n, entry in enumerate(entries):
                yield (key, n), entry

    def rules(self) -> Rules:
        return _parse(self.allow, self.deny, tuple(self.resolve.items()), self.private)

    def caps(self) -> Caps:
        return Caps(self.max_connections, self.max_bytes, self.max_requests_per_host)
