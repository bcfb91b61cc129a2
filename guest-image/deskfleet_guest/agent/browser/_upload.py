"""Giving files to a file input, without the file chooser."""

from collections.abc import Sequence

from deskfleet_guest.agent._errors import Failed
from deskfleet_guest.agent.browser._node import Held
from deskfleet_guest.agent.browser._pipe import CannotTell

_INPUT = """function () {
    const inside = this.querySelectorAll("input[type=file]");
    const input = this.control ?? (inside.length == 1 ? inside[0] : this);
    return input.localName == "input" && input.type == "file" ? input : null;
}"""
_TRAITS = "function () { return [this.matches(':disabled'), this.multiple] }"


def upload(node: Held, ref: str, paths: Sequence[str]) -> str:
    if not (handle := node.call(_INPUT, by_value=False)):
        raise Failed(f"{ref} is not a file input, the label of one, or an element around one.")
    field = Held(node.view, node.view.node(handle).id, node.frame)
    disabled, multiple = field.call(_TRAITS)
    if disabled:
        raise Failed(f"{ref} is disabled.")
    if len(paths) > 1 and not multiple:
        raise Failed(f"{ref} takes only one file.")
    try:
        node.view.ask("DOM.setFileInputFiles", files=list(paths), backendNodeId=field.id)
    except CannotTell:
        if node.view.target.tab.dialog is None:  # which the page opens once it has the files
            raise
    return f"Gave {ref} {len(paths)} file{'s' * (len(paths) > 1)}."
