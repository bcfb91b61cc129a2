"""Where a task came from: its row, model and application, and what proves each of its values.

Reports group by it, and it identifies the same work in two batches.
"""

import hashlib
import json
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from pathlib import PurePosixPath
from typing import Literal, NamedTuple, Self, get_args

from deskfleet.manifest.parse.template import Template
from deskfleet.manifest.spec.base import KeyPath
from deskfleet.manifest.spec.checks import REQUEST_KEYS
from deskfleet.manifest.spec.task import Task
from deskfleet.manifest.typed import by_cells, by_value, cell_spellings, untyped_spellings
from deskfleet.util.urls import endpoint_of
from deskfleet_network.allowlist import DEFAULT_PORTS

ProofKind = Literal["key", "require", "before", "receipt", "check"]
Cells = tuple[tuple[str, str], ...]
"""A row's columns with their values, named and ordered as in its file."""


class SourceRow(NamedTuple):
    """One row of a task as its file gave it, for the results to give back."""

    cells: Cells
    line: int | None = None
    """Unknown in a batch of an earlier release."""
    position: int = 0
    """Its index among the rows of its file."""
    entry: int = 0
    """The index in `tasks` of the entry whose `for_each` gave it."""
    done_as: str | None = None
    """The task as which a results workbook says that it went through."""
    from_run: str | None = None
    """The run beside which a results workbook has it."""
    from_line: str | None = None
    """Its line in the file before that workbook, which a copy of the row shares."""


class Proof(NamedTuple):
    """One key, receipt or check of a task that compares a column's value with the target."""

    by: ProofKind
    position: int
    """The index of the write or check in its list."""


Proofs = Mapping[str, tuple[Proof, ...]]
"""The proofs of each column. An empty entry is a value that nothing proves."""


def proof_at(keys: KeyPath, text: str, column: str, task: Task) -> Proof | None:
    """The proof that a `${column}` gives, if it stands in this text at these keys of the task."""
    match keys:
        case ("verify", int(index), *rest) if _is_compared(tuple(rest), text, column):
            return Proof("check", index)
        case ("writes", int(index), "receipt", *rest) if _is_compared(tuple(rest), text, column):
            return Proof("receipt", index)
        case ("writes", int(index), "before", *rest) if _is_compared(tuple(rest), text, column):
            return Proof("before", index)
        case ("writes", int(index), "require" | "repeated", *_):
            return Proof("require", index)
        case ("writes", int(index), "key" | "match", *_) if task.writes[index].match.url:
            return Proof("key", index)  # that of an action is taken on trust
    return None


def proof_kinds(proofs: Collection[Proof]) -> list[str]:
    """The kinds among these proofs, in a fixed order."""
    return [by for by in get_args(ProofKind) if any(p.by == by for p in proofs)]


def _is_compared(keys: KeyPath, text: str, column: str) -> bool:
    match keys:
        case ("answer", *_):  # the model's word
            return False
        case ("http", "url"):
            return column in Template.parse(text.partition("?")[0]).columns
        case (_, str(key), *_):
            return key not in REQUEST_KEYS
    return True


@dataclass(frozen=True, slots=True)
class Provenance:
    """What is known of a task beyond its own keys."""

    trial_of: str
    """The task's id without the suffixes of `repeat` and `matrix`."""
    model: str
    application: str
    """The host that it starts at, or the program that it launches."""
    rows: tuple[SourceRow, ...] = ()
    """Its one row, or those of its group."""
    proofs: Proofs | None = None
    """For each of their columns."""
    typed_id: str | None = None
    """Its id with the values of typed columns, if it has any. This is not stored."""

    @property
    def cells(self) -> Cells:
        """Those of its first row."""
        return self.rows[0].cells if self.rows else ()

    @classmethod
    def of(
        cls,
        task: Task,
        model: str | None = None,
        rows: tuple[SourceRow, ...] = (),
        proofs: Proofs | None = None,
    ) -> Self:
        model = model or task.model.name or task.model.provider
        if task.launch:
            return cls(task.id, model, PurePosixPath(task.launch[0]).name, rows, proofs)
        start = endpoint_of(task.start_url or "")
        application = start.host if start.port in DEFAULT_PORTS.values() else str(start)
        return cls(task.id, model, application, rows, proofs)

    def identity(self, task: Task) -> str:
        """The key that finds this task's runs in other batches, even after a manifest edit."""
        return f"{self.application} {by_value(self._id(task))}"

    def untyped_identity(self, task: Task) -> str | None:
        """For an id with typed values: `identity` as their cells spell it."""
        is_typed = self.typed_id == task.id
        return f"{self.application} {by_cells(self._id(task))}" if is_typed else None

    def cell_identities(self, task: Task) -> list[str]:
        """What `untyped_identity` may have been for the same cells, under other `columns`."""
        return [f"{self.application} {each}" for each in cell_spellings(self._id(task))]

    def untyped_identities(self, task: Task) -> list[str]:
        """What `identity` may have been before the columns in the id had a type."""
        return [f"{self.application} {each}" for each in untyped_spellings(self._id(task))]

    def _id(self, task: Task) -> str:
        return self.typed_id if self.typed_id and self.typed_id == task.id else task.id

    def lock(self, task: Task) -> str | None:
        """The task's lock: its own, or one derived from its work, so that no two batches do it at
        once.
        """
        if task.lock:
            return task.lock
        if task.writes:
            writes = [[w.name, w.key, w.scope, w.match.url] for w in task.writes]
            work = json.dumps(by_value(writes))
        elif task.repeatable or task.model.is_program:
            return None
        else:
            work = self.identity(task)
        return hashlib.sha256(work.encode()).hexdigest()
