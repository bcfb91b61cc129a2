"""Routine files as people write and edit them, their page patterns, and saving what was learnt."""

from urllib.parse import quote

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from deskfleet.actions import Fill
from deskfleet.errors import InputError
from deskfleet.manifest import Manifest, RoutineRow
from deskfleet.routines import read_routine_files, routines_to_play, save_routine
from deskfleet.routines._pages import PagePattern
from deskfleet.routines._plan import plan_replay
from deskfleet.routines._values import LineValues
from deskfleet.store import RoutineState
from tests.support.traces import SITE, tasks_of

ROWS = [{"ref": "A-1", "name": "Ann"}]
STEP = '{action: fill, element: {label: Name}, value: "${Name}"}'
GOOD = f"version: 1\nsteps:\n  - {STEP}\n"


def refusal(folder, text, **keys):
    with pytest.raises(InputError) as caught:
        tasks = tasks_of(folder, ROWS, **keys)
        if text is not None:
            (folder / "r.yaml").write_text(text)
        routines_to_play(Manifest(folder / "m.yaml", tasks))
    return str(caught.value).replace(f"{folder}/", "")


@pytest.mark.parametrize("saved", [GOOD.encode(), GOOD.replace("\n", "\r\n").encode("utf-16")])
def test_a_routine_that_a_person_wrote_is_played(tmp_path, saved):
    (task,) = tasks_of(tmp_path, ROWS)
    (tmp_path / "r.yaml").write_bytes(saved)
    (file,) = read_routine_files([task]).values()
    (step,) = plan_replay(file.routine, task).steps
    assert step.action == Fill.model_validate({"element": {"label": "Name"}, "value": "Ann"})


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (None, "r.yaml does not exist. Run `deskfleet learn`"),
        ("", "Start with `version: 1` and `steps:`"),
        (GOOD.replace("1", "2"), "r.yaml:1: version: only version 1 is known"),
        (GOOD + "prompt: 0123abcd", "was learnt for another prompt"),
        (GOOD + "requires: {}", "Did you mean `require`?"),
        (GOOD + "require: {safe: {a: b}}", "Did you mean `save`?"),
        (GOOD + "untried: [nmae]", "has no column `nmae`"),
        (GOOD.replace("${Name}", "${nane}"), "r.yaml:3: steps[0].value: the task's prompt has no"),
        (GOOD.replace("${Name}", "${secrets.pin}"), "the task has no secret `pin`"),
        (GOOD.replace("${Name}", "${row.number}"), "numbers a line outside `each_row`"),
        (GOOD.replace("${Name}", "${Name"), "is not followed by a column's name"),
        (GOOD.replace("fill", "fil"), "Did you mean `fill`?"),
        (GOOD.replace("value", "optinal: true, value"), "r.yaml:3: steps[0].optinal: unknown key"),
        (GOOD + "  - {optional: true}", "must have either `action` or `ask`"),
        (GOOD + "  - each_row: [{each_row: []}]", "is inside another loop"),
        (GOOD + "  - page: https://erp.example/new", "Leave out the host"),
        (GOOD.replace("value", 'when: "${name}", value'), "Write it without `${`"),
        ("version: 1\nsteps: [{page: /a}]", "has no step"),
    ],
)
def test_a_bad_routine_is_refused_with_its_cause(tmp_path, text, words):
    assert words in " ".join(refusal(tmp_path, text).split())


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        ({"writes": []}, "nothing would show whether it did the task"),
        ({"writes": [], "verify": [{"answer": {"contains": "ok"}}]}, "nothing would show"),
        ({"routine": {"file": "r.yaml"}}, "must name a file"),
    ],
)
def test_a_task_that_nothing_verifies_cannot_use_a_routine(tmp_path, keys, words):
    assert words in refusal(tmp_path, GOOD, **keys)


def test_a_file_that_was_edited_during_the_batch_is_not_overwritten(tmp_path):
    path = tmp_path / "r.yaml"
    state = RoutineState(file=str(path), original=GOOD, text=GOOD + "# learnt\n")
    path.write_text(GOOD + "# mine\n")
    assert "left alone" in save_routine(state, "b-1")
    assert path.read_text() == GOOD + "# mine\n"
    path.write_text(GOOD)
    for _ in range(2):
        save_routine(state, "b-1")
        assert (path.read_text(), (tmp_path / "r.yaml.bak").read_text()) == (state.text, GOOD)


def matches(pattern, address, ref="A-1"):
    values = LineValues(RoutineRow(lines=({"ref": ref},)), {})
    return PagePattern.fill(pattern, values).matches(SITE + address)


@pytest.mark.parametrize(
    ("pattern", "address", "is_match"),
    [
        ("/orders/*/edit", "/orders/17/edit/?back=1#top", True),
        ("/orders/*/edit", "/orders/edit", False),
        ("/orders/**", "/orders", True),
        ("/orders", "/orders/17", False),
        ("/?page=edit", "/?id=4&page=edit", True),
        ("/?page=edit", "/?page=notice", False),
        ("/#model/sale/*", "/#model/sale/4;views=[1]", True),
        ("/#model/sale/*", "/#model/party/4", False),
    ],
)
def test_a_page_pattern(pattern, address, is_match):
    assert matches(pattern, address) is is_match


@given(st.text(min_size=1).filter(str.strip), st.text(min_size=1))
@settings(max_examples=100, derandomize=True)
def test_a_rows_value_matches_only_itself_in_an_address(ref, other):
    for pattern in "/orders/${ref}", "/find?q=${ref}":
        for shown in ref, other:
            address = pattern.replace("${ref}", quote(shown, safe=""))
            assert matches(pattern, address, ref) is (shown == ref)
