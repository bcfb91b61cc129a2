"""The share of a batch's tasks that a routine replayed, for its summary and its report."""

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Self

from deskfleet.status import Driver
from deskfleet.store import Run
from deskfleet.util.percent import format_percent


@dataclass(frozen=True)
class ReplayShare:
    """Counts the ended tasks by the driver of their latest run. Its fields are its JSON."""

    tasks: int
    """Those that a routine drove alone."""
    with_model: int
    """Those in which the model took over after a drift, or did an `ask` step."""
    out_of: int
    """Those that had any driver. One that was already done had none."""
    share: float
    words: str
    """All of this as a sentence."""

    @classmethod
    def of(cls, drivers: Mapping[Driver, int]) -> Self | None:
        """None unless a routine drove any task."""
        tasks, with_model = drivers.get("routine", 0), drivers.get("routine+model", 0)
        if not tasks + with_model:
            return None
        out_of = sum(drivers.values())
        share = tasks / out_of
        words = (
            f"Replayed: {tasks:,} of {out_of:,} task{'s' * (out_of != 1)} "
            f"({format_percent(share)}), and {with_model:,} more with the model's help."
        )
        return cls(tasks, with_model, out_of, share, words)

    @classmethod
    def of_runs(cls, latest: Iterable[Run]) -> Self | None:
        return cls.of(Counter(run.driven_by for run in latest if run.driven_by and run.ended))
