"""The provider and the real SDK, over HTTP, against a stand-in that enforces the API's rules."""

import asyncio
import itertools
import random
import socket
import threading

import pytest
from anthropic.lib.tools._toolsets import _runnable as sdk

from deskfleet.actions import Click, Point, Size, Type
from deskfleet.errors import HostError, InputError, ProviderError
from deskfleet.providers import Invalid, Outcome, Usage, check_ready, open_conversation
from deskfleet.screen import Frame
from tests.standins.anthropic import KEY, AnthropicStandIn, Reply, act, call, error, finish, text
from tests.standins.anthropic_rules import unmarked, walk
from tests.standins.feedback import feedback, frame, task
from tests.support.site import Response

OK = Outcome("ok")
CLICK = call("left_click", coordinate=[10, 20])


def claude(name="claude-sonnet-5-6", **fields):
    return task({"provider": "anthropic", "name": name}, **fields)


@pytest.fixture
def api(monkeypatch):
    with AnthropicStandIn() as api:
        for name, value in api.env.items():
            monkeypatch.setenv(name, value)
        yield api
    assert api.breaches == []


@pytest.fixture
async def talk(api):
    opened = []

    def talk(*replies, **fields):
        api.replies = list(replies)
        opened.append(open_conversation(claude(**fields)))
        return opened[-1]

    yield talk
    for conversation in opened:
        await conversation.close()


async def failure(conversation):
    with pytest.raises(ProviderError) as caught:
        await conversation.next(feedback())
    return caught.value


async def test_the_first_request_holds_the_task_and_then_the_screen(api, talk):
    turn = await talk(finish("Entered.")).next(feedback(screen=frame("red")))
    assert (turn.stop, turn.text, turn.cost_usd) == ("done", "Entered.", None)
    (sent,) = api.requests
    assert sent.body["tools"] == [{"type": "computer_toolset_20260801"}]
    assert "untrusted" in sent.body["system"][0]["text"]
    assert sent.latest[0] == text("Enter the order.")
    assert sent.pictures[0].tobytes() == frame("red").rgb


async def test_a_batch_is_answered_with_the_new_screen_in_its_last_result(api, talk):
    conversation = talk(act(text("Typing."), CLICK, call("type", text="订单")), finish())
    turn = await conversation.next(feedback())
    assert turn.requests == (Click(at=Point(10, 20)), Type(text="订单"))
    assert (turn.stop, turn.text) == ("act", "Typing.")
    await conversation.next(feedback(OK, OK, screen=frame("blue"), notes=["other.test refused"]))
    first, second, note = api.requests[1].latest
    assert first["content"] == [text("OK")]
    assert [block["type"] for block in second["content"]] == ["text", "image"]
    assert note["text"] == "other.test refused"
    assert api.requests[1].pictures[0].getpixel((0, 0)) == (0, 0, 255)


async def test_after_a_failure_every_later_call_gets_the_sdks_own_halt_text(api, talk):
    conversation = talk(act(CLICK, CLICK, CLICK), finish())
    await conversation.next(feedback())
    await conversation.next(feedback(OK, Outcome("failed", "Denied."), Outcome("skipped")))
    results = api.requests[1].results
    assert [result.get("is_error") for result in results] == [None, True, True]
    ran, denied, halted = (result["content"][0]["text"] for result in results)
    assert (ran, denied) == ("OK", "Denied.")
    assert halted == "Not executed: an earlier computer action in this turn failed."
    assert halted in repr(vars(sdk))
    assert api.requests[1].latest[-1]["type"] == "image"


async def test_a_screenshot_that_ends_a_batch_is_not_sent_twice(api, talk):
    conversation = talk(act(CLICK, call("screenshot")), finish())
    await conversation.next(feedback())
    await conversation.next(feedback(OK, Outcome("ok", frame=frame("blue"))))
    assert [picture.getpixel((0, 0)) for picture in api.requests[1].pictures] == [(0, 0, 255)]


@pytest.mark.parametrize("toolset", [None, "browser"])
async def test_a_call_to_another_tool_is_invalid_and_still_answered(api, talk, toolset):
    conversation = talk(act(CLICK | {"toolset_name": toolset}), finish())
    (request,) = (await conversation.next(feedback())).requests
    assert isinstance(request, Invalid)
    await conversation.next(feedback(Outcome("failed", request.problem)))
    assert "unknown tool" in api.requests[1].results[0]["content"][0]["text"]


async def test_a_click_on_a_small_button_of_a_large_screen_lands_on_it(api, talk):
    picture = frame("black", (2560, 1440)).image()
    picture.paste("white", (1990, 990, 2010, 1010))

    def click_what_is_seen(sent):
        left, top, right, bottom = sent.pictures[0].getbbox()
        return act(call("left_click", coordinate=[(left + right) // 2, (top + bottom) // 2]))

    conversation = talk(screen="2560x1440")
    api.replies = click_what_is_seen
    (click,) = (await conversation.next(feedback(screen=Frame.of(picture)))).requests
    assert api.requests[0].pictures[0].size == (2000, 1125)
    assert click.at == pytest.approx((2000, 1000), abs=2)


async def test_the_pointer_and_a_zoom_are_answered_in_the_images_pixels(api, talk):
    looks = act(call("cursor_position"), call("zoom", region=[0, 0, 100, 100]))
    conversation = talk(looks, finish(), screen="4000x2000")
    screen = frame(size=(4000, 2000))
    _, zoom = (await conversation.next(feedback(screen=screen))).requests
    assert zoom.region == (0, 0, 200, 200)
    seen = Outcome("ok", pointer=Point(3000, 500)), Outcome("ok", frame=screen.cropped(zoom.region))
    await conversation.next(feedback(*seen, screen=screen))
    assert api.requests[1].results[0]["content"] == [text("X=1500,Y=250")]
    assert [picture.size for picture in api.requests[1].pictures] == [(1000, 1000)]


async def test_a_screen_too_noisy_for_png_goes_as_jpeg(api, talk):
    noise = Frame(Size(2000, 1800), random.Random(1).randbytes(2000 * 1800 * 3))
    await talk(finish(), screen="2000x1800").next(feedback(screen=noise))
    assert api.requests[0].pictures[0].format == "JPEG"


async def test_each_request_extends_the_last_with_every_block_intact(api, talk):
    odd = [{"type": "redacted_thinking", "data": "opaque"}, {"type": "novel", "field": None}]
    conversation = talk(*[act(*odd, CLICK)] * 25, screen="2400x200")
    for step in range(25):
        outcomes = [OK] if step else []
        await conversation.next(feedback(*outcomes, screen=frame((step, 0, 0), (2400, 200))))
    for before, after in itertools.pairwise(sent.body["messages"] for sent in api.requests):
        assert unmarked(after[:-2]) == unmarked(before)
        assert after[-2]["content"][0]["type"] == "thinking"
        assert after[-2]["content"][1:3] == odd
    last = api.requests[-1].body
    marked = [at for at, one in enumerate(last["messages"]) if one != unmarked(one)]
    assert marked == [44, 46, 48]
    assert "cache_control" in last["system"][-1]
    assert sum(block["type"] == "image" for block in walk(last["messages"])) == 25


async def test_each_token_is_counted_in_one_class(talk):
    usage = {
        "input_tokens": 200,
        "cache_read_input_tokens": 5000,
        "cache_creation_input_tokens": 300,
        "output_tokens": 50,
    }
    turn = await talk(Reply([], "end_turn", {"usage": usage})).next(feedback())
    assert turn.usage == Usage(input=200, cache_read=5000, cache_write=300, output=50)


@pytest.mark.parametrize("reason", ["end_turn", "stop_sequence"])
async def test_a_finished_turn_runs_none_of_its_calls(talk, reason):
    turn = await talk(Reply([text("Done."), CLICK], reason)).next(feedback())
    assert (turn.stop, turn.requests, turn.text) == ("done", (), "Done.")


async def test_a_refusal_gives_its_reason_and_drops_partial_output(talk):
    details = {"stop_details": {"type": "refusal", "category": "cyber", "explanation": "No."}}
    turn = await talk(Reply([text("I will"), CLICK], "refusal", details)).next(feedback())
    assert (turn.stop, turn.requests, turn.text) == ("refused", (), "cyber: No.")


async def test_a_refusal_may_come_with_nothing_at_all(talk):
    turn = await talk(Reply([], "refusal", {"content": []})).next(feedback())
    assert (turn.stop, turn.text) == ("refused", "no reason was given")


async def test_a_paused_turn_is_resumed_and_both_replies_are_counted(api, talk):
    conversation = talk(Reply([text("Wait.")], "pause_turn"), act(CLICK), finish())
    turn = await conversation.next(feedback())
    assert (len(turn.requests), turn.usage) == (1, Usage(input=200, output=20))
    assert api.requests[1].latest[-1] == text("Wait.")
    assert (await conversation.next(feedback(OK))).stop == "done"


async def test_a_turn_that_only_pauses_is_given_up(talk):
    assert "paused 8 times" in (await failure(talk(*[Reply([], "pause_turn")] * 9))).cause


@pytest.mark.parametrize(
    ("reply", "cause"),
    [
        (Reply([CLICK], "max_tokens"), "limit on output tokens"),
        (Reply([CLICK], "model_context_window_exceeded"), "context window"),
        (Reply([CLICK], "schema_enforcement_failed"), "schema_enforcement_failed"),
        (Reply([CLICK], "never_heard_of"), "never_heard_of"),
        (Reply([CLICK], "pause_turn"), "pause_turn"),
        (Reply([], "tool_use"), "called none"),
        (Reply([CLICK], None), "stop_reason"),
        (act(CLICK | {"id": "a"}, CLICK | {"id": "a"}), "same id"),
        (act(CLICK | {"id": None}), "cannot be read"),
        (act(call("wait", duration=float("nan"))), "not JSON"),
        (act(call("type", text="\ud800")), "not JSON"),
        (Response("<h1>Sign in to the Wi-Fi</h1>"), "not JSON"),
        ([1], "cannot be read"),
    ],
)
async def test_a_reply_that_is_cut_short_or_malformed_runs_nothing(talk, reply, cause):
    assert cause in (await failure(talk(reply))).cause


@pytest.mark.parametrize(
    ("status", "cure"),
    [
        (400, "model"),
        (401, "ANTHROPIC_API_KEY"),
        (402, "credit"),
        (403, "access"),
        (404, "model.name"),
        (413, "Split the task"),
        (429, "--parallel"),
        (500, "later"),
        (529, "later"),
    ],
)
async def test_an_api_error_names_cause_and_cure_but_never_the_key(talk, status, cure):
    problem = await failure(talk(error(status, f"{'x' * 470} no luck with {KEY}")))
    assert f"{status} for claude-sonnet-5-6 (request req_1)" in problem.cause
    assert "no luck" in problem.cause
    assert cure in problem.cure
    assert KEY[:8] not in str(problem)


async def test_a_rate_limit_is_waited_out_with_the_same_request(api, talk):
    busy = error(429, "slow down", {"retry-after-ms": "10"})
    assert (await talk(busy, busy, finish()).next(feedback())).stop == "done"
    assert api.requests == [api.requests[0]] * 3


async def test_an_unreachable_api_is_named_without_its_password(talk, monkeypatch):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{deaf.getsockname()[1]}"
        monkeypatch.setenv("ANTHROPIC_BASE_URL", f"http://user:hunter2@{address}")
        problem = await failure(talk())
    assert f"cannot be reached at {address}" in problem.cause
    assert "hunter2" not in str(problem)


async def test_cancelling_abandons_a_request_that_hangs(api, talk):
    arrived, released = threading.Event(), threading.Event()
    conversation = talk()
    api.replies = lambda _: (arrived.set(), released.wait(60), finish())[-1]
    pending = asyncio.create_task(conversation.next(feedback()))
    assert await asyncio.to_thread(arrived.wait, 60)
    pending.cancel()
    await asyncio.wait([pending], timeout=30)
    assert pending.cancelled()
    released.set()


@pytest.mark.parametrize("name", ["claude-opus-4-8", "claude-haiku-5-5", "claude-newer-9"])
def test_a_current_or_unknown_model_is_ready_without_a_request(api, name):
    check_ready(claude(name))
    assert api.requests == []


@pytest.mark.parametrize(
    "name", ["claude-opus-4-7", "claude-haiku-4-5-20251001", "claude-3-7-sonnet-latest"]
)
def test_a_model_without_the_toolset_is_refused(api, name):
    with pytest.raises(InputError, match=f"{name}, which does not have computer_toolset"):
        check_ready(claude(name))


@pytest.mark.parametrize(
    ("variable", "value", "cause"),
    [
        ("ANTHROPIC_API_KEY", "", "No Anthropic API key"),
        ("ANTHROPIC_API_KEY", f"{KEY}\n", "line break"),
        ("ANTHROPIC_API_KEY", f"“{KEY}”", "beyond ASCII"),
        ("ANTHROPIC_BASE_URL", "gateway.example", "not a web address"),
        ("ANTHROPIC_BASE_URL", "http://gateway.example:port", "cannot be set up"),
    ],
)
def test_a_wrong_environment_is_refused(api, monkeypatch, tmp_path, variable, value, cause):
    for folder in ("HOME", "XDG_CONFIG_HOME"):  # where the SDK would find a profile
        monkeypatch.setenv(folder, str(tmp_path))
    monkeypatch.setenv(variable, value)
    with pytest.raises(HostError, match=cause) as caught:
        check_ready(claude())
    assert KEY not in str(caught.value)
