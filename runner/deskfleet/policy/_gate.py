"""One verdict for one action."""

from dataclasses import dataclass
from typing import Literal

from deskfleet.actions import ACTION_NAMES, INPUT_NAMES, Action
from deskfleet.manifest import PolicySpec
from deskfleet.policy._effects import Effect, effects_of
from deskfleet.policy._matching import Match, match
from deskfleet.policy._presets import PRESETS
from deskfleet.screen import Context

_STRICTNESS = ("allow", "ask", "deny")


@dataclass(frozen=True)
class Verdict:
    then: Literal["allow", "ask", "deny"]
    rule: str
    """Which rule decided, in words for the log, the model and the operator."""
    blind: bool = False
    """The rule needed something that the guest could not tell, so it was taken to match."""


class Gate:
    """Each effect of an action gets the first rule that matches it; the strictest answer wins."""

    def __init__(self, policy: PolicySpec) -> None:
        self._otherwise = Verdict("allow", f"preset {policy.preset}")
        self._rules = {f"rule {number}": rule for number, rule in enumerate(policy.rules, 1)} | {
            f"preset {policy.preset} ({name})": rule
            for name, rule in PRESETS[policy.preset].items()
        }

    def judge(self, action: Action, context: Context) -> Verdict:
        verdicts = (self._first_match(effect, context) for effect in effects_of(action, context))
        return max(
            verdicts, key=lambda verdict: (_STRICTNESS.index(verdict.then), not verdict.blind)
        )

    def denied_outright(self) -> frozenset[str]:
        """The actions that no argument or screen gets through, to withhold from a model."""
        return frozenset(name for name in ACTION_NAMES if self._always_denies(name))

    def _always_denies(self, name: str) -> bool:
        for rule in self._rules.values():
            if name in rule.action or (not rule.action and name in INPUT_NAMES):
                if rule.then != "deny":
                    return False
                if not rule.has_conditions:
                    return True
        return False

    def _first_match(self, effect: Effect, context: Context) -> Verdict:
        for name, rule in self._rules.items():
            found = match(rule, effect, context)
            if found is Match.YES or (found is Match.CANNOT_TELL and rule.then != "allow"):
                return Verdict(rule.then, name, blind=found is Match.CANNOT_TELL)
        return self._otherwise
