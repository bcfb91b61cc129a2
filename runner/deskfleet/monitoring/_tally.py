"""One run's audit events, turned into figures."""

import time
from collections.abc import Mapping
from typing import Any

from deskfleet.monitoring._series import Series

_Fields = Mapping[str, Any]


class Tally:
    def __init__(self, series: Series) -> None:
        self._series = series
        self._steps = 0
        self._booted = False
        self._started: float | None = None
        self._dispatched: float | None = None
        self._asked: dict[str, float] = {}

    def add(self, event: str, fields: _Fields) -> None:
        series, now = self._series, time.monotonic()
        self._reach(fields.get("step", 0))
        match event:
            case "start":
                self._started = now
            case "sandbox":
                self._booted = True
                series.sandboxes.inc()
                series.warm_starts.inc(bool(fields.get("warm")))
            case "observation" if self._started is not None:
                series.start_seconds.observe(now - self._started)
                self._started = None
            case "dispatch":
                self._dispatched = now
            case "result" if self._dispatched is not None:
                series.action_seconds.observe(now - self._dispatched)
                self._dispatched = None
            case "verdict" if fields["then"] == "deny":
                series.refusals["policy"].inc()
            case "declined":
                series.refusals["human"].inc()
            case "connection" if fields["phase"] == "refused":
                series.refusals["egress"].inc()
            case "write" if fields.get("duplicate"):
                series.duplicates.inc()
            case "retry":
                series.retries.inc()
            case "turn":
                self._turn(fields)
            case "approval":
                self._approval(fields, now)
            case "end":
                self._end(fields)

    def _reach(self, step: int) -> None:
        """By number, since a step can have several results, or be cut short before it has one."""
        if step > self._steps:
            self._series.steps.inc(step - self._steps)
            self._steps = step

    def _turn(self, turn: _Fields) -> None:
        series = self._series
        series.model_seconds.observe(turn["seconds"])
        for kind, tokens in turn["usage"].items():
            series.tokens[kind].inc(tokens)
        if turn["cost_usd"] is None:
            series.unpriced.inc()
        else:
            series.cost.inc(turn["cost_usd"])
        if turn["stop"] == "refused":
            series.refusals["model"].inc()

    def _approval(self, approval: _Fields, now: float) -> None:
        if approval["phase"] == "asked":
            self._asked[approval["id"]] = now
            self._series.waiting.inc()
        elif approval["id"] in self._asked:
            self._series.approval_seconds.observe(now - self._asked.pop(approval["id"]))
            self._series.waiting.dec()

    def _end(self, totals: _Fields) -> None:
        series = self._series
        series.sandboxes.dec(self._booted)
        series.waiting.dec(len(self._asked))
        self._reach(totals["steps"])
        series.run_steps.observe(totals["steps"])
        if totals["cost_usd"] is not None:
            series.run_cost.observe(totals["cost_usd"])
        series.unreported.inc(totals["unreported_requests"])
        series.runs[totals["status"]].inc()
