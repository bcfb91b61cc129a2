"""A manifest, the real SDK and Chromium, from the command to a checked result.

It also runs on Firecracker in an emulated host, so the stand-in looks before it acts and never
assumes that the page has caught up.
"""

from PIL import ImageChops

from tests.standins.anthropic import KEY, AnthropicStandIn, act, call, finish
from tests.support.cli import audit

HOST = "erp.example"
ORDER = {"reference": "SH-1042", "customer": "Müller & 订单 <b>"}
FIELD, BUTTON, SAVED = (255, 255, 0), (0, 0, 255), (0, 255, 0)

FORM = f"""<!doctype html><title>New order</title>
<style>
  input, button {{ display: block; width: 500px; height: 90px; margin: 20px; font-size: 30px }}
  input {{ caret-color: transparent }}
</style>
<form method="post" action="/orders" autocomplete="off">
  <input name="reference" aria-label="Reference" style="background: rgb{FIELD}">
  <input name="customer" aria-label="Customer">
  <button style="background: rgb{BUTTON}; color: white">Save</button>
</form>"""
THANKS = f'<!doctype html><title>Saved</title><body style="background: rgb{SAVED}"><h1>Saved</h1>'


def find(picture, colour):
    """The centre of what is painted in exactly this colour, or None."""
    bands = zip(picture.split(), colour, strict=True)
    red, green, blue = (band.point([255 * (v == n) for v in range(256)]) for band, n in bands)
    mask = ImageChops.darker(red, ImageChops.darker(green, blue))
    if mask.histogram()[255] < 10_000:
        return None
    left, top, right, bottom = mask.getbbox()
    return [(left + right) // 2, (top + bottom) // 2]


class Clerk:
    """Knows the form only from the screenshots that it is sent."""

    def __init__(self):
        self.filled = False

    def __call__(self, sent):
        screen = sent.pictures[-1]
        if find(screen, SAVED):
            return finish("The order is saved.")
        field, button = find(screen, FIELD), find(screen, BUTTON)
        if self.filled or not (field and button):
            return act(call("wait", duration=2))
        self.filled = True
        return act(
            call("left_click", coordinate=field),
            call("type", text=ORDER["reference"]),
            call("key", text="Tab"),
            call("type", text=ORDER["customer"]),
            call("left_click", coordinate=button),
        )


def test_claude_fills_in_a_form_and_the_run_is_verified(deskfleet, site, image):
    def orders():
        return [request.form for request in site.received("/orders", "POST")]

    site.routes |= {"/new": FORM, "/orders": THANKS, "/api/orders": lambda _: orders()}
    task = {
        "id": "order",
        "prompt": "Enter order {reference} for {customer}.".format(**ORDER),
        "model": {"provider": "anthropic", "name": "claude-sonnet-5-6"},
        "start_url": f"http://{HOST}/new",
        "screen": "800x600",
        "sandbox": {"vcpus": 1},
        "limits": {"seconds": 1200, "steps": 300},
        "egress": {"allow": [HOST], "resolve": {HOST: site.address}},
        "policy": {"preset": "unattended"},
        "verify": [{"http": {"url": f"http://{site.address}/api/orders", "json": [ORDER]}}],
    }
    with AnthropicStandIn(Clerk()) as api:
        run = deskfleet.run(deskfleet.manifest([task]), env=api.env)["order"]

    assert (run["status"], run["answer"]) == ("verified", "The order is saved.")
    assert (run["backend"], run["refusals"]) == (deskfleet.backend, 0)
    assert run["cost_usd"] > 0
    assert orders() == [ORDER]
    assert api.breaches == []
    assert len(audit(run, "turn")) == len(api.requests)
    kept = [path for path in deskfleet.home.rglob("*") if path.is_file()]
    assert not [path for path in kept if KEY.encode() in path.read_bytes()]
