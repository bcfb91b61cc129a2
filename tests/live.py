"""`make test-live`: one cheap task against each vendor's real API, if its key is set.

It is not part of `make test`, because it spends money.
"""

import os
import sys
import tempfile
from pathlib import Path

from deskfleet.doctor import best_backend
from deskfleet.settings import load_settings
from tests.support.cli import Deskfleet
from tests.support.site import Site

MODELS = {
    "ANTHROPIC_API_KEY": {"provider": "anthropic", "name": "claude-haiku-5-5"},
    "OPENAI_API_KEY": {"provider": "openai", "name": "gpt-6.1-sol"},
}
FORM = "<form action=/save method=post><label>City <input name=city></label> <button>Save</button>"


def main():
    models = [model for key, model in MODELS.items() if os.environ.get(key)]
    if not models:
        sys.exit(f"Set {' or '.join(MODELS)} first.")
    folder = Path(tempfile.mkdtemp(prefix="deskfleet-live-"))
    deskfleet = Deskfleet(folder / "home", best_backend(load_settings())[0])
    with Site({"/": FORM, "/save": "<h1>Saved</h1>"}) as site:
        site.routes["/saved"] = lambda _: [sent.form for sent in site.received("/save")]
        manifest = deskfleet.manifest(
            [task(model) for model in models],
            start_url="http://form.example/",
            limits={"steps": 12, "usd": 0.25},
            egress={"allow": ["form.example"], "resolve": {"form.example": site.address}},
            policy={"preset": "unattended"},
        )
        arguments = "run", manifest, "--backend", deskfleet.backend
        sys.exit(deskfleet.start(*arguments, stdout=None, stderr=None).wait())


def task(model):
    city = f"Port {model['provider']}"
    return {
        "id": model["provider"],
        "model": model,
        "prompt": f"Enter the city `{city}` and save it.",
        "verify": [{"http": {"url": "http://form.example/saved", "json": [{"city": city}]}}],
    }


if __name__ == "__main__":
    main()
