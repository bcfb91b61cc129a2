"""Typed audit events keep the log's bytes, and are read tolerantly."""

import ast
import inspect
import json
from dataclasses import asdict, fields
from itertools import pairwise
from pathlib import Path
from typing import get_args

import pytest

from deskfleet.actions import Action, Point, Region, parse_action
from deskfleet.evidence import (
    Recorder,
    events,
    parse_event,
    parse_log,
    parse_record,
    read_lines,
    run_folder,
    to_record,
)
from deskfleet.evidence._signing import encode
from deskfleet.evidence.events import (
    DispatchEvent,
    EndEvent,
    LoggedAction,
    LogRecovery,
    ProxyEvent,
    ResultEvent,
    TokenUsage,
)
from deskfleet.providers import Usage
from deskfleet_network.proxy import ConnectionEvent
from tests.support.events import end_event, proxy_event, write_event
from tests.support.tasks import make_task

RELEASES = Path(__file__).parents[2] / "releases"


def test_the_logs_of_earlier_releases_are_read_and_rewritten_byte_for_byte():
    lines = [
        line for log in RELEASES.rglob("audit.jsonl") for line in log.read_bytes().splitlines()
    ]
    assert lines
    for line in lines:
        record = parse_record(line)
        before = {key: record[key] for key in ("seq", "time")}
        after = {key: record[key] for key in ("prev", "sig") if key in record}
        assert encode(before | to_record(parse_event(record)) | after) == line


@pytest.mark.parametrize(
    ("event", "line"),
    [
        (DispatchEvent(step=1), '{"event":"dispatch","step":1}'),
        (
            DispatchEvent(step=1, release_at=Point(2, 3)),
            '{"event":"dispatch","step":1,"release_at":[2,3]}',
        ),
        (
            write_event(phase="stopped", digest="d", reason="no", duplicate=False),
            '{"event":"write","name":"order","phase":"stopped","digest":"d","reason":"no",'
            '"duplicate":false}',
        ),
        (
            end_event(steps=2, cost_usd=None),
            '{"event":"end","status":"verified","reason":null,"cause":null,"steps":2,"refusals":0,'
            '"tokens":0,"cost_usd":null,"unreported_requests":0,"driver":null}',
        ),
        (
            EndEvent(status="killed", reason="x", recovered=LogRecovery(from_line=4, torn_bytes=0)),
            '{"event":"end","status":"killed","reason":"x",'
            '"recovered":{"from_line":4,"torn_bytes":0}}',
        ),
    ],
)
def test_none_is_written_as_null_and_an_absent_field_is_left_out(event, line):
    assert encode(to_record(event)).decode() == line
    assert parse_event(json.loads(line)) == event


def test_a_verdict_holds_its_action_inline_with_the_guests_role_last(tmp_path):
    recorder = Recorder(tmp_path, "b", "r", make_task())
    fill = parse_action({"action": "fill", "element": {"name": "Paid"}, "value": True})
    box = Region(1, 2, 3, 4)
    recorder.record_verdict(1, fill, decision="allow", rule="rule 1", role="checkbox", box=box)
    recorder.close()
    record = parse_record(read_lines(run_folder(tmp_path, "b", "r"))[-1])
    assert (
        " ".join(record)
        == "seq time event step action value element then rule blind reason box prev"
    )
    assert list(record["element"]) == ["name", "role"]
    assert parse_event(record).action.element.role == "checkbox"


@pytest.mark.parametrize("action_type", get_args(Action))
def test_every_field_of_an_action_is_logged_in_its_own_order(action_type):
    apart = {"element", "wait", "choose", "plain", "into", "pattern", "append", "partial"}
    own = [name for name in action_type.model_fields if name not in apart]
    assert [each.name for each in fields(LoggedAction) if each.name in own] == own


def test_the_events_have_every_field_of_what_the_proxy_and_the_providers_report():
    assert list(asdict(TokenUsage())) == list(asdict(Usage()))
    logged = [each.name for each in fields(ProxyEvent)]
    assert logged == ["event", *(each.name for each in fields(ConnectionEvent))]


def test_every_field_is_documented():
    classes = [
        node for node in ast.parse(inspect.getsource(events)).body if isinstance(node, ast.ClassDef)
    ]
    undocumented = [
        f"{owner.name}.{node.target.id}"
        for owner in classes
        for node, following in pairwise([*owner.body, None])
        if isinstance(node, ast.AnnAssign) and node.target.id != "event"
        if not isinstance(following, ast.Expr)
    ]
    assert undocumented == []


@pytest.mark.parametrize(
    "damaged",
    [
        b"\xff{",
        b"[]",
        b"[" * 100_000,
        b'{"event":7}',
        b'{"event":"result"}',
        b'{"event":"result","step":[1],"status":"ok"}',
        b'{"event":"retry","cause":"x","seconds":NaN}',
    ],
    ids=range(7),
)
def test_a_damaged_line_is_named_and_the_rest_is_read(damaged):
    sound = b'{"event":"result","step":1,"status":"ok"}'
    log = parse_log(map(parse_record, (sound, damaged, sound)))
    assert [entry.event for entry in log.entries] == [ResultEvent(step=1, status="ok")] * 2
    assert log.problem.startswith("Line 2 of the log is damaged")


def test_an_event_or_a_field_of_a_later_version_is_not_damage():
    log = parse_log([{"event": "new"}, {"event": "dispatch", "step": 1, "new": True}])
    assert (log.entries, log.problem) == ([(DispatchEvent(step=1), None)], None)


def test_a_lone_surrogate_is_read_as_a_question_mark():
    assert parse_event(to_record(proxy_event(path="/é\ud800"))).path == "/é?"
