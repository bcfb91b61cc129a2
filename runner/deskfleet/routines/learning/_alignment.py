"""Aligns several passes through the same work, so that each step's repeats are found."""

from collections.abc import Sequence

from deskfleet.routines.learning._elements import Seen, are_alike
from deskfleet.routines.learning._lines import Pass

Slot = dict[int, Seen]
"""One step, as each pass that took it did so, by the index of the pass."""


def align(passes: Sequence[Pass]) -> list[Slot]:
    """Every step of every pass, in order. Fields that were filled in another order are joined."""
    slots: list[Slot] = []
    for number, each in enumerate(passes):
        slots = _joined_fills(_merged(slots, each.seen, number))
    return slots


def _merged(slots: Sequence[Slot], seen: Sequence[Seen], number: int) -> list[Slot]:
    """By their longest common subsequence."""
    fits = [[are_alike([*slot.values(), each]) for each in seen] for slot in slots]
    longest = [[0] * (len(seen) + 1) for _ in range(len(slots) + 1)]
    for i in reversed(range(len(slots))):
        for j in reversed(range(len(seen))):
            both = longest[i + 1][j + 1] + 1 if fits[i][j] else 0
            longest[i][j] = max(both, longest[i + 1][j], longest[i][j + 1])
    merged: list[Slot] = []
    i = j = 0
    while i < len(slots) and j < len(seen):
        if fits[i][j]:
            merged.append(slots[i] | {number: seen[j]})
            i, j = i + 1, j + 1
        elif longest[i + 1][j] >= longest[i][j + 1]:
            merged.append(slots[i])
            i += 1
        else:
            merged.append({number: seen[j]})
            j += 1
    return [*merged, *slots[i:], *({number: each} for each in seen[j:])]


def _joined_fills(slots: Sequence[Slot]) -> list[Slot]:
    joined: list[Slot] = []
    for slot in slots:
        for earlier in reversed(joined):
            if not (_is_fill(slot) and _is_fill(earlier)):
                joined.append(slot)
                break
            if not earlier.keys() & slot.keys() and are_alike([*earlier.values(), *slot.values()]):
                earlier.update(slot)
                break
        else:
            joined.append(slot)
    return joined


def _is_fill(slot: Slot) -> bool:
    return all(each.step.kind == "fill" for each in slot.values())
