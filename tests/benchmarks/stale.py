"""How many frames miss the effect of a click whose navigation or request takes 0 to 3 s."""

import asyncio
import random
import time
from collections import Counter
from contextlib import AsyncExitStack

from tests.benchmarks._gated import open_gated
from tests.benchmarks._measure import Measure, Series, Target
from tests.benchmarks._settling import (
    FETCH,
    NAVIGATE,
    OUR_ROW,
    THEIR_ROW,
    Colours,
    colour_of,
    colour_seen,
)

_SLEEPS = 0.5, 2
_LONGEST_DELAY = 3
_PATIENCE = 120


def measures(folder, quick):
    clicks, desktops = (20, 2) if quick else (200, 5)
    stale = asyncio.run(_count(folder, clicks, desktops))
    for sleep in _SLEEPS:
        ours, baseline = Series([stale["ours"]]), Series([stale[sleep]], f"{sleep} s sleep")
        yield Measure(f"stale frames in {clicks} clicks", "frames", ours, baseline, Target(0))


async def _count(folder, clicks, desktops):
    delays = [_LONGEST_DELAY * number / (clicks - 1) for number in range(clicks)]
    trials = [(delay, (NAVIGATE, FETCH)[number % 2]) for number, delay in enumerate(delays)]
    random.Random(0).shuffle(trials)
    stale, waiting = Counter(), iter(trials)

    async def work(run, colours):
        for delay, button in waiting:
            stale.update(await _ours(run, button, colours.plan(delay)))
            stale.update(await _theirs(run, button, colours.plan(delay)))

    async with AsyncExitStack() as stack:
        desks = []
        for number in range(desktops):
            home, colours = folder / str(number), Colours()
            home.mkdir()
            desks.append((await stack.enter_async_context(open_gated(home, colours.site)), colours))
        await asyncio.gather(*(work(*desk) for desk in desks))
    return stale


async def _ours(run, button, colour):
    feedback = await run.turn({"action": "click", "at": [button, OUR_ROW]})
    await _until_shown(run, colour)
    return [] if colour_seen(feedback.observation) == colour else ["ours"]


async def _theirs(run, button, colour):
    """One click serves both sleeps. Returns those that were too short."""
    await run.usual.click(button, THEIR_ROW)
    clicked, stale = time.monotonic(), []
    for sleep in _SLEEPS:
        await asyncio.sleep(clicked + sleep - time.monotonic())
        if colour_of(await run.usual.screenshot()) != colour:
            stale.append(sleep)
    await _until_shown(run, colour)
    return stale


async def _until_shown(run, colour):
    """So that each click starts from a finished page, and is known to have worked."""
    async with asyncio.timeout(_PATIENCE):
        while colour_seen(await run.desktop.observe()) != colour:
            pass
