"""A single-page app on oidc-client-ts, whose tokens django-oauth-toolkit issues and rotates."""

import sqlite3
from collections import Counter
from contextlib import closing
from types import SimpleNamespace

from tests.applications import install
from tests.applications.results import VERIFIED, statuses
from tests.support.login_sites import URL, references
from tests.support.login_sites_sso import SSO_URL, SsoSite
from tests.support.site import Response

_APP = f"""<!doctype html><title>Orders</title><script src=/oidc.js></script>
<p id=note role=status></p>
<form id=order hidden>
  <label>Reference <input name=reference></label> <button>Place order</button>
</form>
<script>
  const users = new oidc.UserManager({{
    authority: "{SSO_URL}/o", client_id: "orders", redirect_uri: "{URL}/callback",
    scope: "openid", disablePKCE: true,
    metadata: {{
      authorization_endpoint: "{SSO_URL}/o/authorize/", token_endpoint: "{SSO_URL}/o/token/",
    }},
  }});
  async function post(path, body) {{
    const headers = {{Authorization: `Bearer ${{(await users.getUser()).access_token}}`}};
    return fetch(path, {{method: "POST", headers, body}});
  }}
  order.onsubmit = async event => {{
    event.preventDefault();
    await users.signinSilent();
    const response = await post("/orders", new URLSearchParams(new FormData(order)));
    note.textContent = await response.text();
  }};
  (async () => {{
    if (location.pathname == "/callback") await users.signinCallback();
    else if (!await users.getUser()) return users.signinRedirect();
    else await users.signinSilent();
    const reversed = [...JSON.stringify(sessionStorage)].reverse().join("");
    await fetch(`/held?${{new URLSearchParams({{reversed}})}}`);
    note.textContent = `Signed in as ${{(await users.getUser()).profile.sub}}`;
    order.hidden = false;
  }})();
</script>"""


class SinglePageApp(SsoSite):
    """Its page refreshes as it loads and before it saves, and reports what it has in storage."""

    def __init__(self):
        super().__init__()
        self._secret = ""
        library = (install.components() / "oidc-client-ts.min.js").read_bytes()
        self.routes |= dict.fromkeys(("/login", "/callback", "/new"), _APP)
        self.routes |= {"/oidc.js": Response(library, content_type="text/javascript"), "/held": ""}

    def column(self, query):
        with closing(sqlite3.connect(self._database, timeout=60)) as connection:
            return [value for (value,) in connection.execute(query)]

    def _signed_in(self, request):
        headers = {"Authorization": request.headers.get("Authorization", "None")}
        is_known = self._provider.get("/userinfo/", headers=headers).is_success
        return SimpleNamespace(user="clerk1") if is_known else None

    def _place(self, request):
        if not self._signed_in(request):
            return Response("Sign in first.", 401)
        self.orders.append((request.form["reference"], "clerk1"))
        return "Placed."


def test_four_pages_share_rotating_tokens_that_none_of_them_holds(deskfleet, tmp_path):
    rows = references(4)
    with SinglePageApp() as app:
        deskfleet.env |= app.env
        runs = deskfleet.run(app.manifest(tmp_path, len(rows)), "--parallel", 4)
        families = app.column("SELECT token_family FROM oauth2_provider_refreshtoken")
        tokens = app.column("SELECT token FROM oauth2_provider_refreshtoken")
    assert statuses(runs) == dict.fromkeys(rows, VERIFIED)
    assert app.entered == Counter(rows)
    assert len(set(families)) == 1 and len(families) > 2
    sent = (request.headers.get("Authorization") for request in app.requests)
    tokens += [header.removeprefix("Bearer ") for header in sent if header]
    held = [request.query["reversed"][::-1] for request in app.received("/held")]
    assert len(held) == len(rows) + 1 and all("refresh_token" in each for each in held)
    files = [path.read_bytes() for path in deskfleet.home.rglob("*") if path.is_file()]
    assert not [t for t in tokens if t in "".join(held) or any(t.encode() in f for f in files)]
