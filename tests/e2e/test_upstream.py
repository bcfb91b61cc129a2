"""Chromium behind a company's proxy that wants a login and re-signs TLS. No name resolves here."""

import asyncio
import json

import yaml

from deskfleet.manifest import placeholder
from tests.support.company import CREDENTIALS, TOKEN, CompanyProxy
from tests.support.egress import Authority, echo_server
from tests.support.tasks import script

ERP, CDN, LIVE, ADS = (f"{name}.example" for name in ("erp", "cdn", "live", "ads"))
WAIT = {"action": "click", "element": {"role": "button", "name": "Done"}}
PAGE = f"""<!doctype html><title>Orders</title><p>Orders
<script src="https://{ADS}/ad.js"></script>
<script src="https://{CDN}/tunnelled.js"></script>
<script src="http://{CDN}/plain.js"></script>
<script>
const post = (path, fields) => fetch("https://{ERP}" + path,
  {{method: "POST", mode: "no-cors", body: new URLSearchParams(fields)}});
const socket = new WebSocket("ws://{LIVE}/");
socket.onopen = () => socket.send("echo");
socket.onmessage = async ({{data}}) => {{
  await post("/login", {{password: {json.dumps(placeholder("erp"))}}});
  await post("/orders", {{reference: "R-1", saw: [tunnelled, plain, data]}});
  document.body.innerHTML = "<button>Done</button>";
}};
</script>"""


async def test_a_task_works_and_is_still_filtered(deskfleet, image, site, tmp_path):
    site.routes |= {
        "/": PAGE,
        "/tunnelled.js": "tunnelled = 'tunnelled'",
        "/plain.js": "plain = 'plain'",
        "/login": "",
        "/orders": "",
        "/receipt": lambda _: [order.form for order in site.received("/orders")],
    }
    receipt = {"http": {"url": f"https://{ERP}/receipt", "json": [{"reference": "R-1"}]}}
    task = {
        "id": "order",
        "prompt": "Wait for the page to place the order.",
        "model": script(WAIT, {"say": "Done."}),
        "policy": {"preset": "unattended"},
        "start_url": f"http://{ERP}/",
        "egress": {"allow": [ERP, CDN, LIVE]},
        "secrets": {"erp": {"env": "ERP", "url": f"https://{ERP}/login", "field": "password"}},
        "writes": [
            {
                "name": "order",
                "match": {"url": f"https://{ERP}/orders"},
                "key": {"reference": "R-1"},
                "receipt": receipt,
            }
        ],
        "verify": [receipt],
    }
    company = Authority(tmp_path, [ERP, CDN, ADS])
    sites = {f"{name}:{port}": site for name in (ERP, CDN, ADS) for port in (80, 443)}
    async with echo_server() as echo, CompanyProxy(sites | {f"{LIVE}:80": echo}, company) as proxy:
        settings = {
            "upstream_proxy": {"url": f"http://{proxy.address}", "credentials_env": "LOGIN"},
            "authorities": [str(company.path)],
        }
        with (deskfleet.home / "config.yaml").open("a") as config:
            config.write("\n" + yaml.safe_dump(settings))
        env = {"LOGIN": CREDENTIALS, "ERP": "hunter2"}
        runs = await asyncio.to_thread(deskfleet.run, deskfleet.manifest([task]), env=env)
    assert (runs["order"]["status"], runs["order"]["refusals"] > 0) == ("verified", True)
    assert site.received("/login")[0].form == {"password": "hunter2"}
    assert [order.form["saw"] for order in site.received("/orders")] == ["tunnelled,plain,echo"]
    assert not [asked for asked in proxy.asked if ADS in asked]
    kept = b"".join(path.read_bytes() for path in deskfleet.home.rglob("*") if path.is_file())
    assert TOKEN not in kept
    assert CREDENTIALS.encode() not in kept
