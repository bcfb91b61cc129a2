"""The references by which a model names elements, and the nodes that they stand for."""

from collections.abc import Iterator
from itertools import count
from typing import NamedTuple

from deskfleet_guest.agent._errors import Failed
from deskfleet_guest.agent.browser._node import Held, View
from deskfleet_guest.agent.browser._pipe import CannotTell, Json
from deskfleet_guest.agent.browser._records import Records
from deskfleet_guest.agent.browser._target import Target
from deskfleet_guest.agent.browser._views import owner_of, view_of

_REMEMBERED = 50_000
_IS_IN_DOCUMENT = "function () { return this.isConnected && this.ownerDocument === document }"
_READ_AGAIN = "Read the page again for a current reference."


class Stale(Failed):
    def __init__(self, ref: str) -> None:
        super().__init__(f"{ref} is stale: its element is no longer on the page. {_READ_AGAIN}")


class OtherRecord(Failed):
    def __init__(self, ref: str) -> None:
        super().__init__(
            f"{ref} is stale: its row, item or card no longer shows the record that it did when "
            f"it was read, so nothing was done. {_READ_AGAIN}"
        )


class Place(NamedTuple):
    target: Target
    frame: str
    document: str
    """The id of the load. A node's id alone can come again in the next page's process."""
    node: int


class Refs:
    """No reference is given out twice. Those not seen for longest are forgotten, and so stale."""

    def __init__(self) -> None:
        self._numbers = count(1)
        self._refs: dict[Place, str] = {}
        self._meanings: dict[str, tuple[Place, Records]] = {}

    def name(self, place: Place, records: Records) -> str:
        """An element that has come to show another record gets another reference."""
        ref = self._refs.get(place, "")
        known = self._meanings.get(ref)
        if not (known and known[0] == place and known[1].continue_as(records)):
            ref = f"ref_{next(self._numbers)}"
        self._remember(ref, place, records)
        return ref

    def records(self, ref: str) -> Records:
        return self._meanings[ref][1]

    def place(self, ref: str, tab: Target) -> Place:
        if ref not in self._meanings:
            raise Failed(f"There is no {ref}. {_READ_AGAIN}")
        place, _ = self._meanings[ref]
        if place.target.gone or place.target.tab.gone:
            raise Stale(ref)
        if place.target.tab is not tab:
            raise Failed(f"{ref} is in another tab. Switch to that tab, or read this one.")
        return place

    def node(self, ref: str, top: View, *, follow: bool = False) -> Held:
        """Raises Failed if the reference is no good, and CannotTell if the page is silent.

        With `follow`, a reference moves with its record to another row.
        The geometry of a frame in another process is that of this moment: ask anew after a scroll.
        """
        place = self.place(ref, top.target)
        frames = frames_of(place.target.ask(top.deadline, "Page.getFrameTree"))
        if frames.get(place.frame, {}).get("loaderId") != place.document:
            raise Stale(ref)
        node = Held(view_of(top, place.target), place.node, place.frame)
        try:
            present = node.call(_IS_IN_DOCUMENT)
        except CannotTell:
            if place.target.unanswered or place.target.blocked or not top.deadline.left:
                raise
            present = False
        if not present:
            raise Stale(ref)
        if (records := self.records(ref)).hold(node):
            return node
        if not (follow and (moved := records.counterpart(node))):
            raise OtherRecord(ref)
        self._remember(ref, place._replace(node=moved.id), records)
        return moved

    def _remember(self, ref: str, place: Place, records: Records) -> None:
        self._refs.pop(place, None)
        self._meanings.pop(ref, None)
        self._refs[place], self._meanings[ref] = ref, (place, records)
        if len(self._refs) > _REMEMBERED:
            del self._refs[next(iter(self._refs))]
        if len(self._meanings) > _REMEMBERED:
            del self._meanings[next(iter(self._meanings))]


def frames_of(reply: Json) -> dict[str, Json]:
    """The frames in a reply to `Page.getFrameTree`, by id."""
    frames, waiting = {}, [reply["frameTree"]]
    while waiting:
        tree = waiting.pop()
        frames[tree["frame"]["id"]] = tree["frame"]
        waiting += tree.get("childFrames", ())
    return frames


def owners(node: Held, top: View) -> Iterator[Held]:
    """The `iframe` elements around a node, from the inside out."""
    view, frame = node.view, node.frame
    while parent := frames_of(view.ask("Page.getFrameTree")).get(frame, {}).get("parentId"):
        if frame == view.target.id and view.target.parent:
            view = view_of(top, view.target.parent)
        yield Held(view, owner_of(view, frame).id, parent)
        frame = parent
