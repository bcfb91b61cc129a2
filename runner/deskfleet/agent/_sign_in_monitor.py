"""Notices that a site went down in the middle of a sign-in, which is then no failed login."""

from collections import Counter
from contextlib import suppress
from http import HTTPStatus
from urllib.parse import urlsplit

from deskfleet.agent._login import LoginMonitor
from deskfleet.http import UrlPattern
from deskfleet.manifest import Task
from deskfleet.secrets import Vault
from deskfleet_network.proxy import ConnectionEvent, Request


class SignInMonitor(LoginMonitor):
    """Also notes the requests that got no answer, a 429 or a 5xx."""

    def __init__(self, task: Task, vault: Vault, sent: Counter[str]) -> None:
        super().__init__(vault, sent)
        self._forms = [UrlPattern.parse(each.url) for each in task.secrets.values() if each.url]
        self._form_hosts = {
            urlsplit(each.url).hostname for each in task.secrets.values() if each.url
        }
        self._failed: set[tuple[str | None, str]] = set()
        """The host and path of each address whose last request failed."""
        self._post_failed = False

    def record_status(self, request: Request, status: int) -> None:
        super().record_status(request, status)
        is_down = status >= 500 or status == HTTPStatus.TOO_MANY_REQUESTS
        place = request.host, request.target.partition("?")[0]
        (self._failed.add if is_down else self._failed.discard)(place)
        if request.method == "POST" and any(form.matches(request) for form in self._forms):
            self._post_failed = is_down

    def on_connection(self, event: ConnectionEvent) -> None:
        if event.phase == "failed" and event.path and not (event.received or event.bad_certificate):
            self._failed.add((event.host, event.path))
            self._post_failed |= event.method == "POST" and event.host in self._form_hosts

    def site_failed(self, page_url: str) -> bool:
        """Whether the login's post failed, or the page on which the run has ended."""
        with suppress(ValueError):  # the address comes from the guest
            page = urlsplit(page_url)
            if (page.hostname, page.path or "/") in self._failed:
                return True
        return self._post_failed
