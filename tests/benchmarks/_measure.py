"""What a benchmark yields."""

import math
import statistics
from collections.abc import Sequence
from dataclasses import dataclass


@dataclass(frozen=True)
class Series:
    """Samples of one quantity, of which less is better."""

    samples: Sequence[float]
    label: str = ""

    @property
    def median(self):
        return statistics.median(self.samples)

    @property
    def p95(self):
        """By nearest rank, so it is a value that was seen."""
        return sorted(self.samples)[math.ceil(0.95 * len(self.samples)) - 1]

    def as_json(self):
        return {**vars(self), "median": self.median, "p95": self.p95}


@dataclass(frozen=True)
class Target:
    """The most that a median may be: in its own unit, or as a multiple of its baseline's."""

    most: float
    relative: bool = False


@dataclass(frozen=True)
class Measure:
    name: str
    unit: str
    ours: Series
    baseline: Series
    """Taken in the same run, so that the ratio says more about the code than about the machine."""
    target: Target | None = None

    @property
    def ratio(self):
        """Ours over the baseline: ten times faster is 0.1. None if the baseline is zero."""
        return self.ours.median / self.baseline.median if self.baseline.median else None

    @property
    def met(self):
        """None without a target."""
        if self.target is None:
            return None
        scale = self.baseline.median if self.target.relative else 1
        return self.ours.median <= self.target.most * scale

    def as_json(self):
        return {
            "name": self.name,
            "unit": self.unit,
            "ours": self.ours.as_json(),
            "baseline": self.baseline.as_json(),
            "ratio": self.ratio,
            "target": self.target and vars(self.target),
            "met": self.met,
        }
