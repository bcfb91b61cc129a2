"""The request inspector: decides on each request that the proxy reads for a run.

A request goes to the write guard, then to the login monitor, and gets its secrets and its session
last. So the ledger and the approver see placeholders, and never a secret or a session's value.
"""

import asyncio
from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractAsyncContextManager, nullcontext
from dataclasses import replace
from functools import partial, reduce

from deskfleet.agent._approver import Approver
from deskfleet.agent._login import LoginMonitor
from deskfleet.agent._result import AbortRun, AttemptResult
from deskfleet.checks import session_hosts
from deskfleet.errors import DeskfleetError
from deskfleet.http import UrlPattern
from deskfleet.http.cookies import SessionCookies
from deskfleet.manifest import Task
from deskfleet.secrets import SecretError, Vault
from deskfleet.sessions import RunSession
from deskfleet.writes import Allowed, Blocked, Sent, WriteGuard
from deskfleet_network.proxy import (
    Headers,
    Request,
    RequestNotSent,
    RequestRefused,
    Response,
    ResponseFilter,
    Send,
    Sending,
)


class ProxyAbort:
    """Lets the proxy's tasks end the run, which an exception raised in one of them would not."""

    def __init__(self) -> None:
        self._result: asyncio.Future[AttemptResult] = asyncio.get_running_loop().create_future()

    def set(self, result: AttemptResult) -> None:
        """The first result stands."""
        if not self._result.done():
            self._result.set_result(result)

    async def wait(self) -> AttemptResult:
        return await asyncio.shield(self._result)


class RequestInspector:
    """The proxy's `Inspector` for hosts that have secrets, declared writes or a session."""

    def __init__(
        self,
        task: Task,
        guard: WriteGuard,
        vault: Vault,
        cookies: SessionCookies,
        logins: LoginMonitor,
        abort: ProxyAbort,
        *,
        session: RunSession | None = None,
        on_response: Callable[[int, Headers], None] = lambda status, headers: None,
        is_person_signing_in: Callable[[], bool] = lambda: False,
    ) -> None:
        """`on_response` is given the status and headers of each response."""
        self._on_response = on_response
        self._is_person_signing_in = is_person_signing_in
        self._task = task
        self._session = session
        self._guard = guard
        self._vault = vault
        self._cookies = cookies
        self._logins = logins
        self._abort = abort
        self._hosts = vault.hosts | session_hosts(task)
        self._redaction_parts: Sequence[Mapping[bytes, bytes]] = ()
        self._redactions: Mapping[bytes, bytes] = {}
        if session:
            vault.also_scrub(session.scrub)

    def inspects(self, host: str) -> bool:
        """With a session that is every host, since any may set or share one of its cookies."""
        return bool(self._session) or host in self._hosts or self._guard.guards(host)

    def reads_body(self, request: Request) -> bool:
        if self._session and self._session.reads_body(request):
            return True
        return self._guard.guards(request.host) or self._vault.may_go_in_body(request)

    async def judge(self, request: Request, send: Send) -> Request | Response:
        """Returns the request for the proxy to send, or the response to one that was sent here."""
        if session := self._session:
            if reason := session.refusal(request, self._task) or session.tokens.refusal(request):
                raise RequestRefused(reason)
            if session.tokens.is_refresh(request):
                return await self._judge_refresh(session, request, send)
        else:
            self._cookies.observe_request(request)
        if self._is_person_signing_in() and not self._vault.has_placeholder(request):
            return request  # a login declares no writes, so this lifts only `read_only`
        return await self._judge(request, send)

    async def _judge_refresh(self, session: RunSession, request: Request, send: Send) -> Response:
        """A request that can do nothing but refresh the session's tokens is no write."""

        async def send_in_turn(judged: Request) -> Response:
            return await session.tokens.refresh(request, lambda _: send(judged))

        urls = (UrlPattern.parse(write.match.url) for write in self._task.writes if write.match.url)
        if session.tokens.only_refreshes(request) and not any(u.may_match(request) for u in urls):
            return await self._send_with_secrets(send_in_turn, request)
        verdict = await self._judge(request, send_in_turn)
        return verdict if isinstance(verdict, Response) else await send_in_turn(verdict)

    async def _judge(self, request: Request, send: Send) -> Request | Response:
        send_with_secrets = partial(self._send_with_secrets, send)
        try:
            self._logins.refuse_mangled(request)
            match await self._guard.check_request(
                self._vault.with_placeholders(request),
                lambda write: send_with_secrets(replace(request, headers=write.headers)),
                has_secret=self._vault.has_placeholder(request),
            ):
                case Blocked(reason=reason):
                    raise RequestRefused(reason)
                case Sent(response=response):
                    return response
                case Allowed():
                    abort = self._abort.set
                    answer = await self._logins.send_if_login(request, send_with_secrets, abort)
                    return answer or await self._vault.inject(request)
        except DeskfleetError as error:
            self._abort.set(AttemptResult.from_error(error))
            raise RequestRefused("the runner cannot go on") from None

    def sending(self, original: Request, judged: Request) -> AbstractAsyncContextManager[Sending]:
        if self._session:
            return self._session.sending(original, judged)
        return nullcontext(Sending(judged))

    def on_response(
        self, request: Request, response_status: int, response_headers: Headers
    ) -> ResponseFilter | None:
        self._logins.record_status(request, response_status)
        keep_for_guard = self._guard.on_response(request, response_status, response_headers)
        self._on_response(response_status, response_headers)
        hide_secrets = self._vault.on_response(request, response_status, response_headers)
        if not self._session:
            self._cookies.observe_response(request, response_headers)
            return _chain(hide_secrets, keep_for_guard)
        hide_tokens = self._session.tokens.on_response(request, response_status, response_headers)
        return _chain(hide_tokens, hide_secrets, keep_for_guard)

    def redactions(self) -> Mapping[bytes, bytes]:
        """The same object until a part changes, since the proxy asks for each piece of a body."""
        parts = *(self._session.redactions() if self._session else ()), self._vault.redactions()
        if list(map(id, parts)) != list(map(id, self._redaction_parts)):
            self._redaction_parts = parts
            self._redactions = {old: new for part in parts for old, new in part.items()}
        return self._redactions

    async def _send_with_secrets(self, send: Send, request: Request) -> Response:
        try:
            with_secrets = await self._vault.inject(request)
        except SecretError as error:
            self._abort.set(AttemptResult.from_error(error))
            raise RequestNotSent("a secret could not be had") from None
        return await send(with_secrets)


def _chain(*filters: ResponseFilter | None) -> ResponseFilter | None:
    """One filter that applies these in order. None if there are none, so that the body streams."""
    given = [each for each in filters if each]
    if not given:
        return None
    return lambda response: reduce(lambda edited, each: each(edited), given, response)


async def approve_held_request(
    approver: Approver, abort: ProxyAbort, title: str, fields: Sequence[tuple[str, str]]
) -> Allowed | Blocked:
    """The write guard's callback for a request that needs approval. No answer ends the run."""
    try:
        return await approver.approve_write_request(title, fields)
    except AbortRun as error:
        abort.set(error.result)
        return Blocked("declined", "nobody approved it in time")
