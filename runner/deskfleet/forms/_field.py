"""A field, with its place among the bytes, so that it can be changed and nothing else."""

from collections.abc import Callable
from dataclasses import dataclass


class Unreadable(ValueError):
    """Two servers could disagree on what this body says. The message quotes none of its values."""


@dataclass(frozen=True)
class Field:
    name: str
    value: str
    start: int
    end: int
    encode: Callable[[str], bytes] | None
    """Spells another value for this place. None where the value is not text, such as a file."""
