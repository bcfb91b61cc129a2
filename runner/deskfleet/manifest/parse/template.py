"""Text with `${column}` in it. Values go in once, so nothing in a value is ever interpreted."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Self

from deskfleet.manifest.spec.base import FieldError
from deskfleet.manifest.spec.secrets import PLACEHOLDER, placeholder
from deskfleet.manifest.typed import TypedText, join

_REFERENCE = re.compile(r"\$\$\{|\$\{(?:([^{}\n]+)\})?")
_SECRET = "secrets."
LITERAL_CURE = "Write `$${` for a literal `${`."


@dataclass(frozen=True)
class Template:
    """A string, split into literal texts and the columns between them."""

    texts: tuple[str, ...]
    columns: tuple[str, ...]
    """One between each two texts."""
    secrets: tuple[str, ...]
    """Their placeholders are already in the texts."""

    @classmethod
    def parse(cls, source: str) -> Self:
        texts: list[list[str]] = [[]]
        columns, secrets, end = [], [], 0
        for mark in _REFERENCE.finditer(source):
            texts[-1].append(source[end : mark.start()])
            end = mark.end()
            if mark[0] == "$${":
                texts[-1].append("${")
            elif (name := (mark[1] or "").strip()).startswith(_SECRET):
                secrets.append(name.removeprefix(_SECRET))
                texts[-1].append(placeholder(secrets[-1]))
            elif name:
                columns.append(name)
                texts.append([])
            else:
                raise FieldError("a `${` is not followed by a column's name and `}`", LITERAL_CURE)
        texts[-1].append(source[end:])
        return cls(tuple(map("".join, texts)), tuple(columns), tuple(secrets))

    @property
    def is_one_column(self) -> bool:
        return self.texts == ("", "")

    def forges_a_secret(self, row: Mapping[str, str]) -> bool:
        """Whether the row spells a placeholder, which a check would replace with the value."""
        return len(PLACEHOLDER.findall(self.fill(row))) > len(self.secrets)

    def fill(self, row: Mapping[str, str], escape: Callable[[str], str] = str) -> str:
        """The text with the row's values in it. Those of typed columns stay typed."""
        pieces = [self.texts[0]]
        for column, text in zip(self.columns, self.texts[1:], strict=True):
            value = row[column]
            pieces += value.escaped(escape) if isinstance(value, TypedText) else escape(value), text
        return join(pieces)
