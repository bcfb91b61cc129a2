"""A request for approval, as a person reads it."""

import time

from rich.text import Text

from deskfleet.approvals import TAKEOVER, Exhibit, visible
from deskfleet.cli._holds import how_to_lift
from deskfleet.cli._output import one_line
from deskfleet.store import Approval, Hold


def subject(approval: Approval) -> str:
    return f"{approval.action} in {approval.task} ({approval.run})"


def deadline(approval: Approval) -> str:
    return time.strftime("%Y-%m-%d %H:%M:%S %Z", time.localtime(approval.expires))


def how_to_answer(approval: Approval) -> str:
    ways = f"  deskfleet approve {approval.id}\n  deskfleet deny {approval.id} --reason WHY"
    if approval.action == TAKEOVER:
        return (
            f"  Take over in the console (`deskfleet serve`), or let it go on, or end it:\n{ways}"
        )
    return ways


def notice(approval: Approval) -> Text:
    """Fit for a log: it holds nothing that was typed or shown."""
    line = (
        f"{approval.task}: waiting for approval of {approval.action}, asked by {approval.rule}, "
        f"until {deadline(approval)}. See it, then answer:"
    )
    return one_line(line, "yellow") + f"\n  deskfleet approvals\n{how_to_answer(approval)}"


def paused(hold: Hold) -> Text:
    """What an approver must know of a pause of the request's run."""
    line = f"Nothing is sent before `{how_to_lift(hold.target)}`, since the run is {hold}"
    return one_line(line, "yellow")


def card(approval: Approval, exhibit: Exhibit, hold: Hold | None) -> Text:
    rows = {name: visible(value) for name, value in exhibit.details.items()}
    rows["asked by"] = visible(approval.rule)
    if exhibit.screen:
        rows["screen"] = str(exhibit.screen)
    rows["expires"] = deadline(approval)
    text = Text.assemble(one_line(f"{approval.id}: {subject(approval)}", "bold yellow"))
    width = max(map(len, rows))
    for name, value in rows.items():
        text += Text.assemble((f"\n  {name:{width}}  ", "dim"), one_line(value))
    return Text.assemble(text, "\n  ", paused(hold)) if hold else text
