"""The one writer of a run's evidence: its audit log, its frames and the model's remarks."""

import asyncio
import hashlib
from collections.abc import Callable, Sequence
from pathlib import Path

from deskfleet import __version__
from deskfleet.actions import Action, Region, Size
from deskfleet.evidence._codec import to_record
from deskfleet.evidence._files import (
    FRAMES_DIR,
    LOG_FILE,
    REMARKS_FILE,
    run_folder,
    translate_write_errors,
    write_file,
)
from deskfleet.evidence._frames import FrameStore
from deskfleet.evidence._log import FORMAT, AuditLog
from deskfleet.evidence._redaction import Redactor, redact_url
from deskfleet.evidence._signing import Signer, encode, host_secret
from deskfleet.evidence.events import (
    ABSENT,
    AuditEvent,
    Decision,
    EndEvent,
    EventListener,
    LoggedAction,
    ObservationEvent,
    StartEvent,
    StopReason,
    TokenUsage,
    TurnEvent,
    VerdictEvent,
)
from deskfleet.manifest import Task
from deskfleet.screen import Observation
from deskfleet.util.aio import finish_in_thread


class Recorder:
    """Scrubs a run's events and appends them to its audit log, and stores its frames.

    No method makes the event loop wait for the disk. Once a record could not be written, every
    method raises EvidenceError, which stops the run.
    """

    def __init__(
        self,
        home: Path,
        batch: str,
        run: str,
        task: Task,
        on_checkpoint: Callable[[str], None] = lambda head: None,
        *,
        listener: EventListener = lambda event: None,
        scrub_secrets: Callable[[str], str] = str,
        submitter: str | None = None,
    ) -> None:
        """Create the run's folder and log `start`. This blocks.

        `on_checkpoint` is given each checkpoint's hash, in a thread, once that is on the disk.
        """
        self._folder = run_folder(home, batch, run)
        with translate_write_errors(self._folder):
            self._folder.mkdir(0o700, parents=True)
        self.redactor = Redactor(
            host_secret(home, "redaction"), run, task.egress.allow, scrub_secrets, task.inputs
        )
        self._signer = Signer(home)
        self._on_checkpoint = on_checkpoint
        self._listener = listener
        self._remarks: list[tuple[int, str]] = []
        self.is_private = False
        """Set once a person has typed in a login's run. From then on nothing of the screen, its
        address or the model's remarks is stored, since any of them could repeat what was typed."""
        self._frames = FrameStore(self._folder / FRAMES_DIR, task.evidence)
        self._log = AuditLog(self._folder / LOG_FILE)
        start = StartEvent(
            format=FORMAT,
            deskfleet=__version__,
            batch=batch,
            run=run,
            task=task.id,
            task_digest=self.redactor.hash_text(task.model_dump_json(), 0).hmac,
            policy_digest=hashlib.sha256(task.policy.model_dump_json().encode()).hexdigest(),
            provider=task.model.provider,
            model=task.model.name,
            by=submitter or ABSENT,
        )
        self._listener(self._append(start, self._signer))
        self._log.sync()

    @property
    def head(self) -> str:
        """The hash of the latest record."""
        return self._log.head

    def scrub(self, text: str) -> str:
        """The text without anything that the run has typed."""
        return self.redactor.scrub(text)

    def record(self, event: AuditEvent) -> None:
        """Log an event. A thread writes it: await `flush` before acting on its being logged."""
        self._listener(self._append(event))

    async def record_checkpoint(self, event: AuditEvent) -> None:
        """Log and sign an event, such as a dispatch. Returns once it is on the disk."""
        self._listener(self._append(event, self._signer))
        await asyncio.to_thread(self._make_durable, self.head)

    async def record_observation(self, step: int, observation: Observation) -> None:
        """Store as much of the frame as the task allows, and log it."""
        if self.is_private:
            size, settled = observation.frame.size, observation.settled
            self.record(
                ObservationEvent(step=step, frame=None, size=size, settled=settled, page=None)
            )
            await self.flush()
            return
        digests = await asyncio.to_thread(self._frames.add, observation)
        is_whole, page = digests.stored == digests.unmasked, observation.context.page
        self.record(
            ObservationEvent(
                step=step,
                frame=digests.stored,
                hmac=ABSENT if is_whole else self.redactor.hash_text(digests.unmasked, step).hmac,
                size=observation.frame.size,
                settled=observation.settled,
                page=redact_url(page.url) if page else None,
            )
        )
        await self.flush()

    def record_turn(
        self,
        first_step: int,
        actions: Sequence[Action | None],
        *,
        stop: StopReason,
        usage: TokenUsage,
        cost_usd: float | None,
        seconds: float,
        safety_checks: Sequence[str] = (),
        image: Size | None = None,
    ) -> None:
        """Log a `TurnEvent`. In `actions`, None stands for a request that could not be parsed."""
        proposed = []
        for step, action in enumerate(actions, first_step):
            if action:
                self.redactor.remember(action, "proposed")
                proposed.append(self.redactor.redact_action(action, step))
            else:
                proposed.append(LoggedAction(action="invalid"))
        self.record(
            TurnEvent(
                proposed=tuple(proposed),
                stop=stop,
                safety_checks=tuple(safety_checks),
                image=image,
                usage=usage,
                cost_usd=cost_usd,
                seconds=seconds,
            )
        )

    def record_verdict(
        self,
        step: int,
        action: Action,
        *,
        decision: Decision,
        rule: str,
        uncertain: bool = False,
        reason: str | None = None,
        role: str | None = None,
        box: Region | None = None,
    ) -> None:
        """Log a `VerdictEvent`. `role` and `box` are the guest's report of the element."""
        self.redactor.remember(action, "judged")
        self.record(
            VerdictEvent(
                step=step,
                action=self.redactor.redact_action(action, step, role),
                then=decision,
                rule=rule,
                blind=uncertain,
                reason=reason,
                box=box or ABSENT,
            )
        )

    def add_remark(self, step: int, text: str) -> None:
        """Keep what the model said after a step.

        Remarks are scrubbed and stored only at the end, since a model may say what it will type
        long before it does.
        """
        if not self.is_private:
            self._remarks.append((step, text))

    async def record_end(self, event: EndEvent) -> None:
        """Store the remarks, log and sign the end, and close the log."""
        try:
            await asyncio.to_thread(self._store_remarks)
            logged = self._append(event, self._signer)
            await asyncio.to_thread(self._log.sync)
            self._listener(logged)  # only now: a run whose end cannot be written ends `error`
        finally:
            await finish_in_thread(self._log.close)

    async def flush(self) -> None:
        """Return once every event so far is in the file."""
        await asyncio.to_thread(self._log.flush)

    def close(self) -> None:
        """Close a log that gets no end from its runner. This blocks."""
        self._log.close()

    def _append(self, event: AuditEvent, signer: Signer | None = None) -> AuditEvent:
        """Scrub an event and add it to the log. Returns it as it was logged."""
        scrubbed = self.redactor.scrub_event(event)
        self._log.append(to_record(scrubbed), signer)
        return scrubbed

    def _make_durable(self, head: str) -> None:
        """Sync first, so that the store never names a record that a power cut could lose."""
        self._log.sync()
        self._on_checkpoint(head)

    def _store_remarks(self) -> None:
        if self._remarks:
            lines = (
                encode({"step": step, "text": self.redactor.scrub(text)}) + b"\n"
                for step, text in self._remarks
            )
            write_file(self._folder / REMARKS_FILE, b"".join(lines))
