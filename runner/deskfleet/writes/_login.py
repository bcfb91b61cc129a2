"""Recognises the login request, which the write guard lets through without its being listed."""

import re
from dataclasses import dataclass

from deskfleet.http import UrlPattern
from deskfleet.manifest import Task, placeholder
from deskfleet.secrets import is_field_or_box
from deskfleet.writes._request import ParsedRequest

_CHECK, _SECOND_FACTOR = "(verify|validate|check)", "(t?otp|mfa|2fa|two.?factor)"
_LOGIN_WORD = re.compile(
    "(log|sign).?[io]n|authenticat|session|token"
    f"|{_CHECK}.?{_SECOND_FACTOR}|{_SECOND_FACTOR}.?{_CHECK}",
    re.IGNORECASE,
)
_FIRST_STEP_WORD = re.compile("(log|sign).?[io]n|auth(?!or)|identif|lookup.?user", re.IGNORECASE)
_USER_FIELD = re.compile(r"(^|\W|_)(user.?(name|id)?|login|e.?mail|identifier)\W*$", re.IGNORECASE)
_NO_VALUE = ("", "null", "{}", "[]")


@dataclass(frozen=True)
class _SecretTarget:
    """Where one secret is sent."""

    placeholder: str
    url: UrlPattern
    field: str | None
    """None for a header."""
    shared_with_write: bool

    def is_filled_in(self, parsed: ParsedRequest) -> bool:
        """Whether the request has the placeholder in the secret's own field, or in its boxes."""
        names = [name for name, text in parsed.fields if self.placeholder in text]
        boxes = [name for name in names if self.field and is_field_or_box(name, self.field)]
        return self.field in names or len(boxes) > 1


class LoginDetector:
    """Tells the login from other requests that carry a secret.

    Carrying one is not enough: a secret may go with every request, or confirm a deletion. The
    login is the first POST that has a secret in its own field, and any repeat of it. If it is a
    named call (JSON-RPC, GraphQL or a postback), its name or its own address must hold a word such
    as `login`. At an address that it shares with a write, a repeat must have the same fields.
    """

    def __init__(self, task: Task) -> None:
        write_urls = [UrlPattern.parse(each.match.url) for each in task.writes if each.match.url]
        self._targets = []
        for name, secret in task.secrets.items():
            if secret.url:
                url = UrlPattern.parse(secret.url)
                shared = any(map(url.overlaps, write_urls))
                self._targets.append(_SecretTarget(placeholder(name), url, secret.field, shared))
        self._first_signatures: dict[_SecretTarget, object] = {}

    @property
    def has_logged_in(self) -> bool:
        return bool(self._first_signatures)

    def observe(self, parsed: ParsedRequest) -> bool:
        """Whether this is the login. Call it for every request, since the first one counts."""
        call_names = [call.call_name for call in parsed.calls]
        is_login = False
        for target in self._targets_at(parsed):
            is_login_url = not target.shared_with_write and _LOGIN_WORD.search(parsed.path)
            if target.is_filled_in(parsed) and (is_login_url or _may_be_login_calls(parsed)):
                fields = {name for name, _ in parsed.fields} if target.shared_with_write else None
                signature = parsed.method, parsed.path, call_names, fields
                is_login |= self._first_signatures.setdefault(target, signature) == signature
        is_single_call = len(call_names) == 1 and not parsed.parse_error
        return is_login and is_single_call and parsed.unsafe_methods == {"POST"}

    def is_header_login(self, parsed: ParsedRequest) -> bool:
        """Whether it goes to the one address that a header's secret is for, like `/oauth/token`."""
        return _may_be_login_calls(parsed) and any(
            not (target.field or target.shared_with_write or "*" in target.url.path)
            for target in self._targets_at(parsed)
        )

    def is_post_to_login_url(self, parsed: ParsedRequest) -> bool:
        return parsed.method == "POST" and any(each.field for each in self._targets_at(parsed))

    def may_be_first_step(self, parsed: ParsedRequest) -> bool:
        """Whether it looks like a login's post with only the user's name. It is never let through.

        This only chooses the advice: the guest could dress any request up as one.
        """
        targets = [each for each in self._targets if each.field]
        if self.has_logged_in or parsed.method != "POST" or not targets:
            return False
        if any(each.placeholder in text for each in targets for _, text in parsed.fields):
            return False
        if call_names := parsed.call_name.values():
            return any(map(_FIRST_STEP_WORD.search, call_names))
        if _FIRST_STEP_WORD.search(parsed.path):
            return True
        names_a_user = any(_USER_FIELD.search(name) for name, _ in parsed.fields)
        return names_a_user and self.is_post_to_login_url(parsed)

    def first_step_fields(self, parsed: ParsedRequest) -> dict[str, str]:
        """The `fields` that tell a first step from other posts to its address, if it needs any."""
        if parsed.call_name or _FIRST_STEP_WORD.search(parsed.path):
            return parsed.call_name
        return {name: "*" for name, _ in parsed.fields if _USER_FIELD.search(name)}

    def has_misplaced_secret(self, parsed: ParsedRequest) -> bool:
        """Whether it has a secret's field or its placeholder, but not the one in the other."""
        return any(
            name == target.field or target.placeholder in value
            for target in self._targets_at(parsed)
            if target.field and not target.is_filled_in(parsed)
            for name, value in parsed.fields
            if value not in _NO_VALUE
        )

    def _targets_at(self, parsed: ParsedRequest) -> list[_SecretTarget]:
        return [target for target in self._targets if target.url.matches(parsed.request)]


def _may_be_login_calls(parsed: ParsedRequest) -> bool:
    """Whether each call has no name, or one with a word such as `login`."""
    names = (name for call in parsed.calls for name in call.call_name.values())
    return all(map(_LOGIN_WORD.search, names))
