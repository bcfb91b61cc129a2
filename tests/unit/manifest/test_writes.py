"""Secrets, writes, checks, commands and files, as a manifest spells them."""

import fnmatch
import json
import re
from html import escape
from pathlib import Path
from urllib.parse import unquote

import pytest
from hypothesis import given
from hypothesis import strategies as st
from selectolax.lexbor import LexborHTMLParser

from deskfleet.manifest import Task, load_manifest, placeholder
from tests.support.manifests import Manifests

EGRESS = "{allow: [a.example]}"
SECRETS = "{pw: {env: PW}}"
WRITE = {"name": "pay", "match": {"url": "http://a.example/pay"}, "key": {"no": "1"}}
COMPLETE = """
version: 1
defaults:
  model: {provider: anthropic, name: claude-sonnet-5-6}
  interface: desktop
  screen: 1280x800
  limits: {steps: 9, seconds: 90, usd: 0.50}
  egress:
    allow: [bank.example, "*.static.example"]
    resolve: {bank.example: "127.0.0.1:9000"}
    private: [10.0.0.0/24]
    read_only: ["*.static.example"]
    unsafe: [{method: [post, websocket], url: "http://bank.example/search/*"}]
tasks:
  - id: pay-${invoice}
    for_each: [{invoice: 007, payee: true}, {invoice: 008, payee: B}]
    start_url: http://bank.example/pay
    prompt: The password is ${secrets.bank}. Pay ${invoice}.
    secrets:
      bank: {env: BANK_PASSWORD, url: "http://bank.example/login", field: password}
      token: {file: keys/token}
      code: {command: [./code], into: keyboard, origin: "http://bank.example/"}
    writes:
      - name: pay
        match: {method: POST, url: "http://bank.example/payments"}
        key: {invoice: "${invoice}"}
        rejected: {selector: .errors, status: 422, json: {ok: false}}
        approval: none
        receipt:
          http: {url: "http://bank.example/paid/${invoice}", json: {payee: "${payee}", n: 1}}
      - {name: print, match: {region: [1, 2, 30, 40]}, key: {invoice: "${invoice}"}}
    verify:
      - http: {url: "http://bank.example/", headers: {X-Key: "${secrets.token}"}, absent: .none}
      - command: [./paid, "${invoice}"]
      - file: {name: "*.pdf"}
    inputs: {invoice.txt: "invoices/${invoice}.txt"}
    outputs: [Downloads/*]
    setup: [[./reset], {argv: [make], cwd: invoices, seconds: 5}]
    retry: {times: 2, on: failed}
"""


@pytest.fixture(scope="module")
def manifests(tmp_path_factory):
    folder = tmp_path_factory.mktemp("manifests")
    (folder / "invoices").mkdir()
    for number in ("007", "008"):
        (folder / f"invoices/{number}.txt").write_text(number)
    return Manifests(folder)


def write(**changes):
    return json.dumps([WRITE | changes])


def test_a_complete_manifest_loads_and_its_tasks_can_be_stored(manifests):
    task, other = manifests.load(COMPLETE)
    pay, printing = task.writes
    assert task.prompt == f"The password is {placeholder('bank')}. Pay 007."
    assert (pay.key, other.writes[0].key) == ({"invoice": "007"}, {"invoice": "008"})
    assert pay.receipt.http.json_ == {"payee": "true", "n": 1}
    assert (pay.rejected.status, pay.rejected.json_) == ((422,), {"ok": False})
    assert printing.match.region == (1, 2, 30, 40)
    assert [check.kind for check in task.verify] == ["http", "command", "file"]
    assert task.verify[0].http.headers == {"X-Key": placeholder("token")}
    assert task.verify[0].http.absent.selector == ".none"
    assert task.egress.unsafe[0].method == ("POST", "WEBSOCKET")
    assert (task.retry.times, task.retry.on) == (2, ("failed",))
    assert Task.model_validate_json(task.model_dump_json()) == task


def test_paths_start_at_the_manifest_wherever_the_command_is_run(manifests, monkeypatch):
    manifests.load(COMPLETE)
    folder = manifests.folder
    monkeypatch.chdir(folder.parent)
    for task in load_manifest(Path(folder.name, "m.yaml")).tasks:
        assert task.inputs == {"invoice.txt": folder / f"invoices/{task.id[-3:]}.txt"}
        assert task.secrets["token"].file == folder / "keys/token"
        assert task.secrets["code"].cwd == task.verify[1].command.cwd == folder
        assert [command.cwd for command in task.setup] == [folder, folder / "invoices"]


@given(st.text(), st.text())
def test_a_placeholder_survives_any_encoding_and_starts_no_other(one, other):
    assert re.fullmatch("[A-Za-z0-9]{20}", placeholder(one))
    assert placeholder(other).startswith(placeholder(one)) == (one == other)


@given(
    st.text(st.sampled_from("a1 *?[]\"'\\,#.%/&=(){}$é>"), min_size=1, max_size=8).filter(
        lambda value: value == value.strip() and value.strip(".")
    )
)
def test_a_value_stays_data_in_every_small_language(manifests, value):
    checks = [
        {"http": {"url": "http://a.example", "selector": 'p[title="${v}"]'}},
        {"http": {"url": "http://a.example", "selector": "#${v}"}},
        {"command": {"argv": ["find", "${v}"], "json": {"v": "${v}"}}},
        {"answer": {"matches": "${v}"}},
        {"file": {"name": "${v}"}},
    ]
    (task,) = manifests.tasks(
        [{"v": value}],
        egress=EGRESS,
        outputs="[out/*]",
        writes=write(match={"url": "http://a.example/*/${v}", "body": "${v}"}),
        verify=json.dumps(checks),
    )
    match = task.writes[0].match
    segment = match.url.removeprefix("http://a.example/*/")
    assert unquote(segment) == value
    assert not set(segment) & set("*/?#&")
    quoted, named, command, answer, file = task.verify
    page = LexborHTMLParser('<p title="{0}" id="{0}">it</p><p>not</p>'.format(escape(value)))
    for selector in (quoted.http.selector, named.http.selector):
        assert [found.text() for found in page.css(selector)] == ["it"]
    assert (command.command.argv, command.command.json_) == (("find", value), {"v": value})
    assert match.body == answer.answer.matches == re.escape(value)
    assert fnmatch.filter([value, f"{value}x", "x"], file.file.name) == [value]


@pytest.mark.parametrize(
    ("key", "value", "below", "hint"),
    [
        ("prompt", "Use ${secrets.pws}", "", "Did you mean `pw`?"),
        ("secrets", "{a: {}}", ".a", "Add `env`, `file`, `command` or `totp`"),
        ("secrets", "{a: {env: A, file: b}}", ".a.file", "beside `env`"),
        ("secrets", "{file: {env: A, feild: b}}", ".file.feild", "Did you mean `field`?"),
        ("secrets", "{a: {env: $A}}", ".a.env", "name alone"),
        ("secrets", "{a: {env: A, field: b}}", ".a", "`url` is missing"),
        ("secrets", "{a: {env: A, url: 'http://a.example'}}", ".a", "`field` or `header`"),
        ("secrets", "{a: {env: A, url: 'http://b.example', field: b}}", ".a.url", "egress.allow"),
        ("secrets", "{a: {env: A, into: keyboard}}", ".a", "`window` or `origin`"),
        ("secrets", "{a: {env: A, window: b}}", ".a.window", "`into: keyboard`"),
        ("writes", write(key={"no": " "}), "[0].key.no", "is empty"),
        ("writes", write(key={}), "[0].key", "is empty"),
        ("writes", write(key={"no": "${secrets.pw}"}), "[0].key.no", "cannot identify"),
        ("writes", json.dumps([WRITE, WRITE]), "[1].name", "duplicate name"),
        ("writes", write(match={"url": "http://b.example"}), "[0].match.url", "egress.allow"),
        ("writes", write(match={"url": "http://*.example"}), "[0].match.url", "one host"),
        ("writes", write(match={"url": "/pay"}), "[0].match.url", "https://"),
        ("writes", write(match={"element": "("}), "[0].match.element", "regular expression"),
        ("writes", write(match={"element": "a", "body": "b"}), "[0].match.body", "with `url`"),
        ("writes", write(match={"element": "a"}, require={"a": "b"}), "[0].require", "a request"),
        ("writes", write(require={"no": "2"}), "[0].require.no", "contradicts"),
        ("writes", write(rejected={"selector": "p["}), "[0].rejected.selector", "CSS"),
        ("writes", write(rejected={}), "[0].rejected", "Add `status`"),
        ("writes", write(rejected={"status": 422}), "[0].rejected", "Add a `receipt`"),
        ("writes", write(free_after=5), "[0].free_after", "`receipt`"),
        ("writes", write(receipt={"page": {"url": "a"}}), "[0].receipt.page", "Use `http`"),
        ("verify", "[{}]", "[0]", "Add `http`"),
        ("verify", "[{page: {}}]", "[0].page", "`url` or `contains`"),
        ("verify", "[{file: {name: a}}]", "[0].file", "outputs"),
        ("verify", "[{http: {url: 'http://a', text: a}}]", "[0].http.text", "`selector`"),
        ("verify", "[{http: {url: 'http://a', absent: 302}}]", "[0].http.absent", "a login"),
        ("verify", "[{command: [a, '${secrets.pw}']}]", "[0].command[1]", "env"),
        ("setup", "[reset --all]", "[0]", "no shell"),
        ("setup", "[[]]", "[0]", "names no program"),
        ("inputs", "{a.txt: invoices/007.tx}", ".a.txt", "Did you mean `007.txt`?"),
        ("inputs", "{a: invoices}", ".a", "is not a file"),
        ("inputs", "{../a: m.yaml}", ".../a", "no folder"),
        ("outputs", "[../*]", "[0]", "`Downloads/*`"),
        ("retry", "{on: limit}", ".on", "error, failed"),
    ],
)
def test_one_mistake_gets_its_line_and_cure(manifests, key, value, below, hint):
    others = {"egress": EGRESS, "secrets": SECRETS}
    others.pop(key, None)
    message = manifests.refusal(**{key: value}, **others)
    assert message.startswith(f"m.yaml:3: tasks[0].{key}{below}: ")
    assert hint in message
    assert len(message.splitlines()) == 2


@pytest.mark.parametrize(
    ("key", "value", "cell", "hint"),
    [
        ("setup", '[["${v}"]]', "ls", "cannot choose the program"),
        ("teardown", '[{argv: ["bin/${v}"]}]', "ls", "cannot choose the program"),
        ("setup", '[{argv: [./a], cwd: "${v}"}]', "invoices", "cannot choose the folder"),
        ("secrets", '{a: {command: ["${v}"]}}', "ls", "cannot choose the program"),
        ("writes", write(receipt={"command": ["${v}"]}), "ls", "cannot choose the program"),
        ("verify", '[{command: [sh, -ec, "echo ${v}"]}]', "a", "run as code"),
        ("verify", '[{command: [grep, "${v}"]}]', "--help", "read as an option"),
        ("secrets", '{a: {env: "${v}"}}', "HOME", "host's variables"),
        ("secrets", '{a: {file: "keys/${v}"}}', "../m.yaml", "out of `keys/`"),
        ("inputs", '{a: "${v}"}', "/etc/hostname", "out of `./`"),
        ("writes", write(key={"no": "A-${v}"}), "", "the column `v` is empty"),
        ("writes", write(match={"url": "${v}"}), "http://a.example/*", "whole address"),
        ("writes", write(match={"url": "http://a.example/${v}"}), "..", "another page"),
        ("prompt", "Type ${v}", placeholder("pw"), "placeholder"),
    ],
)
def test_a_row_cannot_be_more_than_data(manifests, key, value, cell, hint):
    message = manifests.refusal(rows=[{"v": cell, "w": "a"}], **{key: value}, egress=EGRESS)
    assert message.startswith(f"m.yaml:3: tasks[0].{key}")
    assert hint in message
    assert len(message.splitlines()) == 2


def test_a_row_may_start_with_a_dash_where_that_is_no_option(manifests):
    rows = [{"text": "-x", "sum": "-1.50"}]
    (task,) = manifests.tasks(rows, setup='[[a, "${sum}", "--b=${text}", --, "${text}"]]')
    assert task.setup[0].argv == ("a", "-1.50", "--b=-x", "--", "-x")


def test_inputs_that_pass_the_limit_are_refused(manifests):
    message = manifests.refusal(inputs="{a: invoices/007.txt}", limits="{file_bytes: 2}")
    assert "take 3 bytes" in message


@pytest.mark.parametrize(
    "check",
    [
        {"url": "${v}", "headers": {"X-Key": "${secrets.pw}"}},
        {"url": "https://${v}/?key=${secrets.pw}"},
        {"url": "https://a.example${v}/?key=${secrets.pw}"},
    ],
)
def test_a_row_cannot_choose_where_a_check_sends_a_secret(manifests, check):
    verify = json.dumps([{"http": check}])
    message = manifests.refusal(rows=[{"v": "b.example"}], verify=verify, secrets=SECRETS)
    assert "cannot choose the host" in message
