"""Running blocking calls in threads, where a cancellation must not leave them half done."""

import asyncio
import contextvars
from collections.abc import AsyncIterator, Callable
from contextlib import AbstractContextManager, AsyncExitStack, ExitStack, asynccontextmanager
from functools import partial
from typing import ParamSpec, TypeVar

P = ParamSpec("P")
T = TypeVar("T")


async def finish_in_thread(work: Callable[P, T], /, *args: P.args, **options: P.kwargs) -> T:
    """Like `asyncio.to_thread`, but a cancellation passes only once the work has ended."""
    call = partial(contextvars.copy_context().run, work, *args, **options)
    outcome = asyncio.get_running_loop().run_in_executor(None, call)
    cancellation = None
    while not outcome.done():
        try:
            await asyncio.wait([outcome])
        except asyncio.CancelledError as error:
            cancellation = error
    if cancellation:
        raise cancellation from outcome.exception()
    return outcome.result()


@asynccontextmanager
async def entered_in_thread(manager: AbstractContextManager[T]) -> AsyncIterator[T]:
    """Enters and leaves a blocking context manager in threads. What was entered is always left."""
    entered = ExitStack()
    async with AsyncExitStack() as leaving:
        leaving.push_async_exit(lambda *how: finish_in_thread(entered.__exit__, *how))
        yield await finish_in_thread(entered.enter_context, manager)
