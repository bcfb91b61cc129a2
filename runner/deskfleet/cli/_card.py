"""A request for approval, as a person reads it."""

import re
import time

from rich.text import Text

from deskfleet.approvals import Exhibit
from deskfleet.cli._output import one_line
from deskfleet.store import Approval

_BLANK = re.compile(
    r"[\u034f\u115f\u1160\u17b4\u17b5\u180b-\u180f\u2800\u3164\ufe00-\ufe0f\uffa0"
    r"\U000e0100-\U000e01ef]"
)
"""Python calls these printable, and they print nothing."""
_ODD_SPACE = re.compile(r"(?<![^ ]) | (?![^ ])")


def visible(text: str) -> str:
    """One line that no other text gives. Only a lone space between characters stays as it is."""
    escaped = "".join(
        ascii(character)[1:-1]
        if character == "\\" or not character.isprintable() or _BLANK.match(character)
        else character
        for character in text
    )
    return _ODD_SPACE.sub(r"\\x20", escaped)


def subject(approval: Approval) -> str:
    return f"{approval.action} in {approval.task} ({approval.run})"


def deadline(approval: Approval) -> str:
    return time.strftime("%Y-%m-%d %H:%M:%S %Z", time.localtime(approval.expires))


def how_to_answer(approval: Approval) -> str:
    return f"  deskfleet approve {approval.id}\n  deskfleet deny {approval.id} --reason WHY"


def notice(approval: Approval) -> Text:
    """Fit for a log: it holds nothing that was typed or shown."""
    line = (
        f"{approval.task}: waiting for approval of {approval.action}, asked by {approval.rule}, "
        f"until {deadline(approval)}. See it, then answer:"
    )
    return one_line(line, "yellow") + f"\n  deskfleet approvals\n{how_to_answer(approval)}"


def card(approval: Approval, exhibit: Exhibit) -> Text:
    rows = {name: visible(value) for name, value in exhibit.details.items()}
    rows["asked by"] = visible(approval.rule)
    if exhibit.screen:
        rows["screen"] = str(exhibit.screen)
    rows["expires"] = deadline(approval)
    text = Text.assemble(one_line(f"{approval.id}: {subject(approval)}", "bold yellow"))
    width = max(map(len, rows))
    for name, value in rows.items():
        text += Text.assemble((f"\n  {name:{width}}  ", "dim"), one_line(value))
    return text
