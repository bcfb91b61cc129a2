"""The one writer of a run's evidence."""

import asyncio
import hashlib
from pathlib import Path

from pydantic import BaseModel

from deskfleet import __version__
from deskfleet.actions import Action
from deskfleet.evidence._chain import FORMAT, AuditLog
from deskfleet.evidence._folders import run_folder, writing
from deskfleet.evidence._frames import Frames
from deskfleet.evidence._keys import host_secret
from deskfleet.evidence._redaction import Redactor
from deskfleet.manifest import Task
from deskfleet.screen import Observation


class Recorder:
    """Every method raises EvidenceError if it cannot write, and the run then stops."""

    def __init__(self, home: Path, batch: str, run: str, task: Task) -> None:
        """Blocks while it makes the run's folder and first record."""
        folder = run_folder(home, batch, run)
        with writing(folder):
            folder.mkdir(0o700, parents=True)
        self.redact = Redactor(host_secret(home, "redaction"), run)
        self._frames = Frames(folder / "frames")
        self._log = AuditLog(folder / "audit.jsonl")
        self.note(
            "start",
            format=FORMAT,
            deskfleet=__version__,
            batch=batch,
            run=run,
            task=task.id,
            # Keyed, since a task's row may hold short secrets that a plain hash would give away.
            task_digest=self.redact.text(task.model_dump_json(), 0)["hmac"],
            policy_digest=_digest(task.policy),
            provider=task.model.provider,
            model=task.model.name,
        )

    @property
    def head(self) -> str:
        return self._log.head

    def note(self, event: str, **fields: object) -> None:
        """For the runner's own facts. Anything else goes through `redact` first."""
        self._log.append(event, **fields)

    async def observation(self, step: int, seen: Observation) -> None:
        digest = await asyncio.to_thread(self._frames.keep, seen.frame)
        page = seen.context.page
        self.note(
            "observation",
            step=step,
            frame=digest,
            size=seen.frame.size,
            settled=seen.settled,
            page=page and self.redact.address(page.url),
        )

    def verdict(self, step: int, action: Action, **verdict: object) -> None:
        self.note("verdict", step=step, **self.redact.action(action, step), **verdict)

    async def dispatch(self, step: int, **fields: object) -> None:
        """Returns once the intent is on the disk. Only then may the input be sent."""
        self.note("dispatch", step=step, **fields)
        await asyncio.to_thread(self._log.sync)

    async def end(self, **result: object) -> None:
        try:
            self.note("end", **result)
            await asyncio.to_thread(self._log.sync)
        finally:
            self._log.close()


def _digest(model: BaseModel) -> str:
    return hashlib.sha256(model.model_dump_json().encode()).hexdigest()
