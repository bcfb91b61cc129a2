"""The order desk as a single-page app, which keeps a bearer token in web storage."""

from tests.support.login_sites import WRONG_PASSWORD, LoginSite
from tests.support.site import Response

_APP = """<!doctype html><title>Orders</title><p id=note role=status></p>
<form id=login hidden>
  <label>User <input name=user></label>
  <label>Password <input name=password type=password></label>
  <button>Sign in</button>
</form>
<form id=order hidden>
  <label>Reference <input name=reference></label> <button>Place order</button>
</form>
<script>
  const stored = () => JSON.parse(STORAGE.auth ?? "{}").token;
  async function api(path, form) {
    const response = await fetch(path, {
      headers: stored() ? {Authorization: `Bearer ${stored()}`} : {},
      ...form && {method: "POST", body: new URLSearchParams(new FormData(form))},
    });
    if (response.status === 401) STORAGE.removeItem("auth");
    login.hidden = response.ok;
    order.hidden = !response.ok;
    if (response.ok) return response.json();
    throw note.textContent = await response.text();
  }
  login.onsubmit = async event => {
    event.preventDefault();
    STORAGE.auth = JSON.stringify({token: (await api("/login", login)).access_token});
    greet();
  };
  order.onsubmit = async event => {
    event.preventDefault();
    note.textContent = `Placed ${(await api("/orders", order)).reference}`;
  };
  const greet = async () => note.textContent = `Signed in as ${(await api("/me")).user}`;
  greet();
</script>"""


class TokenSite(LoginSite):
    """It sets no cookie, and `issued` has its tokens. A signed-out write is a 401."""

    def __init__(self, storage="localStorage"):
        super().__init__()
        self._app = _APP.replace("STORAGE", storage)

    def _session_id(self, request):
        return request.headers.get("Authorization", "").removeprefix("Bearer ")

    def _form(self, request):
        return self._app

    def _login(self, request):
        if request.method != "POST":
            return self._app
        if not self._has_password(request):
            return Response(WRONG_PASSWORD, 401)
        self._admit(request.form["user"])
        return {"access_token": self.issued[-1], "token_type": "Bearer"}

    def _place(self, request):
        before = len(self.orders)
        super()._place(request)
        return request.form if len(self.orders) > before else Response("Sign in first.", 401)

    def _has_csrf_token(self, request, session):
        return True
