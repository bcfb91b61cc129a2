"""Models behind the real SDKs: one task through every tool, and faults and budgets in a batch."""

import json
import time

import pytest

from tests.e2e.test_anthropic_form import BUTTON, FIELD, FORM, HOST, ORDER, THANKS, FormFiller, find
from tests.standins import anthropic, openai
from tests.standins.streams import event_stream
from tests.support.cli import read_audit

CLAUDE = {"provider": "anthropic", "name": "claude-sonnet-5-6"}
GPT = {"provider": "openai", "name": "gpt-6.1-sol"}
TOOLS = {
    "computer_toolset_20260801": CLAUDE,
    "computer_20251124": CLAUDE | {"name": "claude-opus-4-7"},
    "computer_20250124": CLAUDE | {"name": "claude-haiku-4-5"},
    "computer": GPT,
}
LOOK = anthropic.act(anthropic.call("screenshot"))
DOLLAR = {"usage": {"input_tokens": 0, "output_tokens": 100_000}}


def gpt_form_filler(sent):
    def click(colour):
        x, y = find(sent.pictures[-1], colour)
        return openai.action("click", x=x, y=y, button="left")

    if not sent.results:
        return openai.act(openai.action("screenshot"))
    if not find(sent.pictures[-1], FIELD):
        return openai.finish()
    words = [openai.action("type", text=text) for text in ORDER.values()]
    tab = openai.action("keypress", keys=["TAB"])
    return openai.act(click(FIELD), words[0], tab, words[1], click(BUTTON))


@pytest.mark.parametrize("tool", TOOLS)
def test_the_same_task_is_verified_through_each_tool_on_a_scaled_screen(
    deskfleet, site, image, tool
):
    site.routes |= {"/new": FORM, "/orders": THANKS}
    site.routes["/api"] = lambda _: [sent.form for sent in site.received("/orders")]
    task = {
        "id": "t",
        "prompt": "Enter the order.",
        "model": TOOLS[tool],
        "start_url": f"http://{HOST}/new",
        "screen": "2560x1440",
        "egress": {"allow": [HOST], "resolve": {HOST: site.address}},
        "policy": {"preset": "unattended"},
        "verify": [{"http": {"url": f"http://{HOST}/api", "json": [ORDER]}}],
    }
    gpt = TOOLS[tool] is GPT
    with (
        openai.OpenAIStandIn(gpt_form_filler)
        if gpt
        else anthropic.AnthropicStandIn(FormFiller()) as api
    ):
        run = deskfleet.run(deskfleet.manifest([task]), env=api.env)["t"]
    assert (run["status"], api.violations) == ("verified", [])
    assert {sent.body["tools"][0]["type"] for sent in api.requests} == {tool}
    assert read_audit(run, "turn")[-1]["image"] == list(api.requests[-1].pictures[-1].size)
    assert run["tokens"] == 110 * len(api.requests)
    assert run["cost_usd"] == pytest.approx(
        sum(turn["cost_usd"] for turn in read_audit(run, "turn"))
    )
    assert run["cost_usd"] > 0


def test_a_rate_limit_is_waited_out_with_no_action_repeated(deskfleet, terminals):
    limited = anthropic.error(429, "Slow down.", {"retry-after": "0.3"})
    press = anthropic.act(anthropic.call("key", text="F5"))
    answers = [anthropic.finish("Three."), anthropic.finish('{"total": 3}')]
    manifest = terminals({"id": "t", "model": CLAUDE, "answer": {"required": ["total"]}})
    with anthropic.AnthropicStandIn([press, *[limited] * 4, *answers]) as api:
        run = deskfleet.run(manifest, env=api.env)["t"]
    assert [wait["seconds"] for wait in read_audit(run, "retry")] == [0.3] * 4
    assert all(
        "429" in wait["cause"] and "Slow" in wait["detail"] for wait in read_audit(run, "retry")
    )
    assert len(read_audit(run, "dispatch")) == 1
    assert "not JSON" in json.dumps(api.requests[-1].latest)
    assert run["answer"] == {"total": 3}


def test_a_wrong_key_stops_the_batch_with_one_message(deskfleet, terminals):
    manifest = terminals(*({"id": name} for name in "abcd"), model=CLAUDE)
    with anthropic.AnthropicStandIn() as api:
        env = api.env | {"ANTHROPIC_API_KEY": "sk-wrong"}
        done = deskfleet("run", manifest, "--backend=container", "--parallel=2", "--json", env=env)
    assert done.returncode == 2
    assert [run["status"] for run in json.loads(done.stdout)["runs"]] == ["queued"] * 4
    assert done.stderr.count("401") == done.stderr.count("Set ANTHROPIC_API_KEY") == 1


def test_budgets_are_checked_before_each_request(deskfleet, terminals):
    manifest = terminals(*({"id": name} for name in "abc"), model=CLAUDE, limits={"usd": 1.5})
    manifest.write_text(manifest.read_text() + "batch: {limits: {usd: 3}}")
    dear = anthropic.Reply(LOOK.content, "tool_use", DOLLAR)
    with anthropic.AnthropicStandIn(lambda _: dear) as api:
        runs = deskfleet.run(manifest, env=api.env, code=1)
    assert [(run["status"], run["cost_usd"], run["reason"]) for run in runs.values()] == [
        ("limit", 2, "out of money (limits.usd is 1.5)"),
        ("limit", 1, "out of money (batch.limits.usd is 3)"),
        ("queued", None, "out of money (batch.limits.usd is 3)"),
    ]
    assert len(api.requests) == 3
    assert 3 < deskfleet.json("validate", manifest)["max_cost_usd"] < 6


def test_run_says_what_the_remaining_tasks_are_likely_to_cost(deskfleet, terminals):
    manifest = terminals(*({"id": name} for name in "abcde"), model=CLAUDE)
    manifest.write_text(manifest.read_text() + "batch: {limits: {usd: 3}}")
    dear = anthropic.Reply(anthropic.finish().content, "end_turn", DOLLAR)
    with anthropic.AnthropicStandIn(lambda _: dear) as api:
        done = deskfleet("run", manifest, "--backend", deskfleet.backend, env=api.env)
    assert [line for line in done.stderr.splitlines() if "Likely" in line] == [
        "Likely cost of the remaining 2 tasks: about $2.00, going by the last 3."
    ]


def test_a_safety_check_a_call_for_a_person_or_a_full_context_ends_an_unattended_run(
    deskfleet, terminals
):
    doubt = {"id": "sc_1", "code": "malicious_instructions", "message": "The page gives orders."}
    checked = openai.act(openai.call(openai.action("keypress", keys=["ENTER"]), checks=[doubt]))
    manifest = terminals(
        {"id": "checked"},
        {"id": "stuck"},
        {"id": "full"},
        model=GPT,
        policy={"approval_seconds": 0.1},
    )
    manifest.write_text(manifest.read_text() + "batch: {breaker: false}")
    full = openai.error(500, "litellm.ContextWindowExceededError: Too long.", {})
    with openai.OpenAIStandIn([checked, openai.finish("NEEDS A PERSON: a CAPTCHA"), full]) as api:
        runs = deskfleet.run(manifest, env=api.env, code=1)
    assert [run["status"] for run in runs.values()] == ["failed", "failed", "limit"]
    assert "Split the task" in runs["full"]["reason"]
    assert "malicious_instructions" in runs["checked"]["reason"]
    assert read_audit(runs["checked"], "dispatch") == []
    assert runs["stuck"]["reason"] == "a person was needed: a CAPTCHA"


def test_a_request_that_is_never_answered_counts_against_the_budget(deskfleet, terminals):
    (deskfleet.home / "config.yaml").write_text("timeouts: {model: 0.5}")
    manifest = terminals({"id": "t", "model": CLAUDE, "limits": {"usd": 0.1}})
    with anthropic.AnthropicStandIn(lambda _: time.sleep(3) or LOOK) as api:
        run = deskfleet.run(manifest, env=api.env, code=1)["t"]
    reason = "out of money (limits.usd is 0.1), counting an estimate for unanswered requests (1)"
    assert (run["reason"], run["unreported_requests"]) == (reason, 1)


def test_a_stream_that_is_cut_at_once_is_not_charged_as_the_longest_reply(deskfleet, terminals):
    manifest = terminals({"id": "t", "model": CLAUDE | {"effort": "max"}, "limits": {"usd": 1}})
    cut = event_stream({"type": "message_start", "message": {}})
    with anthropic.AnthropicStandIn([cut, anthropic.finish("Done.")]) as api:
        run = deskfleet.run(manifest, env=api.env)["t"]
    assert (run["status"], run["unreported_requests"]) == ("unverified", 1)
