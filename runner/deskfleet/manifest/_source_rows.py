"""The JSON in which the store keeps a task's rows."""

import json
from collections.abc import Sequence
from datetime import datetime
from decimal import Decimal

from deskfleet.manifest._provenance import SourceRow
from deskfleet.manifest.rows import StoredCell


def dump_rows(rows: Sequence[SourceRow]) -> str:
    """A cell is `[name, text]`, followed by the kind, value and format that its file stored."""
    listed = [
        row._asdict() | {"cells": [[name, cell, *_stored(cell)] for name, cell in row.cells]}
        for row in rows
    ]
    return json.dumps({"rows": listed}, ensure_ascii=False)


def load_rows(stored: str | None, position: int = 0) -> tuple[SourceRow, ...]:
    """Earlier releases kept only a list of one row's cells, which gets its task's `position`."""
    data = json.loads(stored or "[]")
    if isinstance(data, list):
        data = {"rows": [{"cells": data, "position": position}] if data else []}
    return tuple(
        SourceRow(**row | {"cells": tuple((name, _cell(*rest)) for name, *rest in row["cells"])})
        for row in data["rows"]
    )


def _stored(cell: str) -> tuple[str | None, ...]:
    if not isinstance(cell, StoredCell):
        return ()
    return "date" if isinstance(cell.value, datetime) else "number", str(cell.value), cell.code


def _cell(text: str, kind: str | None = None, value: str = "", format_: str | None = None) -> str:
    if kind is None:
        return text
    return StoredCell(
        text, datetime.fromisoformat(value) if kind == "date" else Decimal(value), format_
    )
