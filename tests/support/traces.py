"""Traces of teaching runs, written as the steps of a person at a page, to learn routines from."""

import json
from dataclasses import replace
from pathlib import Path

import yaml

from deskfleet.actions import Click, Fill, Key, Locator, Navigate, Type, Wait
from deskfleet.agent import PageState, TracedAction
from deskfleet.manifest import load_manifest
from deskfleet.routines import Trace, learn
from deskfleet.routines._plan import plan_replay
from deskfleet.routines._routine import read_routine
from deskfleet.screen import NamedElement

SITE = "https://erp.example"


def tasks_of(folder, rows, prompt=None, source=None, **keys):
    """A task for each row or group. By default its prompt names every column."""
    (folder / "rows.json").write_text(json.dumps(rows))
    first = next(iter(rows[0]))
    write = {
        "name": "save",
        "match": {"url": f"{SITE}/orders"},
        "key": {"id": f"${{{first}}}"},
        "receipt": {"http": {"url": f"{SITE}/api", "contains": f"${{{first}}}"}},
    }
    task = {
        "id": f"t-${{{first}}}",
        "for_each": {"file": "rows.json", **(source or {})},
        "prompt": prompt or " ".join(f"${{{column}}}" for column in rows[0]),
        "model": {"provider": "anthropic", "name": "claude-sonnet-5-6"},
        "start_url": f"{SITE}/new",
        "egress": {"allow": ["erp.example"]},
        "routine": "r.yaml",
        "writes": [write],
    }
    path = folder / "m.yaml"
    path.write_text(yaml.safe_dump({"version": 1, "tasks": [task | keys]}))
    return load_manifest(path).tasks


def control(name, role="button", record=()):
    """An element. One in a record can be named by each of its texts too."""
    locators = [Locator(role=role, name=name)]
    locators += [Locator(role=role, name=name, within=text) for text in record]
    return NamedElement(f"{role}:{name}:{record}", role, tuple(locators), tuple(record))


def field(label, role="textbox"):
    return NamedElement(label, role, (Locator(role=role, label=label),), is_field=True)


def cell(column, line):
    """A field in a new line of a table, which only its position tells from the others."""
    locators = (Locator(role="textbox", column=column, nth=line),)
    return NamedElement(f"{column}:{line}", "textbox", locators, (str(line),), is_field=True)


class Run:
    """One run's trace. Its page shows its address, its fields' values, and `controls`."""

    def __init__(self, task, controls=()):
        self.task, self.row = task, task.routine.row.lines[0]
        self.url, self.controls, self.values = f"{SITE}/new", set(controls), {}
        self.actions, self.requests, self._field = [], {}, None

    def _state(self):
        return PageState(self.url, None, repr(self.values), frozenset(self.controls))

    def _do(self, action, element, value=None, to=None, **facts):
        if element and element.is_field:
            empty = False if element.role == "checkbox" else ""
            element = replace(element, value=self.values.get(element.ref, empty))
            self._field = element.ref
        before = self._state()
        if value is not None:
            self.values = self.values | {self._field: value}
        if to:
            self.url, self.values, self._field = f"{SITE}{to}", {}, None
        after, shown = self._state(), self.values.get(self._field)
        self.actions.append(
            TracedAction(action, before, after, element, self._field, shown, **facts)
        )
        return self

    def fill(self, element, value):
        element = field(element) if isinstance(element, str) else element
        return self._do(Fill(element=Locator(ref="ref_1"), value=value), element, value)

    def click(self, element, **effects):
        element = control(element) if isinstance(element, str) else element
        return self._do(Click(at=(1, 1)), element, **effects)

    def type(self, label, text, shown=None):
        value = self.values.get(label, "") + text if shown is None else shown
        return self._do(Type(text=text), field(label), value)

    def key(self, label, keys, **effects):
        return self._do(Key(keys=keys), label and field(label), **effects)

    def open(self, path):
        return self._do(Navigate(url=f"{SITE}{path}"), None, to=path)

    def wait(self, seconds):
        return self._do(Wait(seconds=seconds), None)

    def dismiss(self, name):
        self.controls.add(("button", name))
        self.click(name)
        self.controls.remove(("button", name))
        return self

    def save(self, *pairs, **fields):
        self.requests["save"] = (*pairs, *fields.items())
        return self.click("Save", to="/done", wrote=True, writes_sent=1)

    def trace(self):
        """As it comes back from the database."""
        made = Trace(
            row=self.task.routine.row,
            actions=self.actions,
            requests=self.requests,
            start_url=f"{SITE}/new",
        )
        return Trace.model_validate_json(made.model_dump_json())


class Taught:
    """The routine that these runs teach."""

    def __init__(self, *runs, **options):
        learnt = learn(runs[0].task, [run.trace() for run in runs], **options)
        self.text, self.asks, self.traces = learnt.text, learnt.asks, learnt.traces
        self.data = yaml.safe_load(learnt.text)
        self.steps = [step for step in self.data["steps"] if step.keys() != {"page"}]
        self._rows = [runs[n].task.routine.row for n in learnt.traces]

    def plan(self, task):
        return plan_replay(read_routine(Path("r.yaml"), self.text), task, self._rows)

    def entered(self, task):
        """The value of each fill in a replay of this task."""
        actions = (step.action for step in self.plan(task).steps)
        return [action.value for action in actions if isinstance(action, Fill)]
