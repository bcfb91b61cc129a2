"""Gathers an attempt's `values`: what its checks captured, and what its steps read."""

import asyncio

from deskfleet.agent._context import AttemptContext
from deskfleet.agent._result import AttemptResult
from deskfleet.manifest.spec.values import declared_values
from deskfleet.secrets import Vault
from deskfleet.status import SUCCESS_STATUSES
from deskfleet.util.captured import Source, Values, missing_value, scrub_values

_NOT_TAKEN: dict[Source, str] = {
    "record": "its receipt or check did not find the record in this run",
    "guest": "its step was not run",
}


async def gather_values(
    attempt: AttemptContext, result: AttemptResult, captured: Values, vault: Vault
) -> Values:
    """A task that was already done keeps what only a run could read, from the run that did it.

    A task that succeeded has every value that it names, if only as a problem.
    """
    if attempt.sign_in:  # whose pages may show the session
        return {}
    task, values = attempt.task, attempt.progress.reads.values | captured
    declared = declared_values(task)
    if result.cause == "already_done" and (declared.keys() - values.keys() or attempt.program):
        read = attempt.store.history.earlier_values
        earlier = await asyncio.to_thread(read, attempt.run, any_task=bool(task.writes))
        undeclared = "guest" if attempt.program else None
        values = {
            n: v for n, v in earlier.items() if v["source"] == declared.get(n, undeclared)
        } | values
    if result.status in SUCCESS_STATUSES and not attempt.batch.dry_run:
        values = {n: missing_value(each, _NOT_TAKEN[each]) for n, each in declared.items()} | values
    if not values:
        return {}
    in_order = {name: values[name] for name in declared if name in values} | values
    # A secret from a command may have become known only after a step read it.
    return await asyncio.to_thread(scrub_values, in_order, vault.value_scrubber())
