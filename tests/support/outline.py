"""What `read_page` and `find` tell a model, parsed for a stand-in that acts on it."""

import json
import re
from dataclasses import dataclass

from tests.standins import anthropic_browser as calls

_STRING = r'"(?:[^"\\]|\\.)*"'
_LINE = re.compile(rf" *([\w-]+)(?: ({_STRING}))?(?: \[(ref_\d+)\])?(.*)")


@dataclass(frozen=True)
class Line:
    role: str
    name: str
    ref: str | None
    detail: str

    @property
    def value(self):
        found = re.search(rf"value=({_STRING})", self.detail)
        return json.loads(found[1]) if found else ""


class Outline:
    def __init__(self, source):
        self.source = source
        found = filter(None, map(_LINE.fullmatch, source.splitlines()))
        self.lines = [Line(m[1], json.loads(m[2] or '""'), m[3], m[4]) for m in found]
        self.words = " ".join(" ".join(line.name for line in self.lines).split())

    def all(self, role=None, name=None):
        """Only what has a reference."""
        return [
            line
            for line in self.lines
            if line.ref and role in (None, line.role) and name in (None, line.name)
        ]

    def one(self, role=None, name=None):
        found = self.all(role, name)
        assert found, f"no {role} {name!r} in\n{self.source}"
        return found[0]

    def says(self, pattern):
        """The pattern's one group, or all of them."""
        found = re.search(pattern, self.words)
        assert found, f"no {pattern!r} in\n{self.source}"
        return found[1] if found.re.groups == 1 else found.groups()


def read(**how):
    return calls.browse("read_page", **how)


def click(line, **how):
    return calls.click(line.ref, **how)


def fill(line, value):
    return calls.fill(line.ref, value)
