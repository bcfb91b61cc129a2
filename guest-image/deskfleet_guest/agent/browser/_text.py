"""The text that a tab shows, through frames and shadow roots."""

from collections.abc import Iterator

from deskfleet_guest.agent._loop import Deadline
from deskfleet_guest.agent.browser._pipe import Json
from deskfleet_guest.agent.browser._tabs import Tabs
from deskfleet_guest.agent.browser._target import Target
from deskfleet_guest.protocol import MAX_PAGE_TEXT

_TEXT = f"""(() => {{
    const texts = [(document.body ?? document.documentElement)?.innerText];
    const visit = root => {{
        for (const {{shadowRoot}} of root.querySelectorAll("*")) {{
            if (!shadowRoot) continue;
            for (const node of shadowRoot.childNodes) {{
                if (node.nodeType == Node.TEXT_NODE) {{
                    if (shadowRoot.host.checkVisibility({{visibilityProperty: true}}))
                        texts.push(node.data.trim());
                }} else if (node.checkVisibility?.()) texts.push(node.innerText);
            }}
            visit(shadowRoot);
        }}
    }};
    visit(document);
    return texts.filter(Boolean).join("\\n").slice(0, {2 * (MAX_PAGE_TEXT + 1)});
}})()"""
"""`innerText` leaves out shadow roots. A script counts some characters as two."""

_IS_SHOWN = """function () {
    const {width, height} = this.getBoundingClientRect();
    return width * height > 0 && this.checkVisibility({visibilityProperty: true});
}"""


def text_of(tabs: Tabs, tab: Target, deadline: Deadline) -> str:
    """It stops once it has more than MAX_PAGE_TEXT. Raises CannotTell if any frame is silent."""
    text = ""
    for piece in filter(None, _Reader(tabs, deadline).pieces(tab)):
        text = f"{text}\n{piece}" if text else piece
        if len(text) > MAX_PAGE_TEXT:
            break
    return text


class _Reader:
    def __init__(self, tabs: Tabs, deadline: Deadline) -> None:
        self._tabs = tabs
        self._deadline = deadline

    def pieces(self, target: Target) -> Iterator[str]:
        yield from self._frame(target, target.ask(self._deadline, "Page.getFrameTree")["frameTree"])

    def _frame(self, target: Target, tree: Json) -> Iterator[str]:
        """A frame tree holds only the frames of one process. The others are targets."""
        frame = tree["frame"]["id"]
        yield target.evaluate(self._deadline, _TEXT, frame=frame)
        for child in tree.get("childFrames", ()):
            if self._is_shown(target, child["frame"]["id"]):
                yield from self._frame(target, child)
        for other in self._tabs.frames_in(target):
            top = other.ask(self._deadline, "Page.getFrameTree")["frameTree"]
            if top["frame"].get("parentId") == frame and self._is_shown(target, other.id):
                yield from self._frame(other, top)

    def _is_shown(self, parent: Target, frame: str) -> bool:
        owner = parent.ask(self._deadline, "DOM.getFrameOwner", frameId=frame)["backendNodeId"]
        node = parent.ask(
            self._deadline, "DOM.resolveNode", backendNodeId=owner, objectGroup="agent"
        )
        answer = parent.ask(
            self._deadline,
            "Runtime.callFunctionOn",
            objectId=node["object"]["objectId"],
            functionDeclaration=_IS_SHOWN,
        )
        return bool(answer["result"].get("value"))
