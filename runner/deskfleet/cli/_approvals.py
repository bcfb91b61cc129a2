"""`approvals`, `approve` and `deny`."""

from dataclasses import asdict
from typing import Annotated, Literal

import typer

from deskfleet.approvals import read_exhibit
from deskfleet.cli._card import card, how_to_answer, paused, subject
from deskfleet.cli._complete import approval_ids
from deskfleet.cli._operate import opened
from deskfleet.cli._output import JsonOption, one_line, printable, show, show_json
from deskfleet.fleet.control import operator
from deskfleet.fleet.retention import erase_exhibits
from deskfleet.store import Hold

_Id = Annotated[
    str,
    typer.Argument(
        metavar="ID", help="A request's id, or the start of it.", autocompletion=approval_ids
    ),
]


def approvals(as_json: JsonOption = False) -> None:
    """Show each request that is waiting for a person, with its exact text and its screen.

    Example: deskfleet approvals
    """
    with opened() as (store, settings):
        found = {
            each: read_exhibit(store, settings.home, each) for each in store.approvals.waiting()
        }
        holds = {hold.target: hold for hold in store.holds.listed()}
    waiting = {approval: exhibit for approval, exhibit in found.items() if exhibit}
    if as_json:
        rows = [
            asdict(approval)
            | {"details": exhibit.details, "screen": exhibit.screen and str(exhibit.screen)}
            | _hold_as_json(holds.get(approval.run))
            for approval, exhibit in waiting.items()
        ]
        show_json({"approvals": rows})
        return
    for approval, exhibit in waiting.items():
        show(card(approval, exhibit, holds.get(approval.run)))
        show(f"{how_to_answer(approval)}\n")
    if not waiting:
        show("Nothing is waiting for approval.")


def approve(request: _Id, as_json: JsonOption = False) -> None:
    """Let one action run, once, if its screen has not changed.

    Example: deskfleet approve a-3f9a
    """
    _decide(request, "approved", None, as_json)


def deny(
    request: _Id,
    reason: Annotated[str | None, typer.Option(help="Why, for the model and the record.")] = None,
    as_json: JsonOption = False,
) -> None:
    """Refuse one action. The run goes on without it.

    Example: deskfleet deny a-3f9a --reason "wrong invoice"
    """
    _decide(request, "denied", printable(reason) if reason else None, as_json)


def _decide(
    request: str, state: Literal["approved", "denied"], why: str | None, as_json: bool
) -> None:
    with opened() as (store, settings):
        found = store.approvals.find(printable(request))
        decided = store.approvals.decide(found.id, state, operator(), why)
        erase_exhibits(store, settings.home)
        hold = store.holds.on(decided.run)
    if as_json:
        show_json(asdict(decided) | _hold_as_json(hold))
        return
    show(one_line(f"{state.capitalize()} {decided.id}: {subject(decided)}."))
    if hold and state == "approved":
        show(paused(hold))


def _hold_as_json(hold: Hold | None) -> dict[str, object]:
    return {"hold": hold and asdict(hold)}
