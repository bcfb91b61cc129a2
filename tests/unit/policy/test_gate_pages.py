"""Rules hold for actions on a page as they do for the keys and clicks that do the same."""

import json
from urllib.parse import urlsplit

import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic import ValidationError
from typer.testing import CliRunner

from deskfleet.actions import (
    ACTION_NAMES,
    HISTORY_MOVES,
    OPT_IN_NAMES,
    InvalidAction,
    Point,
    Region,
    parse_action,
)
from deskfleet.cli.commands.policy import policy
from deskfleet.manifest import PolicySpec
from deskfleet.policy import Gate
from deskfleet.screen import Element, Page, ScreenContext, Window

HERE, ADMIN = "https://erp.example/orders", "https://erp.example/admin"
BOX = Region(10, 10, 110, 30)
FIELD, CHECKBOX = Element("textbox", "Salary", BOX), Element("checkbox", "Delete all", BOX)
LIST, OPTION = Element("combobox", "Status", BOX), Element("option", "Void")
TOOLBAR, LINK = Element("toolbar", ""), Element("link", "Help", BOX)
ON = {"element": {"ref": "ref_1"}}
CLICK = {"action": "click", "at": [20, 20]}
SCRIPT = {"action": "run_script", "code": "document.title"}
UPLOAD, SCROLL_TO = {"action": "upload", "files": ["a.pdf"], **ON}, {"action": "scroll_to", **ON}
NEW_TAB = {"action": "new_tab"}
SWITCH, CLOSE = ({"action": name, "tab": "tab_2"} for name in ("switch_tab", "close_tab"))
NO_ADMIN = {"action": "navigate", "url": "^https://erp.example/admin"}


def fill(value="x"):
    return {"action": "fill", "value": value, **ON}


def go(url):
    return {"action": "navigate", "url": url}


def key(keys):
    return {"action": "key", "keys": keys}


def typing(text):
    return {"action": "type", "text": text}


def gate_of(*rules, preset="unattended", enable=OPT_IN_NAMES):
    rules = [{"then": "deny"} | rule for rule in rules]
    return Gate(PolicySpec(preset=preset, rules=rules, enable=enable))


def context_of(*targets):
    targets = targets or (FIELD,)
    window, page = Window(1, "Orders", "Chromium"), Page(HERE, loading=False)
    return ScreenContext(Point(0, 0), window, page, targets[0], targets, tab_url=ADMIN)


def answer(gate, action, *targets):
    return gate.judge(parse_action(action), context_of(*targets)).decision


CAUGHT = [
    ({"action": "type"}, fill()),
    ({"action": "type", "element": "Salary"}, fill("")),
    ({"text": r"\d{16}"}, fill("4" * 16)),
    ({"action": "type", "text": "a b"}, go("erp.example/?q=a%20b")),
    ({"region": [0, 0, 200, 200]}, fill()),
    ({"action": "click", "element": "Delete"}, fill(True), CHECKBOX),
    ({"action": "click", "role": "checkbox"}, fill("true"), CHECKBOX),
    ({"action": "click", "region": [0, 0, 200, 200]}, fill("v"), LIST, OPTION),
    ({"action": "click", "element": "Void"}, fill("v"), LIST, OPTION),
    ({"action": "click", "element": "Salary"}, UPLOAD),
    ({"action": "scroll"}, SCROLL_TO),
    *(({"action": "fill", "element": "Salary"}, a) for a in (typing("1"), key("1"), key("ctrl+v"))),
    ({"action": "fill", "element": "Salary"}, key("Delete")),
    ({"action": "fill", "element": "Delete"}, CLICK, CHECKBOX),
    ({"action": "fill", "element": "Delete"}, key("space"), CHECKBOX),
    (NO_ADMIN, go("ERP.example.:443/x/../%61dmin")),
    (NO_ADMIN, go("https://user@erp.example\\admin")),
    ({"url": "/admin"}, go(ADMIN)),
    (NO_ADMIN, go("back")),
    (NO_ADMIN, key("alt+Left")),
    (NO_ADMIN, CLICK | {"button": "back"}),
    (NO_ADMIN, typing("erp.example/admin\n"), TOOLBAR),
    ({"action": "navigate", "url": "orders"}, go("reload")),
    ({"action": "navigate"}, key("ctrl+shift+r")),
    ({"action": "new_tab"}, key("ctrl+t")),
    ({"action": "new_tab"}, CLICK | {"button": "middle"}, LINK),
    ({"action": "close_tab"}, {"action": "hold", "keys": "ctrl+w", "seconds": 1}),
    ({"action": "close_tab"}, CLICK, TOOLBAR),
    ({"action": "switch_tab"}, key("ctrl+2")),
    ({"action": "switch_tab", "url": "admin"}, SWITCH),
    ({"keys": "ctrl+w"}, CLOSE),
    ({"keys": "ctrl+t"}, NEW_TAB),
    ({"role": "toolbar"}, go(HERE)),
    ({"action": "click", "element": "Delete", "url": "elsewhere"}, SCRIPT),
    ({"keys": "ctrl+p"}, SCRIPT),
    ({"action": "read_text", "url": "orders"}, {"action": "read_text"}),
]
SPARED = [
    ({"action": "click", "element": "Salary"}, fill()),
    ({"action": "click", "element": "Paid"}, fill("v"), LIST, OPTION),
    ({"text": r"\d{16}"}, fill("4" * 15)),
    ({"keys": "Enter"}, fill("one\ntwo")),
    ({"action": "type"}, go(HERE)),
    ({"action": "fill", "element": "Name"}, typing("1")),
    ({"action": "fill"}, typing("1"), TOOLBAR),
    ({"action": "fill"}, CLICK),
    *(({"element": "Salary"}, action) for action in (go(HERE), go("back"), NEW_TAB, CLOSE)),
    ({"region": [0, 0, 200, 200]}, go(HERE)),
    ({"url": "orders"}, go(ADMIN)),
    (NO_ADMIN, go("reload")),
    ({"action": "navigate"}, key("Enter")),
    ({"action": "new_tab"}, CLICK, LINK),
    ({"action": "zoom"}, SCRIPT),
]


@pytest.mark.parametrize("case", CAUGHT, ids=str)
def test_a_restriction_catches_another_spelling(case):
    rule, *rest = case
    assert (answer(gate_of(), *rest), answer(gate_of(rule), *rest)) == ("allow", "deny")


@pytest.mark.parametrize("case", SPARED, ids=str)
def test_a_restriction_spares_what_it_is_not_about(case):
    rule, *rest = case
    assert answer(gate_of(rule), *rest) == "allow"


def test_a_permission_on_typing_covers_filling_and_not_the_reverse():
    may_type, may_fill = ({"action": name, "then": "allow"} for name in ("type", "fill"))
    for rules, expected in [
        ([], ["ask", "ask"]),
        ([may_type], ["allow", "allow"]),
        ([may_fill], ["allow", "ask"]),
        ([may_type, {}], ["allow", "allow"]),
        ([may_fill, {}], ["allow", "deny"]),
        ([may_type, {"action": "fill"}], ["deny", "deny"]),
    ]:
        gate = gate_of(*rules, preset="supervised")
        assert [answer(gate, action) for action in (fill(), typing("x"))] == expected, rules


def test_a_text_cannot_be_split_between_filling_and_typing():
    gate = gate_of({"text": r"\d{16}"})
    gate.record_sent(parse_action(fill("4" * 8)), context_of())
    assert answer(gate, typing("4" * 8)) == "deny"


def test_only_a_rule_that_names_scripts_lets_one_past_a_restriction():
    named, restriction = {"action": "run_script", "then": "allow"}, {"element": "Delete"}
    for rules, expected in [
        ([named, restriction], "allow"),
        ([named | {"text": r"document\.title"}, restriction], "allow"),
        ([named | {"url": "elsewhere"}, restriction], "deny"),
        ([restriction, named], "deny"),
        ([{"then": "allow"}, restriction], "deny"),
        ([{"action": "type", "then": "ask"}, restriction], "deny"),
    ]:
        assert answer(gate_of(*rules), SCRIPT) == expected, rules
    assert answer(gate_of(preset="supervised"), SCRIPT) == "ask"


def test_what_is_not_enabled_is_refused_whatever_the_rules():
    gate = gate_of({"action": OPT_IN_NAMES, "then": "allow"}, enable="read_console")
    assert gate.always_denied() == {"upload", "run_script", "read_network"}
    assert gate.judge(parse_action(SCRIPT), context_of()).rule == "policy.enable"
    assert answer(gate, {"action": "read_console"}) == "allow"
    with pytest.raises(ValidationError, match="not an action to turn on"):
        gate_of(enable=["click"])


def test_observing_allows_only_reading():
    reads = {"read", "read_page", "find", "read_text", "list_tabs", "read_console", "read_network"}
    left = set(ACTION_NAMES) - gate_of(preset="observe").always_denied()
    assert left == reads | {"screenshot", "zoom", "cursor_position", "wait"}


EXAMPLES = [fill(), go(HERE), SCRIPT, UPLOAD, SCROLL_TO, NEW_TAB, {"action": "click", **ON}]
RULES = st.fixed_dictionaries(
    {"then": st.sampled_from(["allow", "ask", "deny"])},
    optional={
        "action": st.sampled_from(["type", "scroll", *(each["action"] for each in EXAMPLES)]),
        "element": st.sampled_from(["Salary", "Other"]),
    },
)


@given(st.lists(RULES, max_size=4), st.sampled_from([FIELD, CHECKBOX, None]))
def test_what_is_withheld_would_always_be_denied(rules, target):
    gate = gate_of(*rules)
    for action in EXAMPLES:
        if action["action"] in gate.always_denied():
            assert answer(gate, action, target) == "deny"


@pytest.mark.parametrize(
    ("written", "kept"),
    [
        ("erp.example", "https://erp.example"),
        (" localhost:8080/a b ", "https://localhost:8080/a b"),
        ("//erp.example/?to=file:x", "https://erp.example/?to=file:x"),
        ("HTTP://[::1]:81/A", "http://[::1]:81/A"),
        ("Back", "back"),
    ],
)
def test_an_address_gets_its_scheme(written, kept):
    assert parse_action(go(written)).url == kept


@pytest.mark.parametrize(
    "url",
    [
        *("", "file:///etc/passwd", " JavaScript:alert(1)", "java\nscript:x", "data:text/html,x"),
        *("chrome://settings", "view-source:https://a.example", "about:blank", "blob:https://a/1"),
        *("http:a.example", "https:///a.example", "https://\\a.example", "/orders", "two words"),
        *("https://a.example:99999", "a.example/" + "x" * 4090),
    ],
    ids=lambda url: url[:30],
)
def test_only_a_web_address_can_be_opened(url):
    with pytest.raises(InvalidAction, match="url: "):
        parse_action(go(url))


PIECES = ["http", "HTTPS", "file", "javascript", ":", "/", "//", "\\", "a.b", "80", "@", " ", "\t"]


@given(st.lists(st.sampled_from(PIECES) | st.text(max_size=2), max_size=7).map("".join))
def test_whatever_is_accepted_is_a_web_address_and_stays_as_it_is(text):
    try:
        url = parse_action(go(text)).url
    except InvalidAction:
        return
    assert parse_action(go(url)).url == url
    if url not in HISTORY_MOVES:
        assert url.startswith(("http://", "https://"))
        assert urlsplit(url.replace("\\", "/")).hostname


@pytest.mark.parametrize(
    ("action", "more", "then"),
    [
        ("{action: fill, element: {role: combobox}, value: 007}", ["--option", "Void"], "deny"),
        ("{action: fill, element: {role: checkbox, name: Void}, value: true}", [], "deny"),
        ("{action: click, element: {role: button, name: Save}}", [], "allow"),
        ("{action: navigate, url: erp.example/admin}", [], "deny"),
        ("{action: navigate, url: erp.example}", [], "allow"),
    ],
)
def test_explain_takes_page_actions(tmp_path, action, more, then):
    rules = [rule | {"then": "deny"} for rule in ({"action": "click", "element": "Void"}, NO_ADMIN)]
    (file := tmp_path / "rules.yaml").write_text(json.dumps({"rules": rules}))
    told = CliRunner().invoke(policy, [str(file), action, *more])
    assert told.output.startswith(f"{then}, by"), told.output
