from collections.abc import Awaitable, Callable
from contextlib import suppress

from deskfleet import Desktop, RunEnded, RunResult, View

# Your model: from the task, the screen and the last outcome to an action, or to its answer.
Model = Callable[[str, View, str], Awaitable[dict[str, object] | str]]


async def drive(desktop: Desktop, model: Model) -> RunResult:
    with suppress(RunEnded):
        view, told = await desktop.look(), ""
        while isinstance(reply := await model(desktop.prompt, view, told), dict):
            outcome = await desktop.act(reply)
            view, told = outcome.view, f"{outcome.status}: {outcome.text}"
        await desktop.finish(reply)
    return desktop.result
