"""Following a log's chain and signatures as far as they hold. The file is not trusted."""

import json
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, BinaryIO

from deskfleet.evidence._chain import FORMAT, Tip
from deskfleet.evidence._folders import LOG
from deskfleet.evidence._signing import PublicKey

_LONGEST_LINE = 64 << 20
_CHECKPOINTS = ("start", "dispatch", "end")


@dataclass(frozen=True)
class Problem:
    file: str
    line: int | None
    what: str

    def __str__(self) -> str:
        return f"{self.file}{f', line {self.line}' if self.line else ''}: {self.what}"


@dataclass
class Reading:
    tip: Tip = field(default_factory=Tip)
    """After the last sound line."""
    signed: int = 0
    """How many lines a signature vouches for."""
    run: str | None = None
    end: dict[str, Any] | None = None
    frames: dict[str, int] = field(default_factory=dict)
    """The line that first names each."""
    torn: int = 0
    """The length of a last line that lacks its line break."""
    problem: Problem | None = None


def read_log(
    folder: Path, key: PublicKey, run: str | None, head: str | None, copy: BinaryIO | None = None
) -> Reading:
    """Where `run` and `head` are known, the log must be that run's and hold that record."""
    reading, met_head = Reading(), head is None
    if not (copy or (folder / LOG).is_file()):
        return Reading(problem=Problem(LOG, None, "it is missing"))
    try:
        with copy or (folder / LOG).open("rb") as file:
            while not reading.problem and (line := file.readline(_LONGEST_LINE)):
                if line.endswith(b"\n") or reading.end or len(line) == _LONGEST_LINE:
                    if what := _take(reading, line[:-1], key, run):
                        reading.problem = Problem(LOG, reading.tip.records + 1, what)
                    met_head |= reading.tip.head == head
                else:
                    reading.torn = len(line)
    except OSError as error:
        reading.problem = Problem(LOG, None, f"it cannot be read: {error.strerror}")
    if not (reading.problem or met_head):
        what = "it lacks the checkpoint that the database holds, so it was cut short or replaced"
        reading.problem = Problem(LOG, reading.tip.records + 1, what)
    return reading


def _take(reading: Reading, line: bytes, key: PublicKey, run: str | None) -> str | None:
    """Advance by one line, or say what is wrong with it."""
    record = _parse(line)
    if what := _broken_link(reading, record):
        return what
    first = reading.tip.records == 0
    if first or "sig" in record or record.get("event") in _CHECKPOINTS:
        if not key.signed(line):
            return _unsigned(reading)
        reading.signed = reading.tip.records + 1
    if first:
        reading.run = record.get("run")
        if record.get("format") != FORMAT:
            return "it is in a format that this version of deskfleet does not know"
        if run not in (None, reading.run):
            return f"this is the log of {reading.run}, not of {run}"
    reading.tip = reading.tip.after(line)
    if isinstance(frame := record.get("frame"), str):
        reading.frames.setdefault(frame, reading.tip.records)
    if record.get("event") == "end":
        reading.end = record
    return None


def _parse(line: bytes) -> dict[str, Any]:
    try:
        record = json.loads(line)
    except (ValueError, RecursionError):
        return {}
    return record if isinstance(record, dict) else {}


def _broken_link(reading: Reading, record: dict[str, Any]) -> str | None:
    due = reading.tip.records
    if reading.end:
        return "something was added after the end"
    if not isinstance(record.get("seq"), int):
        return "it is not a record"
    if record["seq"] != due:
        return (
            f"record {record['seq']} stands where {due} should: some were removed, added or moved"
        )
    if record.get("prev") != reading.tip.head:
        return "the chain breaks: this line or the one before it was changed"
    return None


def _unsigned(reading: Reading) -> str:
    if not reading.signed:
        return "this key did not sign it: the log was rewritten, or comes from another host"
    return f"the signature fails: something from line {reading.signed + 1} to here was changed"
