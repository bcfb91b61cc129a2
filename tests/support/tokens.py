"""Tokens for tests, and an OAuth server that rotates them."""

import base64
import json
import secrets
import threading
import time

from tests.support.site import Response


def base64url(text):
    return base64.urlsafe_b64encode(text.encode()).decode().rstrip("=")


def jwt(**claims):
    parts = ({"alg": "HS256", "typ": "JWT"}, {"sub": "clerk"} | claims)
    return ".".join([*(base64url(json.dumps(part)) for part in parts), secrets.token_urlsafe(32)])


def claims_in(token):
    """Decodes all three parts, as a strict client does."""
    _, claims, _ = (base64.urlsafe_b64decode(part + "==") for part in token.split("."))
    return json.loads(claims)


def opaque():
    """With the characters that forms and JSON escape."""
    return f"9{secrets.token_hex(12)}/+x=="


class TokenServer:
    """A refresh revokes the tokens before it, and a refresh token's second use revokes all."""

    def __init__(self, site, make=opaque, lifetime=3600):
        self.make, self.lifetime = make, lifetime
        self.access, self.refresh = {}, {}
        """Each live token's user."""
        self.issued, self.refreshes, self.reuses = [], 0, 0
        self._lock = threading.Lock()
        site.routes |= {"/oauth/token": self._token, "/me": self.me}

    def me(self, request):
        user = self.access.get(request.headers.get("Authorization", "").removeprefix("Bearer "))
        return user or Response("nobody", 401)

    def issue(self, user):
        access, refresh = self.make(), opaque()
        self.access[access] = self.refresh[refresh] = user
        self.issued += [access, refresh]
        return {"access_token": access, "refresh_token": refresh, "expires_in": self.lifetime}

    def rotate(self, refresh_token):
        time.sleep(0.02)  # so that refreshes which do not take turns overlap
        with self._lock:
            user = self.refresh.pop(refresh_token, None)
            self.reuses += user is None and refresh_token in self.issued
            self.access = {token: each for token, each in self.access.items() if each != user}
            if user is None:
                self.access, self.refresh = {}, {}
                return Response('{"error": "invalid_grant"}', 400, "application/json")
            self.refreshes += 1
            return self.issue(user)

    def _token(self, request):
        form = request.form
        if form["client_id"] != "spa":
            return Response("", 401)
        if form["grant_type"] == "refresh_token":
            return self.rotate(form["refresh_token"])
        return self.issue(form["username"]) | {"scope": "read write"}
