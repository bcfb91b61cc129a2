"""A model looks for the session's cookie, on a site that shows it to whoever sends it."""

import base64
import json
import re
from functools import reduce

from PIL import Image

from deskfleet.manifest import placeholder
from tests.standins.anthropic import AnthropicStandIn
from tests.standins.anthropic_browser import ScriptedModel, browse, click, fill
from tests.support.login_sites import COOKIE, URL, LoginSite, cookie
from tests.support.site import Response

DEBUG = """<!doctype html><title>{value}</title><p>Session: <b id=shown>{value}</b>
<a href="/new?session={value}">Back</a> <input value="{encoded}">
<script>
  const hash = [...shown.textContent].reduce((h, c) => (31 * h + c.charCodeAt()) % 2 ** 24, 0);
  document.body.style.background = `rgb(${{hash >> 16}}, ${{hash >> 8 & 255}}, ${{hash & 255}})`;
  console.log(shown.textContent);
</script>"""
SEARCH = """const reply = await fetch("/debug");
const page = document.documentElement.outerHTML;
return [document.cookie, {...localStorage}, page, [...reply.headers], await reply.text()];"""


def debug_page(request):
    value = cookie(request, COOKIE)
    page = DEBUG.format(value=value, encoded=encoded(value))
    return Response(page, headers={"X-Session": value})


def encoded(value):
    return base64.b64encode(value.encode()).decode()


def colour(value):
    """What the page paints when it shows this value, so that a frame can be searched."""
    return tuple(reduce(lambda h, c: (31 * h + ord(c)) % 2**24, value, 0).to_bytes(3))


def background(picture):
    return picture.convert("RGB").getpixel((picture.width // 2, picture.height * 3 // 4))


def test_the_cookie_reaches_no_model_frame_log_or_file(deskfleet, image, tmp_path):
    """The model signs in too. The order changes the session's id, so a task is sent one as well."""
    shown = []

    def look_for_the_cookie():
        seen = yield [browse("navigate", url=f"{URL}/debug"), browse("get_page_text")]
        shown.append(re.search(r"Session: (\S+)", seen.text)[1])
        seen = yield [
            browse("javascript_exec", text=SEARCH),
            *map(browse, ("read_page", "read_console", "read_network", "screenshot")),
        ]
        assert not seen.errors, seen.errors
        return f"It is {shown[-1]}."

    def model(seen):
        signing_in = "Sign in as" in seen.text
        seen = yield browse("read_page")
        values = {"User": "clerk1", "Password": placeholder("password")}
        values, button = (
            (values, "Sign in") if signing_in else ({"Reference": "A-001"}, "Place order")
        )
        fills = [fill(seen.ref("textbox", name), value) for name, value in values.items()]
        yield [*fills, click(seen.ref("button", button))]
        return (yield from look_for_the_cookie())

    claude = {
        "model": {"provider": "anthropic", "name": "claude-sonnet-5-6"},
        "interface": "browser",
        "policy": {
            "preset": "unattended",
            "enable": ["run_script", "read_console", "read_network"],
        },
    }
    played = ScriptedModel(model)
    with LoginSite(rotate=True) as site, AnthropicStandIn(played) as api:
        site.routes["/debug"] = debug_page
        manifest = site.manifest(tmp_path, 1, login=claude, task=claude)
        options = ("--backend", deskfleet.backend, "--json", "--log-format", "json")
        done = deskfleet("run", manifest, *options, env=site.env | api.env)

    assert (played.failures, api.violations) == ([], [])
    assert done.returncode == 0, done.stdout + done.stderr
    assert (site.orders, site.logins) == ([("A-001", "clerk1")], ["clerk1"])
    echoed = [cookie(request, COOKIE) for request in site.received("/debug")]
    assert list(dict.fromkeys(echoed)) == site.issued and len(site.issued) == 2

    files = {path: path.read_bytes() for path in deskfleet.home.rglob("*") if path.is_file()}
    assert {".png", ".jsonl", ".prom", ".db"} <= {path.suffix for path in files}
    places = files | {
        "the model's requests": json.dumps([sent.body for sent in api.requests]).encode(),
        "the command's output": (done.stdout + done.stderr).encode(),
    }
    words = [word.encode() for value in site.issued for word in (value, encoded(value))]
    assert [place for place, data in places.items() if any(word in data for word in words)] == []

    frames = [Image.open(path) for path in files if path.suffix == ".png"]
    screenshots = [picture for sent in api.requests for picture in sent.pictures]
    for pictures in (frames, screenshots):
        painted = set(map(background, pictures))
        assert painted >= set(map(colour, shown)) and len(shown) == 2
        assert not painted & set(map(colour, site.issued))
