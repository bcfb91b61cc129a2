"""The simulation's rows, and the faults that a seed draws for each."""

import random
from collections import defaultdict, deque
from dataclasses import dataclass, field
from enum import Enum

LATE_COMMIT = 1
"""`timeouts.late_commit`. Without declared writes, no save takes longer than this to commit."""


class SaveFault(Enum):
    """What becomes of a request to save."""

    REQUEST_LOST = "save lost on its way"
    ERROR_BEFORE_COMMIT = "save failed with 500"
    ACCEPTED_AND_DROPPED = "save accepted and dropped"
    RESPONSE_LOST = "response lost"
    RESPONSE_CUT = "response cut off"
    ERROR_AFTER_COMMIT = "save committed, then 500"
    LATE = "save committed late"
    VERY_LATE = "save committed after its batch"
    ALTERED = "save committed with another value"
    REFUSED = "save refused"
    TOO_FREQUENT = "save refused with 429"
    REFUSED_YET_COMMITTED = "save refused, yet committed"
    SIGNED_OUT = "session expired before the save"
    SIGNED_OUT_YET_COMMITTED = "session expired during the save"
    ACCEPTED_AND_SIGNED_OUT = "save accepted for later, and the session expired"


class ReadFault(Enum):
    """What becomes of a request for a receipt or a check."""

    LOST = "reading lost"
    ERROR = "reading failed with 500"
    TOO_FREQUENT = "reading refused with 429"
    SIGNED_OUT = "reading answered by the sign-in page"
    CUT = "reading cut off"
    EXPIRED = "the login's session expired before a reading"


class PageFault(Enum):
    """What becomes of a request for the start page."""

    ERROR = "start page failed with 503"
    LOST = "start page lost"


class HostFault(Enum):
    """What happens to deskfleet itself, while the site holds one of the row's requests."""

    SANDBOX_DIES = "sandbox died"
    RUN_KILLED = "run killed"
    RUNNER_STOPPED = "runner got SIGTERM"
    RUNNER_DIES = "runner got SIGKILL"
    DATABASE_STALLS = "database stalled"
    SESSION_EXPIRES = "the login's session expired"


class OutsideChange(Enum):
    """What somebody else does to the row's record, once it is saved."""

    EDITED = "record edited"
    DELETED = "record deleted"
    COPIED = "record copied"


FAULT_POINTS = ("page", "login", "before commit", "after commit", "reading")

_TASK_WEIGHTS = {
    "create": 20,
    "create-by-session": 8,
    "update": 12,
    "undeclared-create": 20,
    "undeclared-create-by-session": 4,
    "undeclared-update": 6,
    "create-by-login": 16,
    "update-by-login": 6,
    "undeclared-create-by-login": 8,
}
"""The tasks of orders.yaml, with their weights."""
_HABITS = ("once", "double-click", "reload", "start-over", "impatient", "typo")
_SAVE_FAULT_WEIGHTS = dict.fromkeys(SaveFault, 4) | {
    SaveFault.REQUEST_LOST: 1,
    SaveFault.ERROR_BEFORE_COMMIT: 1,
    SaveFault.ACCEPTED_AND_DROPPED: 1,
    SaveFault.ALTERED: 1,
}
"""The rarer ones rightly leave a declared write to a person, which ends that row's other faults."""
_HOST_FAULT_WEIGHTS = dict.fromkeys(HostFault, 8) | {
    HostFault.RUNNER_STOPPED: 1,
    HostFault.RUNNER_DIES: 2,
}
"""The rarer ones strike all the runs that are under way."""
_EXPIRIES = (SaveFault.SIGNED_OUT, SaveFault.SIGNED_OUT_YET_COMMITTED, None)
_AFTER_THE_BATCH = (SaveFault.VERY_LATE, SaveFault.ACCEPTED_AND_SIGNED_OUT)
_FALSE_REFUSALS = {SaveFault.REFUSED_YET_COMMITTED, SaveFault.SIGNED_OUT_YET_COMMITTED}


@dataclass
class OrderRow:
    """One row of the manifest, with the faults that its requests will meet."""

    ref: str
    kind: str
    amount: str
    was: str
    """The amount that an update finds."""
    rng: random.Random
    habit: str = "once"
    has_look_alike: bool = False
    """A search for it also finds another order, with a longer reference and the same amount."""
    faults: dict[str, deque] = field(default_factory=lambda: defaultdict(deque))
    """For `page`, `save` and `read`: what each request meets, in turn. None is no fault."""
    host_faults: dict[str, HostFault] = field(default_factory=dict)
    """By point."""
    change: OutsideChange | None = None
    changed_after_readings: int | None = None
    """With None, the change comes between two runs of the manifest."""

    @property
    def declared(self):
        return not self.kind.startswith("undeclared")

    @property
    def is_update(self):
        return "update" in self.kind

    @property
    def has_login(self):
        return self.kind.endswith("by-login")

    @property
    def cells(self):
        path = "/update" if self.is_update else "/create"
        names = "ref", "amount", "was", "habit"
        return {name: getattr(self, name) for name in names} | {"path": path}


def draw_rows(seed, count):
    """Every kind of task gets a row."""
    return [_draw_row(seed, number) for number in range(count)]


def draw_expiring_rows(seed, count):
    """Rows with a login, whose session expires at any point, and which meet no other fault."""
    kinds = {kind: weight for kind, weight in _TASK_WEIGHTS.items() if kind.endswith("by-login")}
    rows = [_plain_row(seed, number, kinds) for number in range(count)]
    for number, row in enumerate(rows):
        row.habit = row.rng.choice(_HABITS) if row.declared else "once"
        row.faults["save"].append(row.rng.choice(_EXPIRIES))
        if number % 2:
            row.host_faults[row.rng.choice(FAULT_POINTS)] = HostFault.SESSION_EXPIRES
        else:
            row.faults["read"] += [None] * row.rng.randrange(4) + [ReadFault.EXPIRED]
    return rows


def _plain_row(seed, number, kinds):
    rng = random.Random(f"{seed}/{number}")
    kind = list(kinds)[number] if number < len(kinds) else _pick(rng, kinds)
    amount, was = (f"{each}.50" for each in rng.sample(range(100, 900), 2))
    return OrderRow(f"SO-{number:04}", kind, amount, was, rng, has_look_alike=rng.random() < 0.25)


def _draw_row(seed, number):
    row = _plain_row(seed, number, _TASK_WEIGHTS)
    rng = row.rng
    saves = [_pick(rng, _SAVE_FAULT_WEIGHTS) for _ in range(rng.randint(1, 3))]
    if row.declared:
        row.habit = rng.choice(_HABITS)
    else:
        saves = [SaveFault.LATE if each in _AFTER_THE_BATCH else each for each in saves]
    row.faults["save"] += saves
    row.faults["read"] += [_maybe(rng, 0.3, ReadFault) for _ in range(8)]
    row.faults["page"].append(_maybe(rng, 0.05, PageFault))
    if rng.random() < 0.4:
        row.host_faults[rng.choice(FAULT_POINTS)] = _pick(rng, _HOST_FAULT_WEIGHTS)
    # A record that was refused, and is not there, cannot be told from one that was never saved.
    if not row.declared or _FALSE_REFUSALS.isdisjoint(saves):
        row.change = _maybe(rng, 0.2, OutsideChange)
        row.changed_after_readings = rng.choice([None, None, 0, 1, 2])
    return row


def _pick(rng, weights):
    return rng.choices(list(weights), weights.values())[0]


def _maybe(rng, chance, faults):
    return rng.choice(list(faults)) if rng.random() < chance else None
