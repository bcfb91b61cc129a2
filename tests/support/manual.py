"""The pages of the manual, and the examples in them."""

import re
from pathlib import Path

ROOT = Path(__file__).parents[2]
PAGES = [*sorted(ROOT.glob("*.md")), *sorted((ROOT / "docs").rglob("*.md"))]
_FENCE = re.compile(r"^ *```(\w*)\n(.*?)^ *```", re.DOTALL | re.MULTILINE)


def name(path):
    return str(path.relative_to(ROOT))


def blocks(page, *languages):
    """Each fenced block in one of those languages, with the place where it starts."""
    text = page.read_text()
    for found in _FENCE.finditer(text):
        if found[1] in languages:
            line = text.count("\n", 0, found.start()) + 1
            yield f"{name(page)}:{line}", found[2]


def prose(page):
    return _FENCE.sub("", page.read_text())
