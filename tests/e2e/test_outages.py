"""Start pages and vendors that are down, with a real browser and the vendor's real SDK."""

import json
import socket

import yaml

from tests.standins import anthropic
from tests.support.egress import Authority
from tests.support.site import Response, Site

CLAUDE = {"provider": "anthropic", "name": "claude-sonnet-5-6"}
QUICK = {"first_pause": 0.05, "longest_pause": 0.2}


def configure(deskfleet, **settings):
    path = deskfleet.home / "config.yaml"
    given = yaml.safe_load(path.read_text()) if path.exists() else {}
    timeouts = given.get("timeouts", {}) | {"held": 0}
    path.write_text(yaml.safe_dump(given | settings | {"timeouts": timeouts}))


def page(name, url, address, **more):
    egress = {"allow": ["erp.example"], "resolve": {"erp.example": address}}
    return {"id": name, "start_url": url, "launch": None, "egress": egress, **more}


def run(deskfleet, manifest, env):
    done = deskfleet("run", manifest, "--backend", deskfleet.backend, "--json", env=env)
    return json.loads(done.stdout), done.stderr


def test_a_status_inside_a_tunnel_is_waited_out_with_no_model_call(deskfleet, terminals, tmp_path):
    company = Authority(tmp_path, ["erp.example"])
    pauses = {"first_pause": 4, "longest_pause": 4}  # One that is over at once is not told of.
    configure(deskfleet, outage=pauses, authorities=[str(company.path)])
    answers = [Response("<h1>Back soon</h1>", 503), Response("", 429)]
    routes = {"/": lambda _: answers.pop(0) if answers else "<h1>Orders</h1>"}
    with (
        Site(routes, company.server) as site,
        anthropic.AnthropicStandIn(lambda _: anthropic.finish("Done.")) as api,
    ):
        tasks = (page(name, "https://erp.example/", site.address) for name in "ab")
        result, said = run(deskfleet, terminals(*tasks, model=CLAUDE), api.env)
    assert [each["status"] for each in result["runs"]] == ["unverified"] * 2
    assert [(each["cause"], each["reason"]) for each in result["retried"]] == [
        ("site_down", "the start page answered 503"),
        ("site_down", "the start page answered 429"),
    ]
    assert len(api.requests) == 2
    assert "a: queued again: the start page answered 503" in said
    assert "Waiting for an outage to pass" in said


def test_only_a_start_page_that_may_come_back_counts_as_down(deskfleet, terminals, tmp_path):
    configure(deskfleet, outage={"patience": 0})
    routes = {"/": Response(status=302, headers={"Location": "https://sso.example/"})}
    with (
        Site(tls=Authority(tmp_path, ["erp.example"]).server) as untrusted,
        Site(routes) as redirecting,
        socket.socket() as closed,
        anthropic.AnthropicStandIn() as api,
    ):
        closed.bind(("127.0.0.1", 0))
        inspected = page("inspected", "https://erp.example/", untrusted.address)
        inspected["egress"]["read_only"] = ["erp.example"]
        manifest = terminals(
            page("closed", "https://erp.example/", f"127.0.0.1:{closed.getsockname()[1]}"),
            page("tunnelled", "https://erp.example/", untrusted.address),
            inspected,
            page("redirected", "http://erp.example/", redirecting.address),
            model=CLAUDE,
        )
        manifest.write_text(manifest.read_text() + "batch: {breaker: false}")
        runs = deskfleet.run(manifest, env=api.env, code=1)
    assert [each["cause"] for each in runs.values()] == ["site_down", *["start_page_refused"] * 3]
    assert "sso.example" in runs["redirected"]["reason"]
    assert all("certificate" in runs[name]["reason"] for name in ("tunnelled", "inspected"))
    assert api.requests == []


def test_a_standing_rate_limit_leaves_the_rows_queued_and_says_why(deskfleet, terminals):
    configure(deskfleet, outage=QUICK | {"patience": 0.01})
    limited = anthropic.error(429, "Too many tokens per day.", {"retry-after": "86400"})
    manifest = terminals(*({"id": name} for name in "abcd"), model=CLAUDE)
    with anthropic.AnthropicStandIn(lambda _: limited) as api:
        result, said = run(deskfleet, manifest, api.env)
    assert [each["status"] for each in result["runs"]] == ["queued"] * 4
    assert "rate_limited" in result["runs"][0]["reason"]
    assert "Too many tokens per day" in said
    assert len(api.requests) == 2


def test_a_rate_limit_that_outlasts_a_tasks_time_limit_does_not_end_it(deskfleet, terminals):
    limited = anthropic.error(429, "Slow down.", {"retry-after": "12"})
    manifest = terminals({"id": "a"}, {"id": "b"}, model=CLAUDE, limits={"seconds": 10})
    with anthropic.AnthropicStandIn([limited, *[anthropic.finish("Done.")] * 2]) as api:
        result, said = run(deskfleet, manifest, api.env)
    assert [each["status"] for each in result["runs"]] == ["unverified"] * 2
    assert "Waiting for the model's vendor" in said
