"""Reading a batch's results."""

from tests.support.cli import read_audit

VERIFIED, ALREADY_DONE = ("verified", None), ("verified", "already_done")
REJECTED, CHANGED_SINCE = ("failed", "rejected"), ("failed", "record_changed")


def statuses(runs):
    """Each task's status and cause."""
    for task, run in runs.items():
        print(task, run["reason"])  # shown if the test fails
    return {task: (run["status"], run["cause"]) for task, run in runs.items()}


def booted(runs):
    """The tasks that were given a sandbox."""
    return [task for task, run in runs.items() if read_audit(run, "sandbox")]


def ledger(deskfleet):
    """The state of each write that was ever tried."""
    return sorted(write["state"] for write in deskfleet.json("writes")["writes"])


def captured(runs, name):
    """Each task's value of this name, or else its problem."""
    values = {task: run["values"][name] for task, run in runs.items() if run["values"]}
    return {task: each["value"] or each["problem"] for task, each in values.items()}
