"""Sends the requests that carry a secret in a field, and detects that the site refuses a login."""

import asyncio
import time
from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import nullcontext, suppress
from dataclasses import dataclass, replace
from urllib.parse import urljoin, urlsplit

from deskfleet.agent._login_answers import Answer, read_answer, refusal_message
from deskfleet.agent._result import AbortRun, AttemptResult
from deskfleet.http import AmbiguousRequest, request_fields
from deskfleet.secrets import Mangling, Vault
from deskfleet_network.proxy import Request, RequestNotSent, RequestRefused, Response, Send

_MAX_TRIES = 2
"""For each secret. Sites lock an account after a few more."""
_REPEAT_SECONDS = 10
"""For this long after its answer, the same request is taken for a double click."""

_UNEXPLAINED = "two tries with the secret `{}` did not sign in"
_TYPE_IT = "If the page does that, give the secret `into: keyboard`"
_ENTER_IT = f"It must be entered once, whole, into an empty field. {_TYPE_IT}"
_MANGLINGS: dict[Mangling, tuple[str, str]] = {
    "cut": ("was cut short", _ENTER_IT),
    "filtered": ("had lost characters", _ENTER_IT),
    "recased": ("had its case changed", _ENTER_IT),
    "doubled": ("was there twice", _ENTER_IT),
    "stray": ("had a stray character", _ENTER_IT),
    "misplaced": ("was in another field", "Enter it in its own, or correct the secret's `field`"),
    "encoded": ("was encoded", _TYPE_IT),
    "hashed": ("was hashed or encrypted", _TYPE_IT),
}


def out_of_tries(tries: Counter[str]) -> bool:
    """Whether a named login has sent a secret as often as it may, so that no run can sign in."""
    return any(count >= _MAX_TRIES for count in tries.values())


@dataclass(frozen=True)
class _Redirect:
    """Where the site has sent the browser for the answer to a login."""

    secrets: Sequence[str]
    host: str
    path: str


@dataclass(frozen=True)
class _Answered:
    """The last request that must not be sent twice, and its response."""

    identity: object
    response: Response
    at: float


class LoginMonitor:
    """Counts refused logins, so that a wrong password cannot lock the account.

    A page may show a password field for other reasons, so a single refusal only explains a run that
    has failed anyway.
    """

    def __init__(self, vault: Vault, tries: Counter[str] | None = None) -> None:
        """`tries` is shared by the runs that sign in to one account for a named login.

        There every request counts, since a site may refuse in a way that cannot be recognised.
        """
        self._vault = vault
        self._is_sign_in = tries is not None
        self._tries: Counter[str] = Counter() if tries is None else tries
        self._lock = asyncio.Lock()
        self._redirect: _Redirect | None = None
        self._answered: _Answered | None = None
        self._failures: dict[str, AttemptResult] = {}
        """By secret, for those whose last login was refused."""
        self._mangled: dict[str, AttemptResult] = {}
        """By secret, for those whose last request was held back."""
        self._sent: set[str] = set()
        self._passed: set[str] = set()
        """Secrets that the site has answered by asking for the next."""
        self._accepted: set[str] = set()
        """Secrets that have worked. Another Basic realm's 401 says nothing of them."""
        if self._is_sign_in:
            vault.before_typing = self._count_typed

    def refuse_mangled(self, request: Request) -> None:
        """Raises RequestRefused for a changed placeholder, which would be a wrong password."""
        if found := self._vault.find_mangled(request):
            secret, (cause, cure) = found[0], _MANGLINGS[found[1]]
            reason = f"the secret `{secret}` was not sent, since its placeholder {cause}. {cure}"
            self._mangled[secret] = _failure(reason)
            raise RequestRefused(reason)
        for secret in self._vault.secrets_in_request(request) if self._mangled else ():
            self._mangled.pop(secret, None)

    async def send_if_login(
        self, request: Request, send: Send, abort: Callable[[AttemptResult], None]
    ) -> Response | None:
        """Sends a request that logs in, or fetches a login's answer. None for any other.

        One that has been refused too often ends the run with `abort`, and raises RequestRefused.
        """
        if self._tries:
            self._stop_if_locked_out(self._vault.secrets_in_basic_auth(request), abort)
        if not (secrets := self._login_secrets(request)):
            redirect, path = self._redirect, request.target.partition("?")[0]
            if not (redirect and (redirect.host, redirect.path) == (request.host, path)):
                return None
            self._redirect = None
            return await self._record(redirect.secrets, request, await send(request))
        has_code = any(map(self._vault.is_code, secrets))
        if not (has_code or self._is_sign_in) and self._accepted.issuperset(secrets):
            return await self._send(secrets, request, send, abort)  # it may go with every request
        async with self._lock, self._vault.code_lock if has_code else nullcontext():
            identity, last = self._identity(request), self._answered
            if last and last.identity == identity and time.monotonic() < last.at + _REPEAT_SECONDS:
                return last.response
            response = await self._send(secrets, request, send, abort)
            is_final = response.status < 400 or not self._failures.keys().isdisjoint(secrets)
            if is_final and (self._is_sign_in or any(map(self._vault.is_code, secrets))):
                self._answered = _Answered(identity, response, time.monotonic())
            return response

    def record_status(self, request: Request, status: int) -> None:
        """For Basic authentication, in which every request is a login and only a 401 refuses it."""
        for secret in set(self._vault.secrets_in_basic_auth(request)) - self._accepted:
            if status == 401:
                self._tries[secret] += 1
                self._failures[secret] = self._refusal([secret], None)
            elif status < 400:
                self._note_acceptance(secret)

    def explain_failure(self, result: AttemptResult) -> AttemptResult:
        """Replaces a result with `login_failed`, if a login that failed could have caused it."""
        mangled = {} if self._vault.placeholders.person_typed_last else self._mangled
        failures = [*self._failures.values(), *mangled.values()]
        if not failures or result.status in ("verified", "unknown"):
            return result
        if result.cause is None:
            is_the_cause = bool(mangled) or out_of_tries(self._tries)
        else:
            signed_out = result.cause in ("turned_away", "check_unavailable")
            is_the_cause = signed_out or result.cause_kind == "model"
        return replace(failures[-1], answer=result.answer) if is_the_cause else result

    def _count_typed(self, secret: str) -> None:
        """Nothing shows where a keyboard secret goes, so each typing of it counts as a try."""
        if self._tries[secret] >= _MAX_TRIES:
            raise AbortRun("error", "login_failed", _UNEXPLAINED.format(secret))
        self._tries[secret] += 1

    def _login_secrets(self, request: Request) -> list[str]:
        """The secrets with which this request logs in."""
        vault, is_post = self._vault, request.method == "POST"
        return [
            name
            for name in vault.secrets_in_request(request)
            if vault.is_code(name) or (vault.secrets[name].field and (is_post or self._is_sign_in))
        ]

    def _identity(self, request: Request) -> object:
        """What a repeat has in common with its request, unless a secret is entered in between."""
        content: object = request.body
        with suppress(AmbiguousRequest):
            content = request_fields(request)  # a multipart boundary differs each time
        entries = self._vault.placeholders.entries
        return request.method, request.host, request.port, request.target, content, entries

    def _on_trial(self, secrets: Sequence[str]) -> Sequence[str]:
        """A password that has passed may be sent again beside the code, which alone is tried."""
        return [each for each in secrets if each not in self._passed] or secrets

    def _stop_if_locked_out(
        self, secrets: Sequence[str], abort: Callable[[AttemptResult], None]
    ) -> None:
        for secret in secrets:
            if self._tries[secret] >= _MAX_TRIES:
                unexplained = _failure(_UNEXPLAINED.format(secret))
                abort(self._failures.get(secret) or [unexplained, *self._failures.values()][-1])
                raise RequestRefused("this login has been tried twice, so it is not sent again")

    async def _send(
        self,
        secrets: Sequence[str],
        request: Request,
        send: Send,
        abort: Callable[[AttemptResult], None],
    ) -> Response:
        on_trial = self._on_trial(secrets)
        self._stop_if_locked_out(on_trial, abort)
        self._sent.update(secrets)
        self._redirect = None
        if self._is_sign_in:
            self._tries.update(on_trial)
        try:
            response = await send(request)
        except RequestNotSent:
            if self._is_sign_in:
                self._tries.subtract(on_trial)
            raise
        return await self._record(secrets, request, response)

    async def _record(
        self, secrets: Sequence[str], request: Request, response: Response
    ) -> Response:
        """Learns what the site has made of a login. Returns the response as it is."""
        if 300 <= response.status < 400:
            self._redirect = _parse_redirect(secrets, request, response)
            return response
        answer: Answer = await asyncio.to_thread(
            read_answer, response, self._vault, secrets, frozenset(self._sent), self._is_sign_in
        )
        if answer == "refused":
            message = await asyncio.to_thread(refusal_message, response, self._vault.scrub)
            refused = self._on_trial(secrets)
            self._failures |= dict.fromkeys(refused, self._refusal(refused, message))
            if not self._is_sign_in:
                self._tries.update(refused)
        elif answer != "unclear":
            if answer == "next_step":
                self._passed.update(secrets)
            has_code = any(map(self._vault.is_code, secrets))
            for secret in (*secrets, *(self._failures if has_code else ())):
                self._note_acceptance(secret)
        return response

    def _refusal(self, secrets: Sequence[str], message: str | None) -> AttemptResult:
        is_code = self._vault.is_code
        names = [f"the {'one-time code' if is_code(s) else 'secret'} `{s}`" for s in secrets]
        what = "" if all(map(is_code, secrets)) else "the login with "
        return _failure(f"the site refused {what}{' and '.join(names)}", message)

    def _note_acceptance(self, secret: str) -> None:
        self._accepted.add(secret)
        self._failures.pop(secret, None)
        if not self._is_sign_in:
            del self._tries[secret]


def _failure(reason: str, message: str | None = None) -> AttemptResult:
    return AttemptResult("error", "login_failed", reason, message, may_retry=False)


def _parse_redirect(
    secrets: Sequence[str], request: Request, response: Response
) -> _Redirect | None:
    request_url = f"{request.scheme}://{request.host}{request.target}"
    try:
        location = urlsplit(urljoin(request_url, response.header("Location") or ""))
    except ValueError:
        return None
    return _Redirect(secrets, location.hostname or "", location.path or "/")
