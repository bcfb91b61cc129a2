"""One attempt at one task: its sandbox, its loop and its limits."""

from deskfleet.agent._attempt import run_attempt
from deskfleet.agent._job import Ending, Job, Progress, Supervisor

__all__ = ["Ending", "Job", "Progress", "Supervisor", "run_attempt"]
