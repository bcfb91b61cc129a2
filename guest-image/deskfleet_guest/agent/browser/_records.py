"""The records that an element sat in when it was read: its row, list item or card."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from deskfleet_guest.agent.browser._identity import Identity, Row, Text
from deskfleet_guest.agent.browser._node import Held
from deskfleet_guest.agent.browser._pipe import Json

ROWS = Path(__file__).with_name("rows.js").read_text(encoding="utf-8")

_CONTENTS = f"function (levels) {{ {ROWS} return rows.contentsAt(this, levels) }}"
_COUNTERPARTS = f"""function (levels, caption) {{ {ROWS}
    globalThis.counterparts = rows.counterparts(this, levels, caption);
    return counterparts.map(node => rows.contentsAt(node, levels));
}}"""
_COUNTERPART = "function (at) { return counterparts[at] }"


@dataclass(frozen=True)
class Records:
    """From the inside out. There are none around most elements."""

    identities: tuple[Identity, ...] = ()
    levels: tuple[tuple[int, int], ...] = ()
    """For each, how far above the element its row is, and how many siblings make up that row."""
    caption: str = ""
    """What tells the element from the others of its row."""

    def continue_as(self, now: "Records") -> bool:
        """Whether a later reading of the element has found it in the same records."""
        rows = {at: each.row for at, each in zip(now.levels, now.identities, strict=True)}
        pairs = zip(self.levels, self.identities, strict=True)
        return all(at in rows and each.is_shown_by(rows[at]) for at, each in pairs)

    def hold(self, node: Held, *, by_values: bool = True) -> bool:
        """Whether the element is still in them."""
        return all(self._kept(node, by_values))

    def counterpart(self, node: Held) -> Held | None:
        """The same control in the one row that now shows the record which this one's has lost."""
        tests = [
            identity.is_shown_by if kept else identity.has_moved_to
            for identity, kept in zip(self.identities, self._kept(node, True), strict=True)
        ]
        found = [
            at
            for at, rows in enumerate(node.call(_COUNTERPARTS, self.levels, self.caption))
            if all(row and test(_row(row)) for test, row in zip(tests, rows, strict=True))
        ]
        if len(found) != 1:
            return None
        handle = node.call(_COUNTERPART, found[0], by_value=False)
        return Held(node.view, node.view.node(handle).id, node.frame)

    def _kept(self, node: Held, by_values: bool) -> list[bool]:
        rows = node.call(_CONTENTS, self.levels) if self.levels else []
        return [
            row is not None and identity.is_shown_by(_row(row), by_values=by_values)
            for identity, row in zip(self.identities, rows, strict=True)
        ]


class Table:
    """The rows of one document, as a survey has found them."""

    def __init__(self, rows: Sequence[Json]) -> None:
        self._widths = [row["width"] for row in rows]
        contents = [_row(row) for row in rows]
        self._identities = [
            Identity(content, [contents[at] for at in row.get("peers", ())])
            for content, row in zip(contents, rows, strict=True)
        ]

    def around(self, facts: Json) -> Records:
        rows = facts.get("rows", ())
        return Records(
            tuple(self._identities[at] for _, at in rows),
            tuple((up, self._widths[at]) for up, at in rows),
            facts.get("control", ""),
        )


def _row(content: Json) -> Row:
    return Row(
        tuple(Text(*text) for text in content["texts"]),
        tuple((value, entered) for value, entered in content["values"]),
        tuple(content["ids"]),
        content["explicit"],
        content["hovered"],
    )
