"""The two watched runs: the sign-in, and then the row in a fresh sandbox with that session."""

import asyncio
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, replace

from deskfleet.agent import NEEDS_PERSON, AttemptContext, Program, SignIn
from deskfleet.errors import DeskfleetError
from deskfleet.evidence.events import LoginEvent
from deskfleet.manifest import BatchSpec, Login, Manifest, ModelSpec, Task
from deskfleet.providers import Turn, TurnInput
from deskfleet.scheduler.local import LocalScheduler
from deskfleet.scheduler.preflight import prepare
from deskfleet.scheduler.results import RunOutcome
from deskfleet.sessions import RunSession, Session
from deskfleet.settings import Settings
from deskfleet.store import Run, Store

_PERSON_SECONDS = 1800


class DraftInterrupted(DeskfleetError):
    """The user stopped the draft."""


class PersonTurns:
    """A run's `Program` that calls for a person, for as long as it has something to ask."""

    def __init__(self, ask: Callable[[], str | None]) -> None:
        self._ask = ask

    def attach(self, run_id: str) -> None:
        """It needs no id."""

    async def next(self, turn_input: TurnInput) -> Turn:
        request = await asyncio.to_thread(self._ask)
        return Turn("done", text=f"{NEEDS_PERSON}: {request}" if request else "")

    async def close(self) -> None:
        """It holds nothing open."""


class DraftSession:
    """The `SessionSource` of the watched sign-in. Nothing can tell yet that it has expired."""

    def __init__(self, login: Login) -> None:
        account = login.accounts[0]
        self.sign_in = SignIn(login, account, Session(login, account), Counter(), is_unchecked=True)
        self.sign_in.session.probe = _is_alive
        self._run: RunSession | None = None

    async def signed_in(self) -> RunSession:
        """Always the same one, so that the trials have the cookies as the row's run left them."""
        self._run = self._run or self.sign_in.session.open()
        return self._run

    def signed_out(self) -> RunSession:
        return Session(self.sign_in.login, self.sign_in.account).open()

    async def has_expired(self, session: RunSession) -> bool:
        return False

    async def wait_revoked(self, session: RunSession) -> None:
        await asyncio.Event().wait()

    def log_to(self, record: Callable[[LoginEvent], object]) -> None:
        """The sign-in has its own log."""


async def _is_alive(run: RunSession) -> bool:
    return True


@dataclass
class Runs:
    """Runs each task as a batch of its own, once."""

    store: Store
    settings: Settings
    backend: str
    on_change: Callable[[Run], None]
    notify: Callable[[str], None]
    _scheduler: LocalScheduler | None = None
    _interruption: str | None = None

    def interrupt(self, reason: str) -> None:
        self._interruption = reason
        if self._scheduler:
            self._scheduler.interrupt(reason)

    async def run(
        self,
        manifest: Manifest,
        task: Task,
        adapt: Callable[[AttemptContext], AttemptContext],
        person: Program | None,
    ) -> RunOutcome:
        """Raises DeskfleetError if the host or the model's account is not ready."""
        changes: dict[str, object] = {"login": None}
        if person:
            policy = task.policy.model_copy(update={"person_seconds": _PERSON_SECONDS})
            changes |= {"model": ModelSpec(provider="script"), "policy": policy, "secrets": {}}
        batch = BatchSpec.model_validate({"breaker": False})
        manifest = replace(manifest, tasks=(task.model_copy(update=changes),), batch=batch)
        no_waiting = self.settings.outage.model_copy(update={"patience": 0})
        settings = self.settings.model_copy(update={"outage": no_waiting})
        plan = await asyncio.to_thread(
            prepare, manifest, self.backend, settings, self.notify, person
        )
        # A spare sandbox may not trust the proxy's authority.
        plan = replace(plan, adapt=lambda context: adapt(replace(context, spare=None)))
        self._scheduler = LocalScheduler(plan, self.store, settings, self.on_change)
        if self._interruption:
            raise DraftInterrupted(self._interruption)
        outcome = await self._scheduler.run(1, attended=True)
        if outcome.fatal:
            raise outcome.fatal
        if self._interruption:
            raise DraftInterrupted(self._interruption)
        return outcome.runs[0]
