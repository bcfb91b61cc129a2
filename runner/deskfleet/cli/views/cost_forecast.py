"""The forecast of what a running batch's remaining tasks are likely to cost."""

from collections import deque

from deskfleet.cli._output import format_count
from deskfleet.scheduler.results import format_usd
from deskfleet.status import JUDGED_STATUSES
from deskfleet.store import Run

_TYPICAL_STATUSES = (*JUDGED_STATUSES, "unverified")
"""A run with any other status was cut short, and cost less than its task will."""
_MIN_TASKS = 3
_RECENT_RUNS = 100
_MIN_TASKS_BETWEEN_LINES = 20
_MAX_UPDATES = 10
_LARGE_FACTOR = 2
_LARGE_USD = 0.1


class CostForecast:
    """Estimates from the most recent runs' cost, and says so only when that is news.

    That is after the first few tasks, after the first few that a routine has driven, and then
    whenever the cost of a task has halved or doubled.
    """

    def __init__(self, total: int) -> None:
        self._tasks_between_lines = max(_MIN_TASKS_BETWEEN_LINES, total // _MAX_UPDATES)
        self._recent: deque[Run] = deque(maxlen=_RECENT_RUNS)
        self._replaying_since: float | None = None
        self._remaining_when_told: int | None = None
        self._told_usd: float | None = None
        """The cost of one task at that time. None if it had no price."""
        self._told_of_teaching = False
        self._is_outdated = False
        """The last line counted runs of the model's that a routine has followed since."""

    def add(self, run: Run, remaining: int) -> str | None:
        """Takes in an ended run, and how many tasks are left. Returns a line to print, or None."""
        if run.login or not run.driven_by or run.status not in _TYPICAL_STATUSES:
            return None
        if run.driven_by in ("routine", "routine+model"):
            self._forget_teaching(run.started or 0)
        elif run.driven_by == "model" and (run.started or 0) < (self._replaying_since or 0):
            return None  # it began before there was a routine
        self._recent.append(run)
        tasks = len({each.task for each in self._recent})  # a retry adds to its task's cost
        unpriced = any(each.unpriced for each in self._recent)
        usd = None if unpriced else sum(each.cost_usd or 0 for each in self._recent) / tasks
        if tasks < _MIN_TASKS or not remaining or not self._is_news(usd, remaining):
            return None
        self._remaining_when_told, self._told_usd = remaining, usd
        self._told_of_teaching = any(each.driven_by == "model" for each in self._recent)
        self._is_outdated = False
        return self._describe(usd, tasks, remaining)

    def _forget_teaching(self, replay_started: float) -> None:
        """Drops the model's runs, which a routine has made untypical. A batch can learn several."""
        if self._replaying_since is None:
            self._remaining_when_told = None
            self._recent.clear()
        teaching = [each for each in self._recent if each.driven_by == "model"]
        for each in teaching:
            self._recent.remove(each)
        self._is_outdated |= self._told_of_teaching and bool(teaching)
        self._replaying_since = max(replay_started, self._replaying_since or 0)

    def _is_news(self, usd: float | None, remaining: int) -> bool:
        if self._remaining_when_told is None:
            return usd != 0 or self._replaying_since is not None
        since = self._remaining_when_told - remaining
        if since < self._tasks_between_lines and not self._is_outdated:
            return False
        if usd is None or self._told_usd is None:
            return usd != self._told_usd
        low, high = sorted((usd, self._told_usd))
        return high >= _LARGE_FACTOR * low and (high - low) * remaining >= _LARGE_USD

    def _describe(self, usd: float | None, tasks: int, remaining: int) -> str:
        basis = f"going by the last {tasks:,}"
        if self._replaying_since is not None:
            drivers = [*{each.task: each.driven_by for each in self._recent}.values()]
            replayed, helped = drivers.count("routine"), drivers.count("routine+model")
            basis += f" ({replayed:,} replayed, {helped:,} more with the model's help)"
        rest = f"the remaining {format_count(remaining, 'task')}"
        if usd is None:
            tokens = round(sum(each.tokens for each in self._recent) / tasks * remaining)
            return (
                f"Likely use of {rest}: about {tokens:,} tokens, {basis}. "
                "The cost is unknown, since the model has no price in `prices`."
            )
        bound = "at least" if any(each.unreported_requests for each in self._recent) else "about"
        return f"Likely cost of {rest}: {bound} {format_usd(usd * remaining)}, {basis}."
