"""The values in a run's result, as they are stored and as `--json` and the API give them."""

import json
from collections.abc import Callable
from typing import Any, Literal

from typing_extensions import TypedDict  # pydantic takes no other before Python 3.12

Source = Literal["record", "guest"]
"""`record`: the host read it from the record that a receipt or check matched.

`guest`: a step read it from a page. That is the guest's word, and proves nothing.
"""

MAX_CAPTURED = 2000
"""Characters in one value from a record."""
MAX_READ = 500_000
"""Characters in all that one run reads from pages, as JSON."""

Table = list[dict[str, str]]
"""A table's rows, each with its cells by their headers."""


class CapturedValue(TypedDict):
    """One named value of a result."""

    value: str | Table | list[str | Table | None] | None
    """Text, never a number, so that it stays exact. `append` gives a list."""
    source: Source
    problem: str | None
    """Why there is no value, or why an item of its list is None."""


Values = dict[str, CapturedValue]


def value_text(captured: CapturedValue) -> str:
    """The value for one cell or line: a table or a list as JSON, and a missing value as nothing."""
    value = captured["value"]
    return json.dumps(value, ensure_ascii=False) if isinstance(value, list) else value or ""


def missing_value(source: Source, problem: str) -> CapturedValue:
    return CapturedValue(value=None, source=source, problem=problem)


def scrub_values(values: Values, scrub: Callable[[str], str]) -> Values:
    """The values, with each text of a page or a record scrubbed."""

    def clean(value: Any) -> Any:
        if isinstance(value, dict):
            return {scrub(header): scrub(text) for header, text in value.items()}
        return list(map(clean, value)) if isinstance(value, list) else value and scrub(value)

    return {
        name: CapturedValue(
            value=clean(v["value"]), source=v["source"], problem=clean(v["problem"])
        )
        for name, v in values.items()
    }
