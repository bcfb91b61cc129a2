"""The executor with a real gate, write guard and audit log, around a real or a stand-in guest."""

import json
from types import SimpleNamespace
from unittest.mock import AsyncMock

from deskfleet.actions import OPT_IN_NAMES, parse_action
from deskfleet.agent import RunProgress
from deskfleet.agent._executor import ActionExecutor
from deskfleet.agent._observer import ScreenObserver
from deskfleet.evidence import Recorder, run_folder
from deskfleet.evidence.events import TokenUsage
from deskfleet.live.takeover_lock import TakeoverLock
from deskfleet.writes import WriteGuard
from tests.support.ledger import check_context
from tests.support.reports import replay_steps
from tests.support.tasks import make_task


class Harness:
    """Runs one action a turn, as the loop does. `approver` is a mock."""

    def __init__(self, guest, home, *rules, enable=OPT_IN_NAMES, interface="browser", **more):
        policy = {"preset": "unattended", "rules": rules, "enable": enable}
        task = make_task(policy=policy, **more).model_copy(update={"interface": interface})
        task = task.model_copy(update={"inputs": {"a.pdf": home / "a.pdf"}})
        self.guest, self.log = guest, run_folder(home, "b", "r") / "audit.jsonl"
        self.progress, self.approver, self.lock = RunProgress(), AsyncMock(), TakeoverLock(1)
        attempt = SimpleNamespace(
            task=task,
            progress=self.progress,
            set_activity=AsyncMock(),
            mark_input_sent=AsyncMock(),
            tracer=None,
            replay=None,
        )
        self.recorder, context = Recorder(home, "b", "r", task), check_context(task)
        guard = WriteGuard(task, "r", None, context, self.recorder.record, None)
        self.observer = ScreenObserver(attempt, guest, self.recorder, guard, context.vault)
        self.executor = ActionExecutor(
            attempt,
            desktop=guest,
            observer=self.observer,
            approver=self.approver,
            guard=guard,
            vault=context.vault,
            recorder=self.recorder,
            takeover_lock=self.lock,
        )

    async def execute(self, data):
        await self.executor.observe_for_turn()
        self.progress.steps += 1
        action = parse_action(data)
        self.recorder.record_turn(
            self.progress.steps, [action], stop="act", usage=TokenUsage(), cost_usd=0, seconds=0
        )
        result = await self.executor.wait_for_element(action) or await self.executor.execute(action)
        await self.recorder.flush()
        return result

    async def fill(self, name, value, **more):
        """`name` is the element's name, or its whole locator."""
        return await self.execute(_on("fill", name) | {"value": value, **more})

    async def click(self, name, **more):
        return await self.execute(_on("click", name) | more)

    def results(self):
        records = map(json.loads, self.log.read_text().splitlines())
        return [record["status"] for record in records if record["event"] == "result"]

    def steps(self):
        return replay_steps(self.log)


def _on(action, name):
    return {"action": action, "element": {"name": name} if isinstance(name, str) else name}


def succeeded(result):
    """The text of a result that must be `ok`."""
    assert result.status == "ok", result.message
    return result.text


def failed(result):
    """The message of a result that must be `failed`."""
    assert result.status == "failed", result
    return result.message
