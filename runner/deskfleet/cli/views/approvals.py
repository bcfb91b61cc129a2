"""Terminal output for requests for approval."""

import time

from rich.text import Text

from deskfleet.approvals import TAKEOVER, ApprovalAttachment, escape_invisible
from deskfleet.cli._output import one_line
from deskfleet.cli.views.pauses import unpause_command
from deskfleet.store import Approval, Pause


def describe_approval(approval: Approval) -> str:
    return f"{approval.action} in {approval.task} ({approval.run})"


def _format_expiry(approval: Approval) -> str:
    return time.strftime("%Y-%m-%d %H:%M:%S %Z", time.localtime(approval.expires))


def answer_commands(approval: Approval) -> str:
    """The lines that say how to approve or deny a request."""
    commands = f"  deskfleet approve {approval.id}\n  deskfleet deny {approval.id} --reason WHY"
    if approval.action == TAKEOVER:
        advice = "Take over in the console (`deskfleet serve`), or let it go on, or end it:"
        return f"  {advice}\n{commands}"
    return commands


def approval_notice(approval: Approval) -> Text:
    """Announces a request. It holds nothing that was typed or shown, so it is safe in a log."""
    line = (
        f"{approval.task}: waiting for approval of {approval.action}, asked by {approval.rule}, "
        f"until {_format_expiry(approval)}. See it, then answer:"
    )
    return one_line(line, "yellow") + f"\n  deskfleet approvals\n{answer_commands(approval)}"


def pause_warning(pause: Pause) -> Text:
    """Warns an approver that the request's run is paused."""
    line = f"Nothing is sent before `{unpause_command(pause.target)}`, since the run is {pause}"
    return one_line(line, "yellow")


def approval_details(
    approval: Approval, attachment: ApprovalAttachment, pause: Pause | None
) -> Text:
    """A request in full, with its exact text and the path of its screenshot."""
    rows = {name: escape_invisible(value) for name, value in attachment.details.items()}
    rows["asked by"] = escape_invisible(approval.rule)
    if attachment.screen:
        rows["screen"] = str(attachment.screen)
    if approval.action == TAKEOVER:
        rows["to take over"] = "open the inbox of `deskfleet serve`"
    rows["expires"] = _format_expiry(approval)
    text = Text.assemble(one_line(f"{approval.id}: {describe_approval(approval)}", "bold yellow"))
    width = max(map(len, rows))
    for name, value in rows.items():
        text += Text.assemble((f"\n  {name:{width}}  ", "dim"), one_line(value))
    return Text.assemble(text, "\n  ", pause_warning(pause)) if pause else text
