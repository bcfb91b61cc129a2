"""Forgetting what has been kept for long enough."""

import logging
import math
import time
from collections.abc import Iterable
from dataclasses import dataclass, field
from itertools import groupby
from pathlib import Path

from deskfleet.errors import EvidenceError
from deskfleet.evidence import expire_files
from deskfleet.fleet.ownership import is_foreign, owning, reclaim
from deskfleet.settings import Settings
from deskfleet.store import Run, Store

_PASSING_SECONDS = 2

_log = logging.getLogger(__name__)


@dataclass
class Swept:
    runs: int = 0
    frames: int = 0
    problems: list[str] = field(default_factory=list)


def tidy(store: Store, settings: Settings) -> None:
    """What a command does in passing. A large backlog is left for the next one, or for `gc`."""
    reclaim(store, settings.home)
    store.runs.set_expiry(settings.retention_days)
    swept = _sweep(store, settings.home, until=time.monotonic() + _PASSING_SECONDS)
    if swept.runs:
        _purge(store, swept)
    if swept.problems:
        _log.warning("Warning: expired evidence remains. %s", swept.problems[0])


def collect(store: Store, settings: Settings) -> Swept:
    """Everything that is due, by the settings as they are now."""
    reclaim(store, settings.home)
    store.runs.set_expiry(settings.retention_days, anew=True)
    swept = _sweep(store, settings.home, until=math.inf)
    _purge(store, swept)
    return swept


def _sweep(store: Store, home: Path, until: float) -> Swept:
    """A batch with a living runner is spared, since its results are yet to be handed over."""
    swept = Swept()
    for batch, runs in groupby(store.runs.expired(), lambda run: run.batch):
        if time.monotonic() > until:
            break
        if is_foreign(store, home, batch):
            continue
        with owning(home, batch) as free:
            if free:
                cleared = _clear_folders(runs, home, until, swept)
                store.runs.forget(cleared)
                swept.runs += len(cleared)
    return swept


def _clear_folders(runs: Iterable[Run], home: Path, until: float, swept: Swept) -> list[Run]:
    cleared = []
    for run in runs:
        if time.monotonic() > until:
            break
        try:
            swept.frames += expire_files(home, run.batch, run.id) if run.started else 0
        except EvidenceError as error:
            swept.problems.append(error.cause)
        else:
            cleared.append(run)
    return cleared


def _purge(store: Store, swept: Swept) -> None:
    if not store.runs.purge():
        swept.problems.append("Another process holds the database open. Run `deskfleet gc` later.")
