"""The report as JSON, for programs. It is the only format that holds every text exactly."""

import json
from dataclasses import asdict
from typing import TextIO

from pydantic import JsonValue

from deskfleet import __version__
from deskfleet.report._data import ReportData, TaskReport
from deskfleet.report._statistics import BUCKET_BOUNDS
from deskfleet.scheduler.results import describe_proved, format_usd, unproved_columns
from deskfleet.status import SUCCESS_STATUSES
from deskfleet.store import Run

FORMAT = 1
"""It changes only if a field is removed or changes its meaning."""


def write_json(data: ReportData, file: TextIO) -> None:
    batch, totals = data.batch, data.totals
    document = {
        "format": FORMAT,
        "completion": data.completion,
        "not_proved": data.not_proved,
        "replayed": data.replay_share,
        "deskfleet": __version__,
        "made": data.made,
        "batch": {
            "id": batch.id,
            "backend": batch.backend,
            "dry_run": batch.dry_run,
            "created": batch.created,
            "ended": batch.ended,
        },
        "total": data.overall,
        **{f"by_{name}": groups for name, groups in data.groups.items()},
        "failures": data.failures,
        "latencies": data.latencies,
        "bucket_bounds": BUCKET_BOUNDS,
        "refusals": [
            {"source": source, "what": description, "count": count}
            for (source, description), count in totals.refusals.most_common()
        ],
        "interventions": totals.interventions,
        "duplicates_stopped": totals.duplicates_stopped,
        "logins": [_login_object(run) for run in data.logins],
        "session_expiries": totals.session_expiries,
        "damaged_logs": totals.damaged_logs,
        "expired_tasks": data.expired_tasks,
        "tasks": [_task_object(task) for task in data.tasks],
        "rows": [row.result for row in data.rows],
    }
    file.write(json.dumps(document, default=asdict) + "\n")


def result_columns(task: TaskReport) -> dict[str, JsonValue]:
    """A task's result, as every format names it. Add a column last, so that none moves in a CSV."""
    run = task.run
    return {
        "task": run.task,
        "status": run.status,
        "reason": task.reason,
        "answer": run.answer,
        "writes": "; ".join(map(str, task.unsettled_writes)) or None,
        "model": task.provenance.model,
        "application": task.provenance.application,
        "steps": run.steps,
        "refusals": run.refusals,
        "attempts": task.attempts,
        "cost_usd": task.cost_usd,
        "vm_seconds": task.vm_seconds,
        "run": run.id,
        "done": run.status in SUCCESS_STATUSES,
        "cause": run.cause,
        "proved": describe_proved(run.proved),
        "not_proved": ", ".join(unproved_columns(run.proved)) or None,
        "message": run.message,
        "cost": format_usd(task.cost_usd, at_least=task.unreported_requests > 0),
        "driver": run.driven_by,
    }


def _login_object(run: Run) -> dict[str, object]:
    names = "login", "task", "status", "cause", "reason", "cost_usd"
    return {"run": run.id, "driver": run.driven_by} | {name: getattr(run, name) for name in names}


def _task_object(task: TaskReport) -> dict[str, object]:
    return {
        **result_columns(task),
        "proved": task.run.proved,
        "not_proved": unproved_columns(task.run.proved),
        "trial_of": task.provenance.trial_of,
        "row": dict(task.provenance.cells),
        "values": task.run.values,
    }
