"""What became of the writes that left a run `unknown`. Its row and its log never change."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from deskfleet.store import Entry, Run, Store, WriteState

_NAMED = re.compile(r"`deskfleet reconcile (w-\w+)`\.")
_UNSETTLED, _SETTLED = "a write is unsettled", "a write was settled later"
_NEXT = {
    "confirmed": "It happened, so do not enter it again. Running the manifest again will skip it.",
    "freed": "It did not happen. Run the manifest again to make it.",
}


@dataclass(frozen=True)
class Doubt:
    id: str
    name: str
    state: WriteState
    """The ledger's, now."""
    by: str | None
    at: float | None
    words: str
    """Who settled it, and what to do next."""

    def __str__(self) -> str:
        return f"{self.name}: {self.state}" + (f" by {self.by}" if self.by else "")


def doubts_of(store: Store, run: Run) -> list[Doubt]:
    """Its own attempts, and those of earlier runs, which only its reason names."""
    if run.status != "unknown":
        return []
    named = _NAMED.findall(run.reason or "")
    return [_doubt(store, entry) for entry in store.writes.left_by(run, named)]


def reason_now(run: Run, doubts: Sequence[Doubt]) -> str | None:
    """The run's reason, without an instruction to settle what has been settled."""
    if all(each.state == "unknown" for each in doubts):
        return run.reason
    cause, _, quote = (run.reason or _UNSETTLED).partition(": ")
    if all(each.state != "unknown" for each in doubts):
        cause = cause.replace(_UNSETTLED, _SETTLED)
    sentences = [each.words for each in doubts]
    if _NAMED.search(quote) and (rest := _NAMED.split(quote)[-1].strip()):
        sentences.append(f"When the run ended: {rest}")
    return f"{cause}: {' '.join(sentences)}"


def _doubt(store: Store, entry: Entry) -> Doubt:
    write = f"The write {entry.name}"
    if entry.state == "unknown":
        words = f"{write} may have happened; settle it with `deskfleet reconcile {entry.id}`."
        return Doubt(entry.id, entry.name, entry.state, None, None, words)
    last = [each for each in store.writes.history(entry.id) if each.event == entry.state][-1]
    words = f"{write} was {entry.state} by {last.by}. {_NEXT[entry.state]}"
    return Doubt(entry.id, entry.name, entry.state, last.by, last.at, words)
