"""Audit events in which every field that a test does not name has a plausible value."""

import json
from functools import partial

from deskfleet.evidence import to_record
from deskfleet.evidence.events import (
    ApprovalEvent,
    EndEvent,
    LoggedAction,
    ProxyEvent,
    RunTotals,
    SandboxEvent,
    TokenUsage,
    TurnEvent,
    VerdictEvent,
    WriteEvent,
)

approval_event = partial(ApprovalEvent, id="a-1", step=0, phase="asked", by=None, why=None)
proxy_event = partial(
    ProxyEvent,
    id=1,
    phase="allowed",
    method="GET",
    host="erp.example",
    port=80,
    path=None,
    address=None,
    reason=None,
    sent=0,
    received=0,
)
sandbox_event = partial(
    SandboxEvent,
    backend="container",
    shares_host_kernel=True,
    warm=False,
    restored=False,
    keeper="keeper",
    image="default",
    image_digest="0" * 64,
    vcpus=2,
    memory_mib=2048,
    scratch_mib=1024,
)
turn_event = partial(
    TurnEvent,
    proposed=(),
    stop="act",
    safety_checks=(),
    image=None,
    usage=TokenUsage(),
    cost_usd=0.0,
    seconds=2.0,
)
verdict_event = partial(
    VerdictEvent,
    step=1,
    action=LoggedAction(action="screenshot"),
    then="allow",
    rule="rule 1",
    blind=False,
    reason=None,
)
write_event = partial(WriteEvent, name="order", phase="intent", digest="0" * 64)


def end_event(status="verified", *, steps=0, cost_usd=0.0, driver=None):
    totals = RunTotals(
        steps=steps, refusals=0, tokens=0, cost_usd=cost_usd, unreported_requests=0, driver=driver
    )
    return EndEvent(status=status, cause=None, totals=totals)


def log_text(*events):
    """The events as lines of a log, without the chain that verification would need."""
    return "".join(f"{json.dumps(to_record(event))}\n" for event in events)
