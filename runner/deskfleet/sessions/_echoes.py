"""Hides the cookie values that a site echoes, and gives them back where the site expects them.

A value goes back only into a CSRF field or header within its cookie's scope, or into the parameter
in which one of the site's redirects had it. In any other field a guest could have it stored, and
read it back in a form that is not recognised.
"""

import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple
from urllib.parse import parse_qsl, urljoin, urlsplit

from deskfleet.http import AmbiguousRequest, replace_in_field, request_fields
from deskfleet.http.cookie_jar import Cookie, CookieJar
from deskfleet.secrets import encoded_forms
from deskfleet.sessions._cookie_kinds import (
    bare_name,
    has_session_name,
    is_csrf_name,
    is_secret,
    is_uuid,
    may_name_record,
    secret_texts,
)
from deskfleet.sessions._placeholders import ECHO_PLACEHOLDER, Placeholders
from deskfleet_network.proxy import Request, StreamRedactor

_TOKEN_FIELD = re.compile(
    r"(?:form|request|security|session)?(?:token|nonce)|form(?:key|hash)|sesskey|sid"
    r"|(?:php|j|http)?sess(?:ion)?id|(?:javaxfaces|jakartafaces)?viewstate|(?:ws|socket)ticket"
)
_TOKEN_HEADER = re.compile("(?:token|session(?:id|key)?|auth|authori[sz]ation)$")
_PATH_PARAMETER = re.compile(rf";[\w.-]+={ECHO_PLACEHOLDER.pattern}(?=[/;]|$)")
_IN_A_LINK = re.compile(rf"(?:;|%3B)\w*sess\w*(?:=|%3D){ECHO_PLACEHOLDER.pattern}", re.IGNORECASE)
"""A form's field may hold the address to return to, with its `;jsessionid=`."""
_IN_ID_TOKENS = re.compile("nonce|^authsessionid|^keycloaksession")
"""OpenID Connect puts these values into signed tokens, which pages read."""
_MAX_BASE64_SOURCE = 128
_MAX_REDIRECT_VALUES = 256
_READABLE_COOKIE = b"[cookie]"


class _Known(NamedTuple):
    """What one version of a jar hides. It is replaced whole, since threads scrub with it too."""

    version: int
    forms: Mapping[Cookie, Mapping[bytes, bytes]]
    redactions: Mapping[bytes, bytes]
    scrubbed: Mapping[bytes, bytes]


class CookieEchoes:
    """One run's cookie values, as pages and logs may hold them."""

    def __init__(self, jar: CookieJar, placeholders: Placeholders) -> None:
        self._jar = jar
        self._placeholders = placeholders
        self._known = _Known(-1, {}, {}, {})
        self._redirect_values: dict[tuple[str, str | None, str], str] = {}
        """Real values by host, parameter (None for the path), and what the guest got for them."""
        self.not_restored: set[str] = set()
        """The names of cookies whose placeholders a page sent where no value goes."""

    def redactions(self) -> Mapping[bytes, bytes]:
        """What no response may hold. It is the same object until it changes."""
        return self._current().redactions

    def scrubbed(self) -> Mapping[bytes, bytes]:
        """What no log or result may hold, which includes session cookies that pages can read."""
        return self._current().scrubbed

    def hide(self, text: str) -> str:
        """A header's value, as the guest gets it."""
        return StreamRedactor(self.redactions()).whole(text.encode("latin-1")).decode("latin-1")

    def observe_redirect(self, request: Request, location: str) -> None:
        """Remembers where a redirect has a hidden value, such as OpenID Connect's `state`."""
        if (hidden := self.hide(location)) == location:
            return
        with suppress(ValueError):
            base = f"{request.scheme}://{request.host}{request.target}"
            real, shown = (urlsplit(urljoin(base, each)) for each in (location, hidden))
            values, placeholders = (parse_qsl(f"{u.query}&{u.fragment}") for u in (real, shown))
            found: list[tuple[str | None, str, str]] = [(None, shown.path, real.path)]
            found += [(n, p, v) for (n, p), (_, v) in zip(placeholders, values, strict=True)]
            for name, placeholder, value in found:
                for host in (request.host, real.hostname or "") if placeholder != value else ():
                    self._redirect_values[host, name, placeholder] = value
        for key in list(self._redirect_values)[:-_MAX_REDIRECT_VALUES]:
            del self._redirect_values[key]

    def restore(self, request: Request) -> Request:
        """The request with the real value for each placeholder that is in a place made for it."""
        request = self._restore_headers(self._restore_path(request))
        if _placeholders_in(request):
            with suppress(AmbiguousRequest):
                request = self._restore_fields(request)
            self.not_restored |= self._cookies_left_in(request)
        return request

    def misplaced_in(self, request: Request) -> set[str]:
        """The names of cookies whose placeholders the site would get in the place of data."""
        return self._cookies_left_in(self.restore(request)) if _placeholders_in(request) else set()

    def _cookies_left_in(self, request: Request) -> set[str]:
        left = _placeholders_in(request)
        return {c.name for c in self._jar.all().values() if left & self._texts(c).keys()}

    def _restore_path(self, request: Request) -> Request:
        """A link's `;jsessionid=` is dropped, since the cookie says the same."""
        path, separator, query = request.target.partition("?")
        real = self._redirect_values.get((request.host, None, path))
        return replace(request, target=(real or _PATH_PARAMETER.sub("", path)) + separator + query)

    def _restore_headers(self, request: Request) -> Request:
        for name, given in request.headers:
            if ECHO_PLACEHOLDER.search(given) and name.lower() != "cookie":
                place = "token" if _TOKEN_HEADER.search(bare_name(name)) else name
                real = self._with_values(request, place, given)
                if real != given and real.isprintable():
                    request = request.with_header(name, real)
        return request

    def _restore_fields(self, request: Request) -> Request:
        for name, given in dict.fromkeys(request_fields(request)):
            if ECHO_PLACEHOLDER.search(given):
                real = self._redirect_values.get((request.host, name, given))
                if (real := real or self._with_values(request, name, given)) != given:
                    request = replace_in_field(request, name, given, real)
        return request

    def _with_values(self, request: Request, field: str, text: str) -> str:
        """A field's text, with the values of those cookies that this field is for."""
        cookies = (c for c in self._jar.for_request(request) if _is_field_for(c, field, request))
        values = {shown: real for cookie in cookies for shown, real in self._texts(cookie).items()}
        return ECHO_PLACEHOLDER.sub(lambda found: values.get(found[0], found[0]), text)

    def _texts(self, cookie: Cookie) -> dict[str, str]:
        """The cookie's hidden texts, by their placeholders."""
        if not (self._placeholders.stays_on_host(cookie) and self._is_secret(cookie)):
            return {}
        texts = enumerate(_with_base64(cookie))
        return {self._placeholders.for_echo(cookie.key, part): text for part, text in texts}

    def _current(self) -> _Known:
        known = self._known
        if known.version == (version := self._jar.version):
            return known
        forms = {c: known.forms.get(c) or self._forms_of(c) for c in self._jar.recent()}
        hidden: dict[bytes, bytes] = {}
        readable: dict[bytes, bytes] = {}
        for cookie, each in forms.items():
            (hidden if self._placeholders.stays_on_host(cookie) else readable).update(each)
        redactions = known.redactions if hidden == known.redactions else hidden
        known = self._known = _Known(version, forms, redactions, readable | hidden)
        return known

    def _forms_of(self, cookie: Cookie) -> dict[bytes, bytes]:
        if not self._is_secret(cookie):
            return {}
        if self._placeholders.stays_on_host(cookie):
            texts = [(text, new.encode()) for new, text in self._texts(cookie).items()]
        elif has_session_name(cookie) or (self._is_from_login(cookie) and not is_uuid(cookie)):
            texts = [(text, _READABLE_COOKIE) for text in _with_base64(cookie)]
        else:
            return {}
        texts.append((cookie.value.strip('"'), texts[0][1]))
        return {form: new for text, new in texts for form in _text_forms(text)}

    def _is_secret(self, cookie: Cookie) -> bool:
        """An id that a task's own work put into a cookie is one that the task has to read."""
        return is_secret(cookie) and (self._is_from_login(cookie) or not may_name_record(cookie))

    def _is_from_login(self, cookie: Cookie) -> bool:
        return (self._jar.base or self._jar).get(cookie.key) is not None


def _with_base64(cookie: Cookie) -> list[str]:
    """The cookie's `secret_texts`, and then the Base64 of its most telling one.

    Each spelling has a placeholder of its own, so that a view state comes back as it was.
    """
    texts = secret_texts(cookie)
    if _IN_ID_TOKENS.search(bare_name(cookie.name)):
        return texts
    text = max(texts[1:] or texts, key=len)[:_MAX_BASE64_SOURCE]
    in_base64 = encoded_forms(text, "", "latin-1").keys() - _text_forms(text)
    return texts + sorted(form.decode() for form in in_base64)


def _text_forms(value: str) -> list[bytes]:
    """Its forms in HTML, JSON and URLs, all of which leave its letters and digits as they are."""
    longest_word = max(re.findall("[A-Za-z0-9]*", value), key=len).encode()
    return [form for form in encoded_forms(value, "", "latin-1") if longest_word in form]


def _placeholders_in(request: Request) -> set[str]:
    text = request.target + request.body.decode("latin-1")
    found = ECHO_PLACEHOLDER.findall(text)
    return set(found and ECHO_PLACEHOLDER.findall(_IN_A_LINK.sub("", text)))


def _is_field_for(cookie: Cookie, field: str, request: Request) -> bool:
    """Whether a site would compare this field with the cookie, and not store it."""
    name, cookie_name = bare_name(field.removeprefix("params.")), bare_name(cookie.name)
    return (
        is_csrf_name(re.split(r"[.\[]", field)[-1])
        or field.endswith("[_token]")
        or bool(_TOKEN_FIELD.fullmatch(name))
        or name == cookie_name
        or (field == "state" and field in cookie_name and request.method == "GET")
    )
