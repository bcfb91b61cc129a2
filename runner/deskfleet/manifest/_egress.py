"""Where a task's traffic may go."""

from functools import lru_cache
from typing import Annotated

from pydantic import AfterValidator, BeforeValidator, Field, PositiveInt

from deskfleet.manifest._http import Method
from deskfleet.manifest._section import Mistake, Section, one_or_many
from deskfleet.manifest._url import UrlPatternText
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


class UnsafeRequest(Section):
    """A request that is no declared write, and is allowed on a host that has some."""

    method: Annotated[tuple[Method, ...], BeforeValidator(one_or_many), Field(min_length=1)] = (
        "POST",
    )
    """`WEBSOCKET` stands for an upgrade to one."""
    url: UrlPatternText


class EgressSpec(Section):
    allow: tuple[Annotated[str, AfterValidator(_pattern)], ...] = ()
    deny: tuple[Annotated[str, AfterValidator(_pattern)], ...] = ()
    resolve: Annotated[dict[str, str], AfterValidator(_overrides)] = Field(default_factory=dict)
    """The address to dial for a name, which is how a local server is reached."""
    private: tuple[Annotated[str, AfterValidator(_range)], ...] = ()
    """Intranet ranges that allowed names may resolve to."""
    read_only: tuple[Annotated[str, AfterValidator(_pattern)], ...] = ()
    unsafe: tuple[UnsafeRequest, ...] = ()
    max_connections: PositiveInt = 10_000
    max_requests_per_host: PositiveInt = 5_000
    max_bytes: PositiveInt = 2 * 1024**3

    def rules(self) -> Rules:
        return _parse(self.allow, self.deny, tuple(self.resolve.items()), self.private)

    def caps(self) -> Caps:
        return Caps(self.max_connections, self.max_bytes, self.max_requests_per_host)
