"""Tokens in a login's storage, as client libraries keep them."""

import json
from urllib.parse import quote

import pytest
from hypothesis import given
from hypothesis import strategies as st

from deskfleet.sandbox.desktop import (
    BrowserCookie,
    BrowserState,
    Database,
    ObjectStore,
    OriginStorage,
)
from deskfleet.sessions._tokens import Tokens
from deskfleet.sessions._tokens._places import is_refresh_path
from deskfleet.sessions._tokens._text import find_tokens, replacing, rewrite
from deskfleet_network.proxy import Request
from tests.support.requests import post
from tests.support.tokens import base64url, claims_in, jwt, opaque

ORIGIN = "https://erp.example"
ACCESS, ID, REFRESH = jwt(exp=2_000_000_000), jwt(aud="spa"), opaque()
SESSION = {"access_token": ACCESS, "id_token": ID, "refresh_token": REFRESH}


def stored(local=None, session=None, records=None):
    store = ObjectStore("firebaseLocalStorage", json.dumps(records or []))
    databases = (Database("firebaseLocalStorageDb", 1, (store,)),)
    areas = ({k: json.dumps(v) for k, v in (area or {}).items()} for area in (local, session))
    return BrowserState(origins=(OriginStorage(ORIGIN, *areas, databases),))


def in_cookies(**values):
    return BrowserState(tuple(BrowserCookie(n, v, "erp.example") for n, v in values.items()))


def kept(state, in_guest=()):
    tokens = Tokens(in_guest, [ORIGIN])
    return tokens.open(signing_in=True).keep(state), tokens.open()


def real_tokens_in(state):
    layers = []
    for text in (state.to_json(), "".join(cookie.value for cookie in state.cookies)):
        rewrite(text, lambda layer: layers.append(layer) or layer)
    return {token for token in SESSION.values() if any(token in layer for layer in layers)}


MSAL = {"IdToken": ID, "AccessToken": ACCESS, "RefreshToken": REFRESH}
FIREBASE = {"stsTokenManager": {"accessToken": ACCESS, "refreshToken": REFRESH}}
SUPABASE = f"base64-{base64url(json.dumps(SESSION))}"
LIBRARIES = {
    "msal": stored(session={k: {"credentialType": k, "secret": v} for k, v in MSAL.items()}),
    "oidc-client-ts": stored(session={"oidc.user:https://sso:spa": SESSION}),
    "firebase": stored(records=[["firebase:authUser:k", {"value": FIREBASE}]]),
    "localforage": stored(records=[["accessToken", ACCESS], ["refreshToken", REFRESH]]),
    "redux-persist": stored({"persist:root": {"auth": json.dumps(SESSION)}}),
    "supabase": stored({"sb-x-auth-token": SESSION}),
    "supabase-ssr": in_cookies(**{"sb.0": SUPABASE[:201], "sb.1": SUPABASE[201:]}),
    "js-cookie": in_cookies(auth=quote(json.dumps(SESSION, separators=",:"), "{}:/+=")),
}


@pytest.mark.parametrize("state", LIBRARIES.values(), ids=LIBRARIES)
def test_a_library_keeps_its_format_and_loses_its_tokens(state):
    assert real_tokens_in(state) >= {ACCESS, REFRESH}
    hidden, run = kept(state)
    assert real_tokens_in(hidden) == set()
    request = run.authorise(Request("GET", "https", "erp.example", 443, "/me"))
    assert request.header("Authorization") == f"Bearer {ACCESS}"
    cookies = "; ".join(f"{cookie.name}={cookie.value}" for cookie in hidden.cookies)
    sent = run.inject(post(headers={"Cookie": cookies})).header("Cookie")
    values = "".join(part.partition("=")[2] for part in sent.split("; "))
    assert real_tokens_in(in_cookies(all=values)) == (set(SESSION.values()) if cookies else set())


def test_a_jwt_still_decodes():
    hidden, _ = kept(LIBRARIES["supabase"])
    session = json.loads(hidden.origins[0].local["sb-x-auth-token"])
    assert claims_in(session["access_token"]) == {"sub": "clerk", "exp": 2_000_000_000}


@pytest.mark.parametrize(
    ("library", "name", "real"),
    [
        ("msal", "AccessToken", {ACCESS}),
        ("oidc-client-ts", "access_token", {ACCESS}),
        ("firebase", "firebaseLocalStorageDb", {ACCESS, REFRESH}),
        ("supabase-ssr", "sb", {ACCESS, ID, REFRESH}),
        ("supabase", "another", set()),
    ],
)
def test_in_guest_names_a_key_a_database_a_cookie_or_a_field(library, name, real):
    assert real_tokens_in(kept(LIBRARIES[library], [name])[0]) == real


def test_what_is_no_token_is_left():
    names = ("csrfToken", "nextPageToken", "device_cookie", "id", "refresh")
    data = dict.fromkeys(names, opaque()) | {
        "token": "not_signed_in",
        "jwt": "2026-01-01T00:00:00Z",
    }
    state = stored(
        {"app": data, "carts": [{"token": opaque()} for _ in range(5)], "half": "\ud800"}
    )
    assert kept(state)[0] == state


@pytest.mark.parametrize(
    "state",
    [
        in_cookies(csrf_access_token=REFRESH, csrf_refresh_token=opaque()),
        in_cookies(**{"XSRF-TOKEN": ACCESS}),
        stored({"app": {"csrf": {"token": REFRESH}}}),
        stored({"persist:root": {"devices": json.dumps([{"id": 1, "token": REFRESH}])}}),
    ],
    ids=["flask-jwt-extended", "signed", "nested", "record"],
)
def test_a_csrf_token_and_the_token_of_a_record_are_left(state):
    assert kept(state)[0] == state


@pytest.mark.parametrize(
    ("path", "is_refresh"),
    {
        **dict.fromkeys(("/o/token/", "/t/oauth2/v2.0/token", "/auth/v1/token", "/v1/token"), True),
        **dict.fromkeys(("/api/refresh", "/api/token/refresh/", "/users/refresh-token"), True),
        **dict.fromkeys(("/realms/a/protocol/openid-connect/token", "/connect/token"), True),
        **dict.fromkeys(("/plans/7/renew", "/authors/refresh", "/sessions/7/refresh", "/"), False),
        **dict.fromkeys(("/settings/token", "/auth/login", "/oauth/revoke_token"), False),
    }.items(),
)
def test_the_addresses_that_refresh(path, is_refresh):
    assert is_refresh_path(post(target=path)) == is_refresh


WRAPPERS = (lambda text: json.dumps({"a": text}), lambda text: quote(text, "!*'()"), base64url)


@given(st.lists(st.sampled_from(WRAPPERS), max_size=3), st.text(' é"\\{', max_size=3))
def test_a_token_is_replaced_through_any_wrappers(wrappers, beside):
    old, new = "old/+0123456789abcdef==", "new/+0123456789abcdef=="
    text = f"{beside} {old}"
    for wrap in wrappers:
        text = wrap(text)
    layers = []
    rewrite(rewrite(text, replacing({old: new})), lambda layer: layers.append(layer) or layer)
    assert any(new in layer for layer in layers) and not any(old in layer for layer in layers)


@given(st.text() | st.text('eyJ.%2"\\{}[]:,=base64-token'))
def test_any_text_is_searched_and_none_is_changed_for_nothing(text):
    assert rewrite(text, lambda layer: layer) == text
    assert all(len(found.value) >= 10 for found in find_tokens(text, "token", in_storage=True))
