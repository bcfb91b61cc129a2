"""The sections of `show` that come from a run's audit log, as text and as JSON."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import asdict, dataclass

from deskfleet.evidence.events import ApprovalEvent, PauseEvent, TakeoverEvent, WriteEvent
from deskfleet.evidence.summary import RunSummary
from deskfleet.fleet.records import read_events
from deskfleet.screen import describe_notice
from deskfleet.settings import Settings
from deskfleet.store import Run, Store, WriteState

_MAX_FAILED_REQUESTS = 20


@dataclass(frozen=True)
class WriteHistory:
    """One record's write: what this run logged of it, and how the ledger stands now."""

    name: str
    phases: list[str]
    id: str | None
    """The ledger entry. Like `state`, it is None if there is none."""
    state: WriteState | None
    last_sent_by: str | None
    """The run that made the entry's latest attempt, if that is another one."""

    def __str__(self) -> str:
        ledger = f"; {self.id} is now {self.state}" if self.id else ""
        sender = f", as sent by {self.last_sent_by}" if self.last_sent_by else ""
        return f"{self.name}: {', '.join(self.phases)}{ledger}{sender}"


@dataclass(frozen=True)
class RunDetails:
    """A run's summary, with its writes looked up in the ledger. The log has not been verified."""

    summary: RunSummary
    writes: list[WriteHistory]

    def as_sections(self) -> dict[str, list[str]]:
        """The lines under each heading."""
        summary = self.summary
        return {
            "Desktop": [f"{summary.timezone}, {summary.locale}"] if summary.timezone else [],
            "Session": [each.description for each in summary.sessions.values()],
            "Checks": [f"{each.number}. {each.kind}: {each.outcome}" for each in summary.checks],
            "Writes": [str(write) for write in self.writes],
            "Refused": _counted(self._note_refusals()),
            "Failed requests": _counted(
                {each.description: count for each, count in summary.failed_requests.items()},
                _MAX_FAILED_REQUESTS,
            ),
            "Browser": _counted(
                {describe_notice(*each): count for each, count in summary.browser_notices.items()}
            ),
            "Approvals": [
                f"{each.id} at step {each.step}: {_describe_phase(each)}"
                for each in summary.approvals.values()
            ],
            "Pauses": [
                f"before step {each.step}: {_describe_phase(each)}" for each in summary.pauses
            ],
            "Take-overs": [
                f"at step {each.step}: {_describe_phase(each)}" for each in summary.takeovers
            ],
            "Log": [summary.log_problem] if summary.log_problem else [],
        }

    def as_json(self) -> dict[str, object]:
        summary = self.summary
        return {
            "timezone": summary.timezone,
            "locale": summary.locale,
            "sessions": [asdict(each) for each in summary.sessions.values()],
            "checks": [
                {"number": each.number, "kind": each.kind, "outcome": each.outcome}
                for each in summary.checks
            ],
            "writes": [asdict(write) for write in self.writes],
            "refused": dict(self._note_refusals()),
            "failed_requests": [
                {**each._asdict(), "count": count}
                for each, count in summary.failed_requests.items()
            ],
            "browser": [
                {"kind": kind, "subject": subject, "count": count}
                for (kind, subject), count in summary.browser_notices.items()
            ],
            "approvals": [
                {"id": each.id, **_phase_fields(each), "why": each.why}
                for each in summary.approvals.values()
            ],
            "pauses": [{**_phase_fields(each), "why": each.why} for each in summary.pauses],
            "takeovers": [_phase_fields(each) for each in summary.takeovers],
            "log_problem": summary.log_problem,
        }

    def _note_refusals(self) -> Counter[str]:
        counts = Counter[str]()
        for refusal, count in self.summary.refusals.items():
            prefix = "a connection: " if refusal.source == "egress" else ""
            counts[prefix + refusal.detail] += count
        return counts


def read_run_details(store: Store, settings: Settings, run: Run) -> RunDetails:
    """The details of a run. They are empty if it never started."""
    if not run.started:
        return RunDetails(RunSummary(), [])
    summary = RunSummary.from_log(read_events(store, settings, run))
    writes = [_look_up_write(store, run, events) for events in summary.writes.values()]
    return RunDetails(summary, writes)


def _look_up_write(store: Store, run: Run, events: list[WriteEvent]) -> WriteHistory:
    """Of the record's ledger entries, take the latest that this run made, or else the latest."""
    name, phases = events[0].name, [str(event.phase) for event in events]
    entries, own_ids = store.writes.of_record(events[0].digest), {event.id for event in events}
    if not entries:
        return WriteHistory(name, phases, None, None, None)
    entry = ([each for each in entries if each.id in own_ids] or entries)[-1]
    other_run = entry.run if entry.run != run.id else None
    return WriteHistory(name, phases, entry.id, entry.state, other_run)


def _counted(counts: Mapping[str, int], most: int | None = None) -> list[str]:
    lines = [f"{what} ({count} times)" if count > 1 else what for what, count in counts.items()]
    if most is not None and len(lines) > most:
        return [*lines[:most], f"and {len(lines) - most} more, which --json lists"]
    return lines


def _phase_fields(event: ApprovalEvent | PauseEvent | TakeoverEvent) -> dict[str, object]:
    return {"step": event.step, "phase": event.phase, "by": event.by}


def _describe_phase(event: ApprovalEvent | PauseEvent | TakeoverEvent) -> str:
    """Such as `denied by ada: wrong customer`."""
    why = None if isinstance(event, TakeoverEvent) else event.why
    return event.phase + (f" by {event.by}" if event.by else "") + (f": {why}" if why else "")
