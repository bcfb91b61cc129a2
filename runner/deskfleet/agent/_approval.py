"""Asking a person."""

from collections.abc import Sequence

from deskfleet.actions import Action
from deskfleet.agent._clock import Clock
from deskfleet.agent._job import Ended, Job
from deskfleet.evidence import Recorder
from deskfleet.policy import Verdict
from deskfleet.providers import Invalid, SafetyCheck
from deskfleet.sandbox.desktop import Desktop
from deskfleet.screen import Context


class Approver:
    def __init__(self, job: Job, desktop: Desktop, recorder: Recorder, clock: Clock) -> None:
        self._job = job

    async def for_action(self, action: Action, context: Context, verdict: Verdict) -> str | None:
        """None if the action is approved and still valid; else what to tell the model."""
        self._job.progress.count_refusal(f"{action.action} refused by {verdict.rule}", action=True)
        return f"Refused by {verdict.rule}: it needs a person's approval, and none can be asked."

    async def for_safety_checks(
        self, checks: Sequence[SafetyCheck], requests: Sequence[Action | Invalid]
    ) -> None:
        """Returns only if they are approved: the vendor has no way to decline one and go on."""
        doubts = "; ".join(f"{check.code}: {check.message}" for check in checks)
        raise Ended("failed", "a person was needed, for a safety check", doubts)
