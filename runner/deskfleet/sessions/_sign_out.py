"""Recognises a request that would end a session, by the usual names or by the login's `sign_out`.

Only an address, or a field that names the action, is read for those names. A record's text is not.
"""

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from urllib.parse import parse_qsl, unquote, urlencode

from deskfleet.http import (
    AmbiguousRequest,
    UrlPattern,
    matches_glob,
    may_be_mutation,
    mutation_fields,
    request_fields,
)
from deskfleet.manifest import Account, Login, RequestRule, Task
from deskfleet.util.patterns import TimedPattern
from deskfleet_network.proxy import Request

_Fields = Sequence[tuple[str, str]]

_AFFIX = (
    "(?:do|user|account|auth|global|single|saml2?|sso|oidc|jspringsecurity|btn|lnk|link|button)?"
)
_SUFFIX = "(?:all|user|everywhere|service|action|servlet|button|link|confirm|1|10)?"
_LOG_OUT = re.compile(
    rf"{_AFFIX}(?:logout|logoff|wsignout){_SUFFIX}|wsignoutcleanup10"
    r"|(?:end|destroy|kill|invalidate)session|sessiondestroy"
    r"|abmelden|ausloggen|d[eé]connexion|cerrarsesi[oó]n|uitloggen"
)
_SIGN_OUT = re.compile(rf"{_AFFIX}signout{_SUFFIX}")
"""Visitors and equipment are signed out too, so this does not count after a record's id."""
_BUSINESS_WORD = re.compile("signoff|slo|disconnect")
"""These count only at the top of a site, or in its folder for signing in."""
_AUTH_FOLDER = re.compile(r"auth\w*|oauth2?|oidc|openid\w*|connect|saml2?|sso|sessions?|accounts?")
_DOCUMENT_FOLDER = re.compile(r"wiki|help|docs?|faq|kb|articles?|blog|tags?|search|static|assets")
_STATIC_FILE = re.compile(
    r"\.(?:m?js|css|map|png|gif|jpe?g|svg|ico|webp|woff2?|ttf|pdf|xlsx?|docx?)$"
)
_RECORD_ID = re.compile(r"(?!v\d+$|oauth2$|saml2$).*\d.*")
_SESSION_RESOURCE = re.compile(
    r"/(?:(?:user)?sessions?(?:/(?:current|me|self|all))?|auth(?:/token)?|login|signin)$"
)
_ENDS_SESSION = re.compile(r"/sessions?/(?:destroy|end|invalidate)$")
_REVOCATION = re.compile(r"/(?:token)?(?:revoke|revocation)(?:token)?$")
_ACTION_FIELD = re.compile(
    r"action|act|do|cmd|command|op|operation|operationname|method|task|mode|eventtarget"
    r"|page|view|route|r|controller|handler|func|function|wa|paramsmethod|(?:javax|jakarta)facessource"
)
_CALL_INDEX = re.compile(r"^\d+\.")
_XML_RPC_METHOD = re.compile(rb"<methodName>([^<]{1,200})</methodName>")
_METHOD_OVERRIDES = ("x-http-method-override", "x-http-method", "x-method-override")
_SEARCH_SECONDS = 0.25
_MAX_BODY_LENGTH = 2**16
"""No sign-out is longer, and parsing an upload would hold up every proxy."""


def is_sign_out(request: Request, login: Login, account: Account, task: Task) -> bool:
    """Whether a task's request could end its login's session.

    A name counts only on a host that the login can reach, and not if the task's `writes` or
    `egress.reads` spell it out: then it signs out a visitor, say.
    """
    if any(_may_match(rule, request) for rule in login.sign_out):
        return True
    if not account.task.egress.allow_list().permits(request.host, request.port):
        return False
    return _looks_like_sign_out(request) and not _is_declared(request, task)


def is_sign_in(request: Request, account: Account) -> bool:
    """Whether it has a value in the field that takes the login's password, at its address."""
    return any(
        UrlPattern.parse(secret.url).matches(request)
        and any(name == secret.field and value for name, value in _fields_of(request))
        for secret in account.task.secrets.values()
        if secret.url and secret.field and not secret.totp
    )


def is_allowed_by_task(request: Request, task: Task) -> bool:
    """Whether it may be one of the task's `writes`, or is in its `egress.unsafe`."""
    return any(_may_match(rule, request) for rule in task.egress.unsafe) or any(
        UrlPattern.parse(write.match.url).matches(request)
        and write.match.fields.items() <= set(_fields_of(request))
        for write in task.writes
        if write.match.url
    )


def _is_declared(request: Request, task: Task) -> bool:
    declared = [(w.match.url, w.match.fields) for w in task.writes if w.match.url]
    declared += [(rule.url, {}) for rule in task.egress.reads]
    for text, fields in declared:
        url = UrlPattern.parse(text)
        target = f"{url.path}?{urlencode([*url.query, *fields.items()])}"
        spelt = replace(request, target=target, body=b"")
        has_fields = fields.items() <= set(_fields_of(request))
        if url.matches(request) and has_fields and _looks_like_sign_out(spelt):
            return True
    return False


def _looks_like_sign_out(request: Request) -> bool:
    if request.method == "OPTIONS":  # a preflight, after which the request itself is refused
        return False
    is_large = len(request.body) > _MAX_BODY_LENGTH
    fields = _query_fields(request) if is_large else _fields_of(request)
    return _has_sign_out_path(request, fields) or _has_sign_out_field(request, fields)


def _names_sign_out(path: str) -> bool:
    """Whether a path has a segment such as `logout`, other than as the name of a document."""
    segments = _segments(path)
    if _STATIC_FILE.search(path.lower()):
        return False
    for index, segment in enumerate(segments):
        folders = segments[:index]
        if segment == "specialuserlogout":  # MediaWiki's, among its articles
            return True
        if any(map(_DOCUMENT_FOLDER.fullmatch, folders[-1:])):
            continue
        is_for_login = not folders or _AUTH_FOLDER.fullmatch(folders[-1])
        is_last = index == len(segments) - 1
        is_of_record = folders and _RECORD_ID.fullmatch(folders[-1])
        if (
            _LOG_OUT.fullmatch(segment)
            or (_SIGN_OUT.fullmatch(segment) and (is_for_login or (is_last and not is_of_record)))
            or (_BUSINESS_WORD.fullmatch(segment) and is_for_login and is_last)
        ):
            return True
    return False


def _has_sign_out_path(request: Request, fields: _Fields) -> bool:
    path = request.target.partition("?")[0]
    plain = "".join(f"/{segment}" for segment in _segments(path))
    has_token = any(name in ("token", "refresh_token", "access_token") for name, _ in fields)
    return (
        _names_sign_out(path)
        or bool(_ENDS_SESSION.search(plain))
        or ("DELETE" in _methods_of(request, fields) and bool(_SESSION_RESOURCE.search(plain)))
        or (bool(_REVOCATION.search(plain)) and (has_token or "/oauth" in plain))
    )


def _has_sign_out_field(request: Request, fields: _Fields) -> bool:
    query = set(_query_fields(request))
    for name, value in (*query, *fields):
        name = _CALL_INDEX.sub("", name)
        if _ACTION_FIELD.fullmatch(_word(name)) and _is_sign_out_action(value):
            return True
        is_on = _word(value) in ("1", "true", "yes") or (not value and (name, value) in query)
        is_button = _is_sign_out_action(_word(value))
        if "." not in name and _is_sign_out_action(name) and (is_on or is_button):
            return True
        is_mutation = name == "query" and may_be_mutation(value)
        if is_mutation and any(map(_is_sign_out_action, mutation_fields(value))):
            return True
    calls = _XML_RPC_METHOD.findall(request.body) if request.body.startswith(b"<") else ()
    return any(_is_sign_out_action(call.decode("latin-1")) for call in calls)


def _is_sign_out_action(text: str) -> bool:
    """Whether it is a name such as `logout`, `common.db.logout` or `ctl00$btnLogOut`."""
    if text.startswith("wsignout"):
        return True
    word = _word(re.split("[./$:]", text.strip())[-1])
    return bool(_LOG_OUT.fullmatch(word) or _SIGN_OUT.fullmatch(word))


def _may_match(rule: RequestRule, request: Request) -> bool:
    if not UrlPattern.parse(rule.url).may_match(request):
        return False
    fields = _fields_of(request)
    if not _methods_of(request, fields) & set(rule.method):
        return False
    given = [(n.casefold(), v.strip().casefold()) for n, v in fields]
    given += [(_CALL_INDEX.sub("", name), value) for name, value in given]
    for name, patterns in rule.fields.items():
        folded = [pattern.casefold() for pattern in patterns]
        if not any(n == name.casefold() and matches_glob(v, folded) for n, v in given):
            return False
    with suppress(TimeoutError):
        body = request.body.decode(errors="replace")
        return rule.body is None or bool(TimedPattern(rule.body, _SEARCH_SECONDS).search(body))
    return True


def _fields_of(request: Request) -> _Fields:
    try:
        return request_fields(request)
    except AmbiguousRequest:
        return _possible_fields_of(request)


def _possible_fields_of(request: Request) -> _Fields:
    """Reads the body's start as a form and as flat JSON, since a server might do either."""
    body = request.body[:_MAX_BODY_LENGTH].decode("latin-1")
    in_json = re.findall(r'"([^"\\]{1,40})"\s*:\s*"([^"\\]{0,200})"', body)
    return [*_query_fields(request), *parse_qsl(body.replace(";", "&")), *in_json]


def _query_fields(request: Request) -> _Fields:
    return parse_qsl(request.target.partition("?")[2].replace(";", "&"), keep_blank_values=True)


def _methods_of(request: Request, fields: _Fields) -> set[str]:
    overrides = [request.header(name) or "" for name in _METHOD_OVERRIDES]
    overrides += [value for name, value in fields if name == "_method"]
    own = "WEBSOCKET" if request.websocket else request.method
    return {method.strip().upper() for method in (own, *overrides)}


def _segments(path: str) -> list[str]:
    """A path's segments as words, without parameters or an extension such as `.aspx`."""
    segments = (each.partition(";")[0] for each in re.split(r"[/\\]", unquote(unquote(path))))
    words = (_word(re.sub(r"\.(?!log|sign)[A-Za-z]{1,6}$", "", each)) for each in segments)
    return [word for word in words if word]


def _word(text: str) -> str:
    """Without case or punctuation, so that `Log_Out` and `log-out` are the same."""
    return re.sub(r"[\W_]", "", text.lower())
