"""The executor, with a stand-in guest: what is sent, what the model is told, what is logged."""

import errno
import json
from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from deskfleet.actions import Point, Region, Size, parse_action
from deskfleet.agent._approval_screen import ApprovalScreenMonitor
from deskfleet.agent._limits import StallDetector
from deskfleet.agent._targeting import read_context, resolve_point
from deskfleet.approvals import ProposedAction
from deskfleet.errors import EvidenceError
from deskfleet.manifest import placeholder
from deskfleet.sandbox.desktop import ActionFailed, PageChanges, TargetMoved
from deskfleet.screen import (
    BrowserState,
    Control,
    Download,
    Element,
    ElementPosition,
    Frame,
    Observation,
    Page,
    ScreenContext,
    Tab,
    Window,
)
from deskfleet.secrets._scrubber import SecretScrubber, TypedSecret
from deskfleet.writes._input_matching import InputMatcher
from deskfleet.writes._matching import WriteMismatch
from tests.support.events import proxy_event
from tests.support.executor import Harness
from tests.support.tasks import make_task

SECRET, PLACEHOLDER = "hunter2 & <co>", placeholder("erp")
FIELD = Element("textbox", "Salary", Region(10, 10, 110, 30))
FRAME = Frame(Size(1, 1), b"abc")
ON = {"element": {"role": "textbox", "name": "Salary"}}
CLICK, FILL = {"action": "click", **ON}, {"action": "fill", "value": "zebra", **ON}
SCRIPT = {"action": "run_script", "code": "okapi()"}
CLAUDE = {"provider": "anthropic", "name": "claude-sonnet-5-6"}


class FakeGuest:
    """A page with one field, which says `words` wherever a page can say anything."""

    def __init__(self):
        self.pages = self.reader = self.fields = self
        self.page = Page("https://erp.example/", loading=False)
        self.words, self.in_view, self.gone, self.fault, self.sent = "", True, False, None, []
        self.misses = 0

    async def context(self, points=()):
        window = Window(1, "ERP", "Chromium")
        return ScreenContext(Point(0, 0), window, self.page, None, (FIELD,) * len(points))

    async def observe(self):
        return Observation(FRAME, True, await self.context())

    async def describe(self, ref):
        if self.gone:
            raise ActionFailed(f"{ref} is stale")
        return FIELD

    async def confirm_last_fill(self, ref):
        """This page keeps every value."""

    async def rules(self, ref):
        """This page's field takes any text."""

    async def resolve_locator(self, locator, field, value):
        return "ref_7"

    async def wait_actionable(self, ref):
        return ElementPosition(await self.describe(ref), Point(60, 20) if self.in_view else None)

    async def upload_route(self, ref, clicked):
        return "element"

    async def intercept_choosers(self, enabled):
        """This page asks for no file."""

    async def option(self, ref, value):
        return None

    async def offered_option(self):
        return None

    async def changes(self):
        errors = [self.words] if self.words else []
        return PageChanges(
            touched=True, dialog=self.words or None, dialog_closed=False, errors=errors
        )

    async def perform(self, action):
        if self.misses:
            self.misses -= 1
            raise TargetMoved("it moved")
        self.sent.append(action)
        self.in_view = True
        if self.fault:
            raise ActionFailed(self.fault)
        return self.words

    async def state(self):
        tabs = Tab("tab_1", self.words, self.words, True), Tab("tab_2", "", "about:blank", False)
        download = Download("download_1", self.words, "started", self.words)
        return BrowserState(tabs, (download,), self.words)

    async def controls(self):
        return (Control("ref_7", "textbox", f"Salary {self.words}", FIELD.box, self.words),)

    async def text(self, *_):
        return self.words

    outline = find = console = network = text


def harness(home, *rules, **task):
    return Harness(FakeGuest(), home, *rules, **task)


@pytest.fixture
def secrets(monkeypatch):
    monkeypatch.setenv("ERP_PASSWORD", SECRET)
    return {"erp": {"env": "ERP_PASSWORD", "into": "keyboard", "origin": "https://erp.example"}}


async def test_an_element_out_of_view_is_scrolled_to_and_then_clicked_at_its_point(tmp_path):
    run = harness(tmp_path)
    run.guest.in_view = False
    assert (await run.execute(CLICK)).browser.tabs[0].id == "tab_1"
    scroll, click = run.guest.sent
    assert (scroll.action, click.at, click.element.ref) == ("scroll_to", (60, 20), "ref_7")
    (step,) = run.steps()
    assert (step.words, step.mark.points) == ("click on textbox ref_7 at 60, 20", ((60, 20),))


async def test_the_scrolling_is_gated_too(tmp_path):
    run = harness(tmp_path, {"action": "scroll", "then": "deny"})
    run.guest.in_view = False
    assert "Refused by rule 1" in (await run.execute(FILL)).message
    assert run.guest.sent == []


@pytest.mark.parametrize(
    ("action", "misses", "results"),
    [(CLICK, 1, ["stale", "ok"]), (CLICK, 2, ["stale", "failed"]), (FILL, 1, ["failed"])],
)
async def test_only_a_click_is_aimed_again_and_only_once(tmp_path, action, misses, results):
    run = harness(tmp_path)
    run.guest.misses = misses
    await run.execute(action)
    assert (run.results(), len(run.guest.sent)) == (results, results.count("ok"))


async def test_a_refused_scroll_refuses_the_action_that_needed_it(tmp_path):
    run = harness(tmp_path, {"action": "scroll", "then": "deny"})
    run.guest.in_view = False
    result = await run.execute(CLICK)
    assert result.status == "refused"
    assert result.message.startswith("Its element is out of view. Refused by rule 1")


async def test_split_input_stops_at_the_first_refused_piece_and_says_how_far_it_got(tmp_path):
    run = harness(tmp_path, {"action": "type", "url": "/admin", "then": "deny"})

    async def go_to_admin(action):
        run.guest.sent.append(action)
        run.guest.page = Page("https://erp.example/admin", loading=False)

    run.guest.perform = go_to_admin
    result = await run.execute({"action": "type", "text": "one\ntwo\nthree"})
    assert ([each.text for each in run.guest.sent], result.status) == (["one\n"], "refused")
    assert result.message.startswith("The first 1 of this action's 3 lines")


@pytest.mark.parametrize("failing", ["verdict", "dispatch", "sync"])
async def test_when_the_log_cannot_be_written_nothing_is_executed(tmp_path, monkeypatch, failing):
    def no_room(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    run, key = harness(tmp_path), {"action": "key", "keys": "a"}
    await run.execute(key)
    assert run.guest.sent == [parse_action(key)]
    file = run.recorder._log._file
    write = file.write
    if failing == "sync":
        monkeypatch.setattr("os.fdatasync", no_room)
    else:
        file.write = lambda data: no_room() if failing.encode() in data else write(data)
    with pytest.raises(EvidenceError, match="No space left"):
        await run.executor.execute(parse_action(key))
    assert run.guest.sent == [parse_action(key)]


async def test_nothing_is_sent_to_a_stale_element_or_a_page_that_has_changed(tmp_path):
    run = harness(tmp_path)
    run.guest.gone = True
    assert "ref_7 is stale" in (await run.execute(CLICK)).message
    run.guest.gone, run.guest.page = False, Page("https://other.example/", loading=False)
    assert "origin has changed" in (await run.executor.execute(parse_action(FILL))).message
    assert run.guest.sent == []


async def test_a_disabled_action_is_refused_before_its_element_or_files_matter(tmp_path):
    run = harness(tmp_path, enable=[])
    run.guest.gone = True
    result = await run.execute({"action": "upload", "element": {"ref": "ref_1"}, "files": ["b"]})
    assert "policy.enable" in result.message
    assert (run.steps()[0].result, run.guest.sent) == ("refused", [])


@pytest.mark.parametrize("action", [CLICK, FILL, {"action": "read_text"}])
async def test_a_vendors_model_has_no_pages_under_the_desktop_interface(tmp_path, action):
    run = harness(tmp_path, interface="desktop", model=CLAUDE)
    assert (await run.execute(action)).message.startswith("Invalid action")


async def test_only_input_files_are_uploaded(tmp_path):
    run, path = harness(tmp_path), "/home/desk/Documents/a.pdf"
    for file in ("/etc/passwd", "../a.pdf", "/home/desk/Downloads/a.pdf", "a.pdf/..", ""):
        result = await run.execute({"action": "upload", "files": ["a.pdf", file], **ON})
        assert result.message.endswith("can be uploaded: a.pdf")
    await run.execute({"action": "upload", "files": ["a.pdf", path], **ON})
    assert [action.files for action in run.guest.sent] == [(path, path)]


async def test_a_switch_to_the_active_tab_is_no_input(tmp_path):
    run = harness(tmp_path, {"action": "switch_tab", "then": "deny"})
    results = [await run.execute({"action": "switch_tab", "tab": f"tab_{n}"}) for n in (1, 2)]
    assert ([each.status for each in results], run.guest.sent) == (["ok", "refused"], [])


async def test_a_secret_goes_only_into_a_field_at_its_origin(tmp_path, secrets):
    run = harness(tmp_path, secrets=secrets)
    await run.execute(FILL | {"value": PLACEHOLDER})
    await run.execute({"action": "navigate", "url": f"erp.example/{PLACEHOLDER}"})
    await run.execute(SCRIPT | {"code": PLACEHOLDER})
    run.guest.page = Page("https://other.example/", loading=False)
    run.observer.invalidate()
    await run.execute(FILL | {"value": PLACEHOLDER})
    assert [SECRET in repr(action) for action in run.guest.sent] == [True, False, False, False]


@pytest.mark.parametrize("interface", ["browser", "hybrid"])
async def test_a_secret_never_comes_back(tmp_path, secrets, interface):
    run = harness(tmp_path, secrets=secrets, interface=interface)
    run.guest.words = f'{SECRET} ?p=hunter2+%26+%3Cco%3E value="hunter" hunter2… HUNTER-2CO'
    reads = ("read_page", "read_text", "list_tabs", "read_console", "read_network")
    actions = [FILL | {"value": PLACEHOLDER}, SCRIPT, {"action": "find", "query": "x"}]
    told = [await run.execute(each) for each in (*actions, *({"action": name} for name in reads))]
    told.append(await run.executor.observe_for_turn())
    assert all(PLACEHOLDER in repr(each) for each in told[1:])
    run.guest.fault = run.guest.words
    told.append(await run.execute(SCRIPT))
    run.guest.fault = f"it holds {SECRET.upper()}"
    told.append(await run.execute(FILL | {"value": PLACEHOLDER}))
    assert "hunt" not in (repr(told) + run.log.read_text()).lower()


@given(st.text('ab "\\é', min_size=4, max_size=12).filter(str.strip), st.integers(4, 12))
def test_the_start_of_a_typed_secret_is_hidden_in_a_field(value, room):
    line = f"textbox value={json.dumps(value[:room], ensure_ascii=False)}"
    assert "MARK" in SecretScrubber({}, [TypedSecret(value, "MARK")], {})(line)


def test_a_word_that_only_begins_like_a_secret_is_left_alone():
    text = 'textbox "password" value="passport" Passes... pas…'
    assert SecretScrubber({}, [TypedSecret("password123!", "MARK")], {})(text) == text


async def test_under_hybrid_the_model_is_told_of_a_dialog(tmp_path):
    run = harness(tmp_path, interface="hybrid")
    run.guest.page = replace(run.guest.page, dialog="Really?")
    (note,) = (await run.executor.observe_for_turn()).notes
    assert "'Really?'" in note


async def test_the_log_tells_each_step_without_its_text(tmp_path):
    run = harness(tmp_path, egress={"allow": ["erp.example"]})
    run.guest.words = "walrus"
    told = {
        "fill textbox ref_7 with 5 characters": FILL,
        "uncheck textbox ref_7": FILL | {"value": False},
        "go to https://erp.example/[typed]": {
            "action": "navigate",
            "url": "https://ann:lemur@erp.example/zebra?q=lemur#lemur",
        },
        "run a script of 7 characters": SCRIPT,
        "search the page": {"action": "find", "query": "lemur"},
        "read textbox ref_7": {"action": "read_page", **ON},
        "upload an unknown file to textbox": {"action": "upload", "files": ["lemur"], **ON},
        "close tab_2": {"action": "close_tab", "tab": "tab_2"},
    }
    for action in told.values():
        await run.execute(action)
    assert [step.words for step in run.steps()] == list(told)
    assert run.steps()[0].mark.points == ((10, 10), (110, 30))
    log = run.log.read_text()
    assert not [word for word in ("zebra", "okapi", "lemur", "walrus", "Salary") if word in log]


async def test_a_step_by_reference_is_told_with_its_elements_role(tmp_path):
    run = harness(tmp_path)
    for action in (CLICK, FILL):
        await run.execute(action | {"element": {"ref": "ref_7"}})
    told = ["click on textbox ref_7 at 60, 20", "fill textbox ref_7 with 5 characters"]
    assert [step.words for step in run.steps()] == told
    run.recorder.record_verdict(
        3, run.guest.sent[0], decision="allow", rule="rule 1", role="Ann earns 90,000"
    )
    assert "earns" not in run.log.read_text()


async def test_an_address_to_go_to_is_logged_as_a_typed_one_is(tmp_path):
    run = harness(tmp_path, egress={"allow": ["erp.example"]})
    for url in ("erp.example/reset/k9Xw27", "back"):
        await run.execute({"action": "navigate", "url": url})
    run.recorder.record(proxy_event(host="erp.example", path="/reset/k9Xw27/feedback"))
    await run.recorder.flush()
    assert [step.words for step in run.steps()] == ["go to https://erp.example[typed]", "go back"]
    assert "k9Xw27" not in run.log.read_text()
    assert "feedback" in run.log.read_text()


@pytest.mark.parametrize("data", [FILL, CLICK])
async def test_an_approval_is_for_that_very_element(data):
    guest, action = FakeGuest(), parse_action(data | {"element": {"ref": "ref_7"}})
    action = await resolve_point(guest, action)
    proposal = ProposedAction(action, await read_context(guest, action))
    details = proposal.describe()
    assert (details["target"], details.get("value")) == ("textbox 'Salary'", data.get("value"))
    assert FIELD.box in proposal.areas(Size(800, 600))
    monitor = ApprovalScreenMonitor(guest, await guest.observe(), [proposal])
    assert await monitor.find_change() is None
    guest.gone = True
    assert await monitor.find_change() == "target"


async def test_a_write_that_is_a_click_cannot_be_made_by_another_action():
    write = {"name": "pay", "match": {"element": "Pay"}, "key": {"n": "1"}}
    watch, box = InputMatcher(make_task(writes=[write])), Element("checkbox", "Pay")
    context = replace(await FakeGuest().context(), targets=(box,))
    assert watch.match(parse_action(FILL | {"value": True}), context).name == "pay"
    assert watch.match(parse_action({"action": "navigate", "url": "back"}), context) is None
    with pytest.raises(WriteMismatch):
        watch.match(parse_action(SCRIPT), context)


def test_reading_is_no_stall_and_filling_the_same_again_is():
    detector = StallDetector()
    reads = [parse_action({"action": "switch_tab", "tab": "tab_1"})]
    reads.append(parse_action({"action": "read_page"}))
    assert [detector.count_repeats(reads, FRAME) for _ in range(3)] == [0, 0, 0]
    assert [detector.count_repeats([parse_action(FILL)], FRAME) for _ in range(3)] == [0, 1, 2]
