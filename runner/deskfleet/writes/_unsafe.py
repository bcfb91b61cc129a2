"""Requests that may change something and are no declared write."""

from deskfleet.forms import UrlPattern
from deskfleet.manifest import Task
from deskfleet.writes._reading import Reading
from deskfleet_network.allowlist import Rules
from deskfleet_network.proxy import Request


class UnsafeRules:
    def __init__(self, task: Task, *, dry_run: bool) -> None:
        self._dry_run = dry_run
        self._read_only = Rules.parse(deny=task.egress.read_only).deny
        self._listed = [(each.method, UrlPattern.parse(each.url)) for each in task.egress.unsafe]
        self._logins = [UrlPattern.parse(s.url) for s in task.secrets.values() if s.url and s.field]
        urls = (write.match.url for write in task.writes)
        self._written = frozenset(UrlPattern.parse(url).host for url in urls if url)
        self.hosts = self._written | {each.host for each in self._read_only if not each.wildcard}

    def guards(self, host: str) -> bool:
        read_only = any(entry.matches(host, entry.port or 443) for entry in self._read_only)
        return self._dry_run or read_only or host in self._written

    def is_read_only(self, request: Request) -> bool:
        return any(entry.matches(request.host, request.port) for entry in self._read_only)

    def objection(self, reading: Reading, *, carries_secret: bool) -> str | None:
        request, methods = reading.request, reading.unsafe_methods
        if self.is_read_only(request):
            why, excused = f"{request.host} is read-only", self._is_login(reading)
        elif self._dry_run:
            why, excused = "this is a dry run", self._is_login(reading)
        elif request.host in self._written:
            why, excused = "it is none of the task's declared writes", True
        else:
            return None
        if not methods or (carries_secret and excused) or methods <= self._listed_for(request):
            return None
        names = ", ".join(sorted(methods))
        url = _address(request)
        if self._is_login(reading):
            return (
                f"{url} was not sent, since no secret's placeholder was in its own field. Type it "
                "there, or have the operator check the secret's `field`"
            )
        return (
            f"{names} {url} was not sent, since {why}. To allow it, the operator can add "
            f'{{method: [{names}], url: "{url}"}} to egress.unsafe'
        )

    def _is_login(self, reading: Reading) -> bool:
        """A token in a header rides on every request, so only a secret's own form counts."""
        posted = reading.unsafe_methods == {"POST"}
        return posted and any(login.matches(reading.request) for login in self._logins)

    def _listed_for(self, request: Request) -> set[str]:
        return {each for methods, url in self._listed if url.matches(request) for each in methods}


def _address(request: Request) -> str:
    origin = UrlPattern(request.scheme, request.host, request.port, "/", ()).origin
    return origin + request.target.partition("?")[0]
