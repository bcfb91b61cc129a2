"""One attempt at one task: its sandbox, its loop and its limits."""

from deskfleet.agent._attempt import run_attempt
from deskfleet.agent._budget import Budget
from deskfleet.agent._job import Awaited, Ending, Job, Program, Progress, Status, Supervisor
from deskfleet.agent._kind import kind_of
from deskfleet.agent._loop import most_requests
from deskfleet.agent._race import first_of
from deskfleet.agent._repeats import target_checks

__all__ = [
    "Awaited",
    "Budget",
    "Ending",
    "Job",
    "Program",
    "Progress",
    "Status",
    "Supervisor",
    "first_of",
    "kind_of",
    "most_requests",
    "run_attempt",
    "target_checks",
]
