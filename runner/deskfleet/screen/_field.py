"""What the guest reports of the text that a field takes. All of it is untrusted."""

from dataclasses import dataclass
from typing import Literal

FieldKind = Literal["text", "digits", "upper", "lower", "email"]
"""`upper` and `lower` are fields whose script changes the case of letters."""


@dataclass(frozen=True)
class FieldRules:
    """The limits of a text field, or of a row of boxes that take one character each."""

    kind: FieldKind = "text"
    min_length: int = 0
    max_length: int | None = None
    pattern: str = ""
    """Its `pattern` attribute."""
    boxes: int = 0
    """How many boxes the row has. 0 for a single field."""
