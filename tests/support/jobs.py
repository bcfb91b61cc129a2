"""A site that takes orders, a manifest for it that has no rows, and a receiver of results."""

import base64
import hmac

from tests.support.cli import wait_until
from tests.support.site import Response, Site

KEY = bytes(range(32))
SECRET = {"DESKFLEET_WEBHOOK_SECRET": f"whsec_{base64.b64encode(KEY).decode()}"}
MANIFEST = """\
version: 1
tasks:
  - id: order-${ref}
    for_each: {file: absent.csv, encoding: windows-1250}
    start_url: http://shop.example/new
    prompt: Confidential wording. Enter ${ref} for ${customer}.
    policy: {preset: unattended}
    egress: {allow: [shop.example], resolve: {shop.example: "ADDRESS"}}
    model:
      provider: script
      turns:
        - - {action: fill, element: {role: textbox, name: ref}, value: "${ref}"}
          - {action: fill, element: {role: textbox, name: customer}, value: "${customer}"}
          - {action: click, element: {role: button, name: Save}}
        - say: Done.
    writes:
      - name: create
        match: {method: POST, url: "http://shop.example/orders"}
        key: {ref: "${ref}"}
        receipt:
          http:
            url: http://shop.example/orders
            json: [{ref: "${ref}", customer: "${customer}"}]
"""
_FORM = """<form method=post action=/orders><meta charset=utf-8>
<label>ref <input name=ref></label><label>customer <input name=customer></label>
<button>Save</button></form>"""


class Shop(Site):
    """Its `/hook` takes results while `listening`."""

    def __init__(self):
        super().__init__({"/new": _FORM, "/orders": self._orders, "/hook": self._hook})
        self.orders, self.results, self.listening = [], [], True

    def _orders(self, request):
        if request.method == "POST":
            self.orders.append(request.form)
            return "Saved."
        return self.orders

    def _hook(self, request):
        if not self.listening:
            return Response(status=503)
        self.results.append(request)
        return ""

    def write_manifest(self, folder):
        path = folder / "orders.yaml"
        path.write_text(MANIFEST.replace("ADDRESS", self.address))
        return path

    def results_of(self, batch, count):
        """The batch's signed messages by their id, once there are this many."""

        def taken():
            own = {
                each.headers["webhook-id"]: each
                for each in self.results
                if each.json["data"]["batch"] == batch
            }
            return len(own) >= count and own

        for id_, sent in (messages := wait_until(taken, 240)).items():
            signed = f"{id_}.{sent.headers['webhook-timestamp']}.".encode() + sent.body
            signature = base64.b64encode(hmac.digest(KEY, signed, "sha256")).decode()
            assert sent.headers["webhook-signature"] == f"v1,{signature}"
        return {id_: sent.json["data"] for id_, sent in messages.items()}


def post_rows(client, key, rows, job="orders", **params):
    body = {"content": rows} if isinstance(rows, bytes) else {"json": rows}
    headers = {"Idempotency-Key": key}
    return client.post(f"/jobs/{job}/batches", headers=headers, params=params, **body)


def wait_for_end(client, batch):
    return wait_until(lambda: (b := client.get(f"/batches/{batch}").json())["ended"] and b, 240)
