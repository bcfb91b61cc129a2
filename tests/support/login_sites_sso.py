"""The order desk, with its sign-in at an OpenID Connect provider on another host."""

import base64
import hashlib
import secrets
import sqlite3
import subprocess
import sys
import tempfile
from contextlib import ExitStack, closing
from pathlib import Path
from urllib.parse import urlencode

import httpx2
from jwcrypto.jwk import JWKSet
from jwcrypto.jwt import JWT

from tests.support.login_sites import URL, LoginSite, cookie, redirect
from tests.support.site import Response

SSO_HOST = "sso.example"
SSO_URL = f"http://{SSO_HOST}"
_CLIENT, _CALLBACK = "orders", f"{URL}/callback"


class SsoSite(LoginSite):
    """It uses the code flow with PKCE, and binds `state` to the browser with an HttpOnly cookie.

    `logins` also counts a silent sign-in, and `provider_sessions` has one key for each password.
    """

    def __init__(self):
        super().__init__()
        self.routes["/callback"] = self._locked(self._callback)
        self._secret = secrets.token_hex()
        self._flows = {}

    def __enter__(self):
        [account] = self.accounts
        with ExitStack() as started:
            folder = started.enter_context(tempfile.TemporaryDirectory())
            self._database = Path(folder, "provider.sqlite")
            program = [sys.executable, "-m", "tests.support.login_sites_provider", self._database]
            arguments = [SSO_URL, account.user, account.password, _CLIENT, self._secret, _CALLBACK]
            provider = subprocess.Popen(
                [*program, *arguments], cwd=Path(__file__).parents[2], stdout=subprocess.PIPE
            )
            started.enter_context(provider)
            started.callback(provider.kill)
            self.provider_address = f"127.0.0.1:{int(provider.stdout.readline())}"
            self._provider = started.enter_context(
                httpx2.Client(
                    base_url=f"http://{self.provider_address}/o", timeout=60, trust_env=False
                )
            )
            self._started = started.pop_all()
        return super().__enter__()

    def __exit__(self, *error):
        super().__exit__(*error)
        self._started.close()

    @property
    def provider_sessions(self):
        with closing(sqlite3.connect(self._database, timeout=60)) as connection:
            return [key for (key,) in connection.execute("SELECT session_key FROM django_session")]

    def document(self, *args, **changes):
        document = super().document(*args, **changes)
        egress = document["defaults"]["egress"]
        egress["allow"].append(SSO_HOST)
        egress["resolve"][SSO_HOST] = self.provider_address
        return document

    def _login_entry(self):
        entry = super()._login_entry()
        entry["secrets"]["password"]["url"] = f"{SSO_URL}/accounts/login/"
        return entry

    def _login(self, request):
        state, nonce, verifier = (secrets.token_urlsafe(32) for _ in range(3))
        self._flows[state] = nonce, verifier
        challenge = base64.urlsafe_b64encode(hashlib.sha256(verifier.encode()).digest())
        query = {
            "response_type": "code",
            "client_id": _CLIENT,
            "redirect_uri": _CALLBACK,
            "scope": "openid",
            "state": state,
            "nonce": nonce,
            "code_challenge": challenge.rstrip(b"="),
            "code_challenge_method": "S256",
        }
        binding = {"Set-Cookie": f"state={state}; Path=/callback; HttpOnly; SameSite=Lax"}
        return redirect(f"{SSO_URL}/o/authorize/?{urlencode(query)}", binding)

    def _callback(self, request):
        state = request.query.get("state")
        if state not in self._flows or state != cookie(request, "state"):
            return Response("This sign-in began in another browser.", 400)
        nonce, verifier = self._flows.pop(state)
        grant = {
            "grant_type": "authorization_code",
            "code": request.query["code"],
            "redirect_uri": _CALLBACK,
            "code_verifier": verifier,
        }
        tokens = self._provider.post("/token/", data=grant, auth=(_CLIENT, self._secret)).json()
        keys = JWKSet.from_json(self._provider.get("/.well-known/jwks.json").text)
        claims = {"iss": f"{SSO_URL}/o", "aud": _CLIENT, "nonce": nonce, "sub": "1", "exp": None}
        JWT(jwt=tokens["id_token"], key=keys, check_claims=claims)
        return self._admit(self.accounts[0].user)
