"""One attempt at one task. `run_attempt` is the way in, and each module below calls the next.

_attempt       the phases: reconcile, set up, act, verify, tear down
_sandbox_run   boots the sandbox, and starts the proxy with its `_inspector`
_loop          asks the model for a turn, and has its actions executed
_executor      one action's path: gate, approval, ledger, audit log, guest
"""

from deskfleet.agent._answer import calls_for_person
from deskfleet.agent._attempt import run_attempt
from deskfleet.agent._context import (
    AttemptContext,
    AttemptTracker,
    BatchContext,
    Program,
    Replay,
    RunProgress,
    WaitingOn,
)
from deskfleet.agent._limits import Budget
from deskfleet.agent._loop import max_model_requests
from deskfleet.agent._prompt import NEEDS_PERSON
from deskfleet.agent._reruns import standalone_checks
from deskfleet.agent._result import AttemptResult
from deskfleet.agent._sandbox_run import pool_key
from deskfleet.agent._sign_in import SignIn
from deskfleet.agent._tracer import PageState, TracedAction, Tracer

__all__ = [
    "NEEDS_PERSON",
    "AttemptContext",
    "AttemptResult",
    "AttemptTracker",
    "BatchContext",
    "Budget",
    "PageState",
    "Program",
    "Replay",
    "RunProgress",
    "SignIn",
    "TracedAction",
    "Tracer",
    "WaitingOn",
    "calls_for_person",
    "max_model_requests",
    "pool_key",
    "run_attempt",
    "standalone_checks",
]
