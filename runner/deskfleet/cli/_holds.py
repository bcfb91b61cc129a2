"""Holds, as a person reads them."""

import time
from collections.abc import Iterable

from rich.text import Text

from deskfleet.cli._output import one_line, show
from deskfleet.store import EVERYTHING, Hold


def moment(seconds: float) -> str:
    return time.strftime("%Y-%m-%d %H:%M", time.localtime(seconds))


def subject(target: str) -> str:
    if target == EVERYTHING:
        return "Every queue"
    return f"The queue of {target}" if target.startswith("b-") else target


def how_to_lift(target: str) -> str:
    return f"deskfleet unpause {'--all' if target == EVERYTHING else target}"


def notice(hold: Hold) -> Text:
    told = one_line(f"{subject(hold.target)} is {hold}", "yellow")
    return Text.assemble(
        told, f"\n  Since {moment(hold.since)}. To go on: {how_to_lift(hold.target)}"
    )


def show_holds(holds: Iterable[Hold]) -> None:
    for hold in holds:
        show(notice(hold))
