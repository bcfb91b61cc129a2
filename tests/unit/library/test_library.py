"""The Python API's surface, and all that it refuses before anything boots."""

import dataclasses
import inspect
import json
import pickle
import re
import subprocess
import sys
import tomllib
from pathlib import Path
from typing import get_args, get_type_hints

import pytest
from hypothesis import given
from hypothesis import strategies as st

import deskfleet
from deskfleet import InputError, library, status
from deskfleet.library._desktop import _from_keys
from deskfleet.manifest import Task, load_manifest

ROOT = Path(__file__).parents[3]
RUN = "manifest, *, backend='firecracker', parallel=1, only=None, limit=None, dry_run=False, "
CALLS = {
    "run": f"({RUN}learn=False, metrics=None)",
    "run_async": f"({RUN}learn=False, metrics=None)",
    "open_desktop": "(manifest=None, *, task=None, backend='firecracker', dry_run=False, **keys)",
}
MEMBERS = {
    "BatchResult": "id runs retried logins error ok replayed_share cost_usd_per_verified",
    "RunResult": "id batch task status cause reason proved answer values steps refusals tokens "
    "cost_usd backend dir ok driver",
    "Outcome": "status text png pointer value change view ok",
    "Change": "url dialog dialog_closed errors nothing",
    "View": "png width height settled notes tabs dialog downloads controls prompt",
    "Download": "id url state name size",
    "Tab": "id title url active",
    "Control": "ref role name box detail label within column",
    "Desktop": "id prompt placeholders result look act finish",
}
ACTIONS = {
    "ButtonDown": "button",
    "ButtonUp": "button",
    "Click": "at button count modifiers element wait",
    "CloseTab": "tab",
    "CursorPosition": "",
    "Drag": "path modifiers",
    "Fill": "element value choose plain wait",
    "Find": "query",
    "Hold": "keys seconds",
    "Key": "keys repeat",
    "ListTabs": "",
    "Move": "to modifiers element wait",
    "Navigate": "url",
    "NewTab": "",
    "ReadConsole": "",
    "ReadNetwork": "",
    "Read": "element into pattern append partial wait",
    "ReadPage": "filter depth element wait",
    "ReadText": "",
    "RunScript": "code",
    "Screenshot": "",
    "Scroll": "at dx dy modifiers",
    "ScrollTo": "element wait",
    "SwitchTab": "tab",
    "Type": "text",
    "Upload": "element files wait",
    "Wait": "seconds",
    "Zoom": "region",
}
ERRORS = ["AnswerRefused", "DeskfleetError", "HostError", "InputError", "RunEnded"]
TYPES = ["Action", "Backend", "CapturedValue", "Locator", "Point", "Region", "Status", "TaskKeys"]
PAGE = {"start_url": "http://erp.example/", "egress": {"allow": ["erp.example"]}}


def test_the_names_are_these_and_each_is_documented():
    promised = {*CALLS, *MEMBERS, *ACTIONS, *ERRORS, *TYPES}
    gathered = {name for name in vars(library) if not name.startswith("_")}
    assert set(deskfleet.__all__) == gathered == promised <= set(dir(deskfleet))
    words = set(re.findall(r"\w+", (ROOT / "docs/reference/python.md").read_text()))
    assert promised | set(deskfleet.TaskKeys.__annotations__) <= words
    assert set(" ".join(MEMBERS.values()).split()) <= words


@pytest.mark.parametrize("name", CALLS)
def test_each_call_keeps_its_signature(name):
    parameters = inspect.signature(getattr(deskfleet, name)).parameters.values()
    bare = [each.replace(annotation=each.empty) for each in parameters]
    assert str(inspect.Signature(bare)) == CALLS[name]


@pytest.mark.parametrize("name", MEMBERS)
def test_each_record_keeps_its_members_and_holds_no_private_type(name):
    kind = getattr(deskfleet, name)
    hints = get_type_hints(kind)
    assert {m for m in (*dir(kind), *hints) if m[0] != "_"} == set(MEMBERS[name].split())
    for named in re.findall(r"deskfleet[\w.]*\.(\w+)", str(hints)):
        assert named in deskfleet.__all__
    assert kind.__bases__ == (object,)


def test_every_action_status_and_key_of_a_task_is_offered():
    offered = {getattr(deskfleet, name): fields for name, fields in ACTIONS.items()}
    assert set(get_args(deskfleet.Action)) == set(offered)
    for kind, fields in offered.items():
        assert set(kind.model_fields) == {"action", *fields.split()}
    assert set(get_args(deskfleet.Status)) == {*get_args(status.Status), "queued"}
    left_out = set(Task.model_fields) ^ set(deskfleet.TaskKeys.__annotations__)
    assert left_out == {"model", "marks", "retry", "repeatable", "image", "routine"}


def test_run_has_the_commands_options():
    from deskfleet.cli.commands.run import run

    for_a_terminal = {"log_format", "as_json"}
    options = inspect.signature(run).parameters.keys() - for_a_terminal
    assert options == inspect.signature(deskfleet.run).parameters.keys()


def test_importing_the_package_imports_nothing_else():
    code = (
        "import sys; before = set(sys.modules); import deskfleet\n"
        "assert not hasattr(deskfleet, 'nothing'); print(*set(sys.modules) - before)"
    )
    done = subprocess.run([sys.executable, "-S", "-c", code], cwd=ROOT / "runner", stdout=-1)
    assert done.stdout.split() == [b"deskfleet"]


def test_the_manuals_examples_are_the_files_that_are_run_and_type_checked():
    shown = re.findall(
        r"```python\n(.*?)```", (ROOT / "docs/reference/python.md").read_text(), re.DOTALL
    )
    assert sorted(shown) == sorted(f.read_text() for f in (ROOT / "docs/examples").glob("*.py"))
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())
    assert "docs/examples" in project["tool"]["mypy"]["files"]


def test_the_end_of_a_run_can_cross_processes():
    fields = {field.name: None for field in dataclasses.fields(deskfleet.RunResult)}
    ended = deskfleet.RunEnded(deskfleet.RunResult(**fields | {"id": "r-1", "status": "killed"}))
    again = pickle.loads(pickle.dumps(ended))
    assert (again.result, str(again)) == (ended.result, "Run r-1 has ended as `killed`.")


def test_keys_make_the_task_that_a_manifest_would(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("rows.csv").write_text("a\n")
    Path("policy.yaml").write_text("preset: unattended")
    keys = PAGE | {
        "id": "007",
        "prompt": "Type ${secrets.pin} and $${this}.",
        "screen": (800, 600),
        "limits": {"steps": 5, "usd": 0.5, "tokens": None},
        "policy": Path("policy.yaml"),
        "inputs": {"rows.csv": Path("rows.csv")},
        "secrets": {"pin": {"env": "PIN"}},
        "answer": {"type": "number", "minimum": 0.25},
        "verify": [{"http": {"url": "http://erp.example/a", "json": {"n": 7, "s": "7"}}}],
    }
    task = json.dumps(keys | {"model": {"provider": "python"}}, default=str)
    Path("m.yaml").write_text(f"version: 1\ntasks: [{task}]")
    assert _from_keys(keys | {"launch": None}, None, False).tasks == (
        load_manifest(Path("m.yaml")).tasks
    )


@given(
    st.recursive(
        st.none()
        | st.booleans()
        | st.integers(-(10**20), 10**20)
        | st.integers(-9999, 9999).map(lambda n: n / 8)
        | st.sampled_from(["7", "true", "null", "", "~", "é $ {"]),
        lambda inner: st.lists(inner) | st.dictionaries(st.sampled_from("abc"), inner),
        max_leaves=6,
    )
)
def test_a_checks_json_keeps_its_types(value):
    check = {"http": {"url": "http://erp.example/a", "json": {"value": value}}}
    (task,) = _from_keys(PAGE | {"verify": [check]}, None, False).tasks
    kept = task.model_dump()["verify"][0]["http"]["json"]
    assert json.dumps(kept) == json.dumps({"value": value})


ENDLESS = {}
ENDLESS["again"] = ENDLESS


@pytest.mark.parametrize(
    ("arguments", "told"),
    [
        ({}, "has nothing to start"),
        (PAGE | {"polcy": {}}, "open_desktop: polcy: unknown key.*Did you mean `policy`"),
        (PAGE | {"for_each": "rows.csv"}, "for_each: unknown key"),
        (PAGE | {"model": {"provider": "script"}}, "model: unknown key"),
        (PAGE | {"limits": {"steps": 0}}, "limits.steps: must be greater than 0"),
        (PAGE | {"limits": {"seconds": float("nan")}}, "limits.seconds"),
        (PAGE | {"egress": {"allow": ["other.example"]}}, "start_url"),
        (PAGE | {"egress": {"allow": {"erp.example"}}}, "egress.allow: this set cannot"),
        (PAGE | {"answer": ENDLESS}, "answer: is nested more than"),
        (PAGE | {"inputs": {"a": "/nowhere/a"}}, "does not exist"),
        (PAGE | {"secrets": {"pin": {"env": "NO_SUCH_PIN"}}}, "NO_SUCH_PIN"),
        (PAGE | {"dry_run": True}, "declares no writes"),
        (PAGE | {"backend": "docker"}, "no backend `docker`"),
        (PAGE | {"task": "a"}, "there is none"),
        (PAGE | {"manifest": "m.yaml"}, "cannot stand beside a manifest"),
        ({"manifest": "m.yaml"}, "has 2 tasks.*task='first'"),
        ({"manifest": "m.yaml", "task": "secnd"}, "Did you mean 'second'"),
    ],
)
async def test_a_desktop_is_refused_with_the_cause(manifest, arguments, told):
    with pytest.raises(deskfleet.DeskfleetError, match=f"(?s){told}"):
        async with deskfleet.open_desktop(**arguments):
            pytest.fail("it opened")


@pytest.mark.parametrize(
    ("options", "told"),
    [
        ({"parallel": 0}, "`parallel` is 0"),
        ({"limit": -1}, "`limit` is -1"),
        ({"only": []}, "names no task"),
        ({"only": "third"}, "no task 'third'"),
        ({"dry_run": True}, "declares no writes"),
        ({}, "driven by a Python program"),
    ],
)
async def test_a_batch_is_refused_with_the_cause(manifest, options, told):
    with pytest.raises(InputError, match=told):
        deskfleet.run(manifest, **options)
    with pytest.raises(InputError, match=told):
        await deskfleet.run_async(manifest, **options)


def test_a_model_is_checked_for_each_interface_before_anything_boots(tmp_path, monkeypatch):
    monkeypatch.setenv("ANTHROPIC_API_KEY", "unused")
    old = PAGE | {"prompt": "Go.", "model": {"provider": "anthropic", "name": "claude-sonnet-4-5"}}
    tasks = [{"id": "a", "interface": "browser"}, {"id": "b"}]
    (tmp_path / "m.yaml").write_text(json.dumps({"version": 1, "defaults": old, "tasks": tasks}))
    with pytest.raises(InputError, match="`a` has `interface: browser`"):
        deskfleet.run(tmp_path / "m.yaml", backend="none")


@pytest.fixture
def manifest(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("m.yaml").write_text(
        "version: 1\ndefaults: {prompt: Go., launch: [xterm], model: {provider: python}}\n"
        "tasks: [{id: first}, {id: second}]"
    )
    return "m.yaml"
