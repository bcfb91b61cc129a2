"""What a right manifest means."""

import re
from urllib.parse import unquote, urlsplit

import pytest
from hypothesis import given
from hypothesis import strategies as st

from deskfleet.actions import Click, Key, Type, Wait
from deskfleet.errors import InputError
from deskfleet.manifest import Limits, Task
from tests.support.manifests import Manifests

GUESSED = ["007", "NO", "yes", "1.10", "12:30", "2027-01-12", "null", "~", "0x1F", "1e3", ".inf"]
WHOLE = """\
version: 1
defaults:
  model: {provider: anthropic, name: claude-sonnet-5-6}
  start_url: http://erp.example/
  limits: {steps: 5, usd: 2.00}
  egress: {allow: [erp.example, cdn.example], deny: [ads.example]}
  policy:
    rules:
      - {action: type, then: allow}
      - {action: key, keys: [CTRL+P], then: deny}
tasks:
  - &first
    id: café
    prompt: Go.
    limits: {seconds: 9}
    verify: [{http: {url: "http://erp.example/api", json: {a: [1]}}}]
  - <<: *first
    id: second
    launch: [xterm]
    screen: 800x600
    limits: {usd: null}
    egress: {allow: [other.example], deny: []}
    policy: {rules: [{region: [0, 0, 9, 9], then: allow}]}
"""


@pytest.fixture(scope="module")
def manifests(tmp_path_factory):
    return Manifests(tmp_path_factory.mktemp("manifests"))


def test_maps_merge_over_the_defaults_and_lists_replace(manifests):
    first, second = manifests.load(WHOLE)
    assert first.limits == Limits(steps=5, seconds=9, usd=2)
    assert second.limits == Limits(steps=5)
    assert second.egress.allow == ("other.example",)
    assert (second.start_url, second.launch, second.screen) == (None, ("xterm",), (800, 600))


def test_default_denials_always_apply_and_come_first(manifests):
    _, task = manifests.load(WHOLE)
    assert task.egress.deny == ("ads.example",)
    assert [(rule.then, rule.keys, rule.region) for rule in task.policy.rules] == [
        ("deny", (("ctrl", "p"),), None),
        ("allow", (), (0, 0, 9, 9)),
    ]


def test_a_task_survives_the_store(manifests):
    scripted = manifests.tasks(model="{turns: [{action: drag, path: [[1, 2], [3, 4]]}]}")
    for task in (*manifests.load(WHOLE), *scripted):
        assert Task.model_validate_json(task.model_dump_json(by_alias=True)) == task


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_manifest_saved_on_windows_means_the_same(manifests, encoding):
    assert manifests.load(WHOLE.replace("\n", "\r\n").encode(encoding)) == manifests.load(WHOLE)


def test_a_manifest_in_a_code_page_is_refused_by_line(manifests):
    with pytest.raises(InputError, match=r"yaml:2: the text is not UTF-8\.\n  Save it as UTF-8"):
        manifests.load("version: 1\n# Plzeň\n".encode("cp1250"))


@pytest.mark.parametrize("text", GUESSED)
def test_text_is_never_retyped(manifests, text):
    (task,) = manifests.tasks(
        id=text,
        prompt="${value}",
        for_each=f"[{{value: {text}}}]",
        launch=f"[xterm, {text}]",
        model=f"{{turns: [{{action: type, text: {text}}}]}}",
    )
    assert {task.id, task.prompt, task.launch[1], task.model.turns[0].actions[0].text} == {text}


def test_a_json_check_has_json_values_only_where_they_are_plain_and_canonical(manifests):
    json = '[true, false, null, 12, -1.5, "12", "true", 007, 1.10, NO, !!str 3, "${n}"]'
    check = f'[{{http: {{url: "http://a.example", json: {json}}}}}]'
    (task,) = manifests.tasks([{"n": 5}], verify=check)
    expected = [True, False, None, 12, -1.5, "12", "true", "007", "1.10", "NO", "3", "5"]
    assert repr(task.verify[0].http.json_) == repr(expected)


def test_a_checks_body_has_json_values_and_a_rows_value_is_text_unless_it_is_marked(manifests):
    body = '[1, null, true, "${n}", {$number: "${n}"}, "${text}"]'
    check = f'[{{http: {{url: "http://a.example", body: {body}, json: [a, ...], count: 2}}}}]'
    (task,) = manifests.tasks([{"n": 5, "text": '"], "x'}], verify=check)
    http = task.verify[0].http
    assert repr(http.body) == repr([1, None, True, "5", 5, '"], "x'])
    assert (http.json_, http.count) == (["a", "..."], 2)


@pytest.mark.parametrize(
    ("keys", "value", "cause"),
    [
        ('url: "http://a", body: {id: {$number: "${v}"}}', "007", "cannot be sent as a number"),
        ('url: "http://a", body: {query: "{ order(id: ${v}) }"}', "7", "GraphQL query"),
        ('url: "http://a", json: {tags: ["${v}"]}', "...", "a row cannot bring `...`"),
        ('url: "http://${v}/", body: ["${secrets.s}"]', "a", "cannot choose the host"),
        ('url: "http://${v}/", basic_auth: {user: a, password: "${secrets.s}"}', "a", "the host"),
    ],
)
def test_a_row_cannot_change_what_a_check_means(manifests, keys, value, cause):
    message = manifests.refusal(
        for_each=f'[{{v: "{value}"}}]', secrets="{s: {env: S}}", verify=f"[{{http: {{{keys}}}}}]"
    )
    assert cause in message


def test_a_truth_value_in_json_can_have_yamls_capitals(manifests):
    check = '[{http: {url: "http://a.example", json: [True, FALSE, Null, "True", tRue, "${n}"]}}]'
    (task,) = manifests.tasks([{"n": "TRUE"}], verify=check, answer="{uniqueItems: True}")
    assert repr(task.verify[0].http.json_) == repr([True, False, None, "True", "tRue", "TRUE"])
    assert task.answer["uniqueItems"] is True


def test_turns_have_three_forms_and_take_numbers_from_rows(manifests):
    turns = """[{action: click, at: ["${x}", 2]}, [{action: key, keys: 1}, {action: wait, \
    seconds: 0.5}], {actions: [{action: type, text: "${x}"}], say: Hm}, {say: Done}]"""
    (task,) = manifests.tasks([{"x": "7"}], model=f"{{turns: {turns}}}")
    assert [(turn.actions, turn.say) for turn in task.model.turns] == [
        ((Click(at=(7, 2)),), ""),
        ((Key(keys="1"), Wait(seconds=0.5)), ""),
        ((Type(text="7"),), "Hm"),
        ((), "Done"),
    ]


@given(
    st.text(st.characters(exclude_categories=["Cs"], exclude_characters="\0"), min_size=1).filter(
        lambda text: text.strip() not in ("", ".", "..")
    )
    | st.sampled_from(["${other}", "$${v}", "../../x", '", a: "', "a?b#c@d/", ".*", "\\1"])
)
def test_a_row_value_is_only_ever_text(manifests, value):
    (task,) = manifests.tasks(
        [{"v": value, "other": "leak"}],
        prompt="<${v}> $${v} $5",
        start_url="http://erp.example/a/${v}?q=${v}",
        egress="{allow: [erp.example]}",
        policy='{rules: [{element: "${v}", then: deny}]}',
    )
    url = urlsplit(task.start_url)
    assert task.prompt == f"<{value}> ${{v}} $5"
    assert list(map(unquote, url.path.split("/"))) == ["", "a", value]
    assert (url.netloc, unquote(url.query), url.fragment) == ("erp.example", f"q={value}", "")
    assert task.policy.rules[0].element == re.escape(value)


def test_a_row_can_give_the_whole_url(manifests):
    url = "http://erp.example/a%20b?c=d"
    (task,) = manifests.tasks([{"url": url}], start_url="${url}", egress="{allow: [erp.example]}")
    assert task.start_url == url


def test_an_image_is_resolved_with_absolute_paths(manifests):
    (manifests.folder / "ca.pem").write_text("-----BEGIN CERTIFICATE-----\n")
    (task,) = manifests.load("""\
        version: 1
        images:
          office: {packages: [libreoffice-calc], files: {/opt/a: .}, authorities: [ca.pem]}
        tasks: [{id: a, prompt: b, image: office, launch: [localc], model: {provider: script}}]
        """)
    assert (task.image.name, task.image.packages) == ("office", ("libreoffice-calc",))
    assert task.image.files == {"/opt/a": manifests.folder}
    assert task.image.authorities == (manifests.folder / "ca.pem",)


def test_many_rows_share_what_they_do_not_change(manifests):
    tasks = manifests.tasks([{"n": n} for n in range(10_000)], id="t${n}")
    assert [task.id for task in tasks] == [f"t{n}" for n in range(10_000)]
    assert tasks[0].model is tasks[-1].model
