"""Text with `${column}` in it. Values go in once, so nothing in a value is ever interpreted."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Self

from deskfleet.manifest._section import Mistake

_MARKS = re.compile(r"\$\$\{|\$\{(?:([^{}\n]+)\})?")
LITERAL = "Write `$${` for a literal `${`."


@dataclass(frozen=True)
class Template:
    texts: tuple[str, ...]
    columns: tuple[str, ...]
    """One between each two texts."""

    @classmethod
    def parse(cls, source: str) -> Self:
        texts: list[list[str]] = [[]]
        columns, end = [], 0
        for mark in _MARKS.finditer(source):
            texts[-1].append(source[end : mark.start()])
            end = mark.end()
            if mark[0] == "$${":
                texts[-1].append("${")
            elif mark[1] and mark[1].strip():
                columns.append(mark[1].strip())
                texts.append([])
            else:
                raise Mistake("a `${` is not followed by a column's name and `}`", LITERAL)
        texts[-1].append(source[end:])
        return cls(tuple(map("".join, texts)), tuple(columns))

    def fill(self, row: Mapping[str, str], escape: Callable[[str], str] = str) -> str:
        pairs = zip(self.columns, self.texts[1:], strict=True)
        return self.texts[0] + "".join([escape(row[column]) + text for column, text in pairs])
