"""An OpenID Connect provider: django-oauth-toolkit behind Django's own login page.

It serves on loopback, and prints its port. Arguments: the database, the provider's URL, the user,
the password, and the one client's id, secret and redirect address. With an empty secret the client
is a page, and a second use of a refresh token revokes all of its tokens.
"""

import os
import secrets
import sys

from django.conf import settings
from django.core.management import call_command
from django.core.servers.basehttp import run
from django.core.wsgi import get_wsgi_application
from django.urls import include, path
from jwcrypto.jwk import JWK

LOGIN = """<!doctype html><title>Company sign-in</title>{{ form.non_field_errors }}
<form method=post>{% csrf_token %}<input type=hidden name=next value="{{ next }}">
  <label>User {{ form.username }}</label> <label>Password {{ form.password }}</label>
  <button>Sign in</button>
</form>"""

database, issuer, user, password, client_id, client_secret, redirect_uri = sys.argv[1:]
os.environ["OAUTHLIB_INSECURE_TRANSPORT"] = "1"  # or it allows no page on http
key = JWK.generate(kty="RSA", size=2048).export_to_pem(private_key=True, password=None)
contrib = ("auth", "contenttypes", "sessions")
templates = ("django.template.loaders.locmem.Loader", {"registration/login.html": LOGIN})
settings.configure(
    SECRET_KEY=secrets.token_hex(),
    ALLOWED_HOSTS=["*"],
    ROOT_URLCONF=__name__,
    INSTALLED_APPS=[*(f"django.contrib.{app}" for app in contrib), "oauth2_provider"],
    DATABASES={
        "default": {
            "ENGINE": "django.db.backends.sqlite3",
            "NAME": database,
            "OPTIONS": {"transaction_mode": "IMMEDIATE", "timeout": 60},
        }
    },
    PASSWORD_HASHERS=["django.contrib.auth.hashers.MD5PasswordHasher"],
    MIDDLEWARE=[
        "django.contrib.sessions.middleware.SessionMiddleware",
        "django.middleware.csrf.CsrfViewMiddleware",
        "django.contrib.auth.middleware.AuthenticationMiddleware",
    ],
    TEMPLATES=[
        {
            "BACKEND": "django.template.backends.django.DjangoTemplates",
            "OPTIONS": {"loaders": [templates]},
        }
    ],
    OAUTH2_PROVIDER={
        "OIDC_ENABLED": True,
        "OIDC_ISS_ENDPOINT": f"{issuer}/o",
        "OIDC_RSA_PRIVATE_KEY": key.decode(),
        "PKCE_REQUIRED": bool(client_secret),  # a page can hash only over https
        "ALLOWED_SCHEMES": ["http"],
        "REFRESH_TOKEN_REUSE_PROTECTION": True,
        "SCOPES": {"openid": "Who you are"},
    },
)
application = get_wsgi_application()

# Models and views need the settings.
from django.contrib.auth.models import User  # noqa: E402
from django.contrib.auth.views import LoginView  # noqa: E402
from oauth2_provider.models import Application  # noqa: E402

urlpatterns = [
    path("accounts/login/", LoginView.as_view()),
    path("o/", include("oauth2_provider.urls")),
]
call_command("migrate", verbosity=0)
User.objects.create_user(user, password=password)
Application.objects.create(
    client_id=client_id,
    client_secret=client_secret,
    redirect_uris=redirect_uri,
    allowed_origins=redirect_uri.rpartition("/")[0],
    client_type=Application.CLIENT_CONFIDENTIAL if client_secret else Application.CLIENT_PUBLIC,
    authorization_grant_type=Application.GRANT_AUTHORIZATION_CODE,
    algorithm=Application.RS256_ALGORITHM,
    skip_authorization=True,
)
run("127.0.0.1", 0, application, threading=True, on_bind=lambda port: print(port, flush=True))
