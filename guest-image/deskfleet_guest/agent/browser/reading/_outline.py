"""A tree of items as indented lines, and as plain text."""

import re
from collections.abc import Iterable, Iterator

from deskfleet_guest.agent.browser._refs import Refs
from deskfleet_guest.agent.browser.reading._item import FIELDS, Item, capped, drawn, folded
from deskfleet_guest.agent.browser.reading._lines import line, quoted
from deskfleet_guest.agent.browser.reading._names import LONGEST_NAME

_LONGEST_RUN = 10_000
_CELLS = {"td", "th"}
_WORTH_A_LINE_WHEN_EMPTY = {"canvas", "iframe", "audio", "video", "progressbar", "meter", "cell"}


class Outline:
    def __init__(self, refs: Refs, *, in_view: bool, controls_only: bool, depth: int) -> None:
        self._refs = refs
        self._in_view = in_view
        self._controls_only = controls_only
        self._depth = depth
        self.too_deep = False

    def lines(self, items: Iterable[Item], level: int = 0) -> Iterator[str]:
        for part in self._parts(items):
            if level >= self._depth:
                self.too_deep = True
                return
            if isinstance(part, str):
                yield f"{'  ' * level}text {quoted(capped(part, _LONGEST_RUN))}"
            else:
                yield from self._element(part, level)

    def _element(self, item: Item, level: int) -> Iterator[str]:
        """Its text is either its name or lines below it. A control's name is always given."""
        parts = list(self._parts(item.children))
        said = item.facts.get("editable") or item.name == folded(item.text)
        said = said or (item.role not in FIELDS and item.is_control and len(item.text) < 3)
        nested = any(isinstance(part, Item) for part in parts)
        if not (parts or item.name or item.is_control or item.role in _WORTH_A_LINE_WHEN_EMPTY):
            return
        by_content = not item.labels and (nested or len(item.name) == LONGEST_NAME)
        named = not by_content or self._controls_only or (item.is_control and not item.clickable)
        named = named or item.role == "heading"
        yield "  " * level + line(item, self._refs, named=named)
        if said and named:
            yield from self.lines((part for part in parts if isinstance(part, Item)), level + 1)
        else:
            yield from self.lines(item.children, level + 1)
        if level + 1 < self._depth:
            yield from (f"{'  ' * (level + 1)}{option}" for option in _options(item))
        elif item.facts.get("options"):
            self.too_deep = True

    def _parts(self, items: Iterable[Item]) -> Iterator[Item | str]:
        """The elements that get a line, and the runs of text between them."""
        run: list[str] = []
        waiting: list[Item | None] = [None, *reversed(list(items))]
        while waiting:
            item = waiting.pop()
            if item and not item.place:
                if not self._controls_only and not self._is_label_text(item):
                    run.append(item.text if item.box or not self._in_view else " ")
            elif item and not self._gets_line(item):
                edge = [None] if item.facts.get("block") or item.facts["tag"] == "br" else []
                waiting += [*edge, *reversed(item.children), *edge]
            else:
                if text := folded("".join(run)):
                    yield text
                run = []
                if item:
                    yield item

    def _gets_line(self, item: Item) -> bool:
        if not item.role or (self._controls_only and not item.is_control):
            return False
        if "hidden" in item.facts.get("states", ()):
            return not self._in_view or bool(item.parent and item.parent.box)
        return bool(item.box) or not self._in_view

    def _is_label_text(self, item: Item) -> bool:
        """The line of the control that it names says it already."""
        return any(
            label.labelled and self._gets_line(label.labelled) and len(label.text) < LONGEST_NAME
            for label in item.ancestors()
        )


def _options(item: Item) -> Iterator[str]:
    for label, states in item.facts.get("options", ()):
        yield " ".join(["option", quoted(folded(drawn(label or ""))), *states])
    if more := item.facts.get("more_options"):
        yield f"({more} more options)"


def plain_text(root: Item) -> str:
    """A line for each block, with tabs between a row's cells."""
    pieces: list[str] = []
    waiting: list[Item | str] = [root]
    while waiting:
        item = waiting.pop()
        if isinstance(item, str) or (not item.place and item is not root):
            pieces.append(item if isinstance(item, str) else item.text)
            continue
        tag = item.facts.get("tag")
        edge = "\0" if item.facts.get("block") or tag in ("br", "iframe") else ""
        before, after = ("", "\t") if tag in _CELLS else (edge, edge)
        if own := item.fact("caption") or item.fact("value"):
            before += f" {own} "
        elif tag == "button":
            before, after = f"{before} ", f" {after}"
        waiting += [after, *reversed(item.children), before]
    blocks = (_tidy(block) for block in "".join(pieces).split("\0"))
    return "\n".join(filter(None, blocks))


def _tidy(block: str) -> str:
    """Only preformatted text still has line ends, and it keeps its indentation."""
    if "\n" in block.strip():
        return block.strip("\n").rstrip()
    return re.sub(" ?\t ?", "\t", re.sub(" +", " ", block)).strip()
