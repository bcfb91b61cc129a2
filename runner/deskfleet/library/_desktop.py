"""`open_desktop` and `Desktop`: one run, with a user's program in the model's place.

The program's calls become the turns of the run's conversation. There is no second path to the
guest, so the gate, the ledger and the audit log apply as they do to a model.
"""

import asyncio
import json
import os
from collections.abc import AsyncIterator, Mapping, Sequence
from concurrent.futures import Future
from contextlib import asynccontextmanager
from dataclasses import replace
from pathlib import Path
from typing import Literal, TypedDict, Unpack

from pydantic import BaseModel, JsonValue

from deskfleet.actions import Action, InvalidAction, Screenshot, parse_action
from deskfleet.errors import DeskfleetError, InputError
from deskfleet.library._conversation import PendingTurn, ProgramConversation
from deskfleet.library._results import Backend, RunResult, to_batch_result
from deskfleet.library._threads import Waker, batch_thread, stop_reason, until_done
from deskfleet.library._views import Outcome, View, outcome_of
from deskfleet.manifest import (
    Manifest,
    ModelSpec,
    RetrySpec,
    Task,
    answer_schema_error,
    load_selected,
    placeholder,
)
from deskfleet.manifest.from_dict import manifest_from_dict
from deskfleet.providers import InvalidRequest, Turn, TurnInput
from deskfleet.scheduler.results import BatchOutcome

_MODEL = ModelSpec(provider="python")
_DEFAULTS = {
    "id": "desktop",
    "prompt": "Driven by a Python program.",
    "model": {"provider": _MODEL.provider},
}

_Map = Mapping[str, object]


class RunEnded(DeskfleetError):
    """The run is over, and its sandbox gone. An action under way may have been carried out."""

    def __init__(self, result: RunResult) -> None:
        reason = f": {result.reason}" if result.reason else "."
        super().__init__(f"Run {result.id} has ended as `{result.status}`{reason}")
        self.result = result

    def __reduce__(self) -> tuple[type["RunEnded"], tuple[RunResult]]:
        """Make it picklable, so that it can come back from a pool of processes."""
        return type(self), (self.result,)


class AnswerRefused(DeskfleetError):
    """`finish` did not end the run, which goes on."""


class Desktop:
    """One run, with your code in the model's place. Only `open_desktop` makes one.

    Calls are carried out one at a time, in the order in which they were made. Once the run is
    over, for whatever reason, `look` and `act` raise RunEnded.
    """

    def __init__(
        self, task: Task, conversation: ProgramConversation, ended: Future[BatchOutcome]
    ) -> None:
        self._task = task
        self._conversation = conversation
        self._ended = ended
        self._result: RunResult | None = None
        self._waker = Waker()
        self._waker.watch(conversation.opened)
        self._waker.watch(ended)

    @property
    def id(self) -> str:
        """The run's id, as `deskfleet ps`, `show` and `kill` know it."""
        return self._conversation.run_id

    @property
    def prompt(self) -> str:
        """The task's prompt, with a placeholder for each secret that it mentions."""
        return self._task.prompt

    @property
    def placeholders(self) -> Mapping[str, str]:
        """What to type for each of the task's secrets. The value is put in outside your reach."""
        return {name: placeholder(name) for name in self._task.secrets}

    @property
    def result(self) -> RunResult:
        """How the run ended. It is there after `finish`, and after the block however that ends."""
        if not self._ended.done():
            raise InputError(f"Run {self.id} has not ended.", "Call `finish`, or leave the block.")
        self._result = self._result or to_batch_result(self._ended.result()).runs[0]
        return self._result

    async def look(self) -> View:
        """Take a screenshot, which counts as a step."""
        return (await self.act(Screenshot())).view

    async def act(self, action: Action | Mapping[str, object]) -> Outcome:
        """Put one action through the gate, waiting for a person if the policy asks for one.

        What is not a valid action is a failed step, as it is from a model. Cancelling withdraws an
        action that still waits behind another, and no other.
        """
        reply = await self._send(Turn("act", (_to_request(action),)))
        if reply is None:
            raise RunEnded(self.result)
        return await asyncio.to_thread(outcome_of, reply)

    async def finish(self, answer: JsonValue = None) -> RunResult:
        """End the run, and wait for its checks. A run that has already ended stays as it ended.

        Raises AnswerRefused, and the run goes on, if the answer does not fit the task's schema or
        a person has taken over since your last call.
        """
        if self._ended.done():
            return self.result
        if reply := await self._send(Turn("done", text=_answer_text(answer, self._task))):
            raise AnswerRefused("The run goes on.", " ".join(reply.notes) or None)
        return self.result

    async def _wait_until_open(self) -> None:
        await self._waker.wait_for_any(self._conversation.opened, self._ended)
        if not self._conversation.opened.done():
            raise RunEnded(self.result)

    async def _leave(self) -> None:
        """Finish with no answer. If the task needs one, the loop asks again only a few times."""
        while await self._send(Turn("done")):
            continue
        self._ended.result()

    async def _send(self, turn: Turn) -> TurnInput | None:
        """Play one turn, and return the loop's next input, or None if the run ends first."""
        pending = PendingTurn(turn)
        self._waker.watch(pending.reply)
        self._conversation.send(pending)
        try:
            await self._waker.wait_for_any(pending.reply, self._ended)
            return pending.reply.result() if pending.reply.done() else None
        finally:
            pending.reply.cancel()


def _to_request(action: object) -> Action | InvalidRequest:
    """Parse the action. A typed one is validated again, since `model_copy` checks nothing."""
    if isinstance(action, BaseModel):
        action = action.model_dump(warnings=False)
    try:
        return parse_action(dict(action) if isinstance(action, Mapping) else action)
    except InvalidAction as error:
        return InvalidRequest(str(error))


def _answer_text(answer: JsonValue, task: Task) -> str:
    """The answer as the text that a model would give. Raises AnswerRefused."""
    if task.answer is None:
        if not isinstance(answer, str | None):
            raise AnswerRefused("The answer is not text.", "Give the task an `answer` schema.")
        return answer or ""
    try:
        text = json.dumps(answer, allow_nan=False)
    except (TypeError, ValueError) as error:
        raise AnswerRefused(f"The answer is not JSON: {error}.") from None
    if problem := answer_schema_error(task.answer, json.loads(text)):
        raise AnswerRefused(f"The answer does not fit the task's schema: {problem}.")
    return text


class TaskKeys(TypedDict, total=False):
    """The keys of a manifest's task that `open_desktop` takes. Each means what it does there."""

    id: str
    prompt: str
    start_url: str
    launch: Sequence[str]
    login: _Map
    interface: Literal["desktop", "browser", "hybrid"]
    screen: str | tuple[int, int]
    timezone: str
    locale: str
    sandbox: _Map
    limits: _Map
    egress: _Map
    policy: _Map | str | Path
    evidence: _Map
    answer: _Map
    secrets: Mapping[str, _Map]
    writes: Sequence[_Map]
    verify: Sequence[_Map]
    inputs: Mapping[str, str | Path]
    outputs: Sequence[str]
    setup: Sequence[Sequence[str] | _Map]
    teardown: Sequence[Sequence[str] | _Map]
    lock: str


@asynccontextmanager
async def open_desktop(
    manifest: str | os.PathLike[str] | None = None,
    *,
    task: str | None = None,
    backend: Backend = "firecracker",
    dry_run: bool = False,
    **keys: Unpack[TaskKeys],
) -> AsyncIterator[Desktop]:
    """Open one gated desktop, described by a task's keys or by one `task` of a manifest.

    Leaving the block finishes the run, if `finish` has not. An exception or a cancellation ends
    it as `interrupted` instead, and is re-raised once the sandbox is gone.

    Raises InputError for bad input, HostError for a host that is not ready, and RunEnded if the
    run ends before there is a desktop, as it does when its writes are already confirmed.
    """
    if manifest is None:
        loaded = await asyncio.to_thread(_from_keys, keys, task, dry_run)
    elif keys:
        cause = f"`{next(iter(keys))}` cannot stand beside a manifest."
        raise InputError(cause, "Put it into the manifest, or give the whole task as keys.")
    else:
        loaded = await asyncio.to_thread(_from_manifest, Path(manifest), task, dry_run)
    conversation = ProgramConversation()
    thread = batch_thread(loaded, backend=backend, dry_run=dry_run, program=conversation)
    desktop = Desktop(loaded.tasks[0], conversation, thread.ended)
    try:
        thread.start()
        await desktop._wait_until_open()
        yield desktop
        await desktop._leave()
    except BaseException as error:
        if thread.stop(stop_reason(error)):
            await until_done(thread.ended)
        raise


def _from_keys(keys: _Map, task: str | None, dry_run: bool) -> Manifest:
    if task is not None:
        raise InputError("`task` chooses from a manifest, and there is none.", "Did you mean `id`?")
    manifest = manifest_from_dict(keys, list(TaskKeys.__annotations__), _DEFAULTS, "open_desktop")
    if dry_run and not manifest.tasks[0].writes:
        raise InputError("The task declares no writes, so a dry run would stop nothing.")
    return manifest


def _from_manifest(path: Path, task: str | None, dry_run: bool) -> Manifest:
    """One task of a manifest, with no model and no retries: a block cannot be run again."""
    manifest = load_selected(path, () if task is None else [task], None, dry_run)
    first, *others = manifest.tasks
    if others:
        raise InputError(
            f"{path} has {len(manifest.tasks):,} tasks.", f"Choose one, like `task={first.id!r}`."
        )
    driven = first.model_copy(update={"model": _MODEL, "retry": RetrySpec()})
    provenance = replace(manifest.provenance[first.id], model=_MODEL.provider)
    return replace(manifest, tasks=(driven,), provenance={first.id: provenance})
