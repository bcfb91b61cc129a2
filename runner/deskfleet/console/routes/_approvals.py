"""Routes for approvals. Screenshots are served from the database, so leave no file behind."""

import re
from contextlib import suppress
from dataclasses import dataclass
from typing import Annotated, Literal

from fastapi import APIRouter, Depends
from pydantic import Field

from deskfleet.approvals import RowCell, RowValues, escape_invisible
from deskfleet.console._auth import ApproveToken, ViewToken
from deskfleet.console._errors import ApiError, input_errors_as
from deskfleet.console._services import Services, ServicesDep
from deskfleet.console.routes._common import API_PREFIX, PngResponse, Reason, RequestBody
from deskfleet.errors import InputError
from deskfleet.manifest import SourceRow, Task, load_rows
from deskfleet.operations.retention import erase_stale_attachments
from deskfleet.store import Approval, Pause, RowFilter, Store, StoredAttachment, Token

router = APIRouter(prefix="/approvals", tags=["approvals"])

_ENTERED = re.compile(r"text|value|\d+\. .*", re.DOTALL)
"""The names of the details that the site gets: what is typed or filled, and a write's fields."""
_MAX_ANSWERS = 200


@dataclass(frozen=True)
class ApprovalDetail:
    """One named value that an approver is shown."""

    name: str
    value: str
    visible: str
    """The value, with whatever could hide in it escaped. Show this one."""
    cells: list[RowCell] | None
    """The cells of `rows` that have this value. None if it is not one that a row could give."""


@dataclass(frozen=True)
class ApprovalRow:
    """One row of the task that asks."""

    line: int | None
    cells: list[tuple[str, str]]
    """Each column, and its value with whatever could hide in it escaped."""


@dataclass(frozen=True)
class WaitingApproval(Approval):
    """An approval request that waits for an answer, with what the approver is shown."""

    details: list[ApprovalDetail]
    screen: str | None
    """Only for those who may approve, since it is not masked."""
    hold: Pause | None
    """Its run's pause. What is approved is not sent before that is lifted."""
    prompt: str | None
    """This and `rows` are only for those who may approve."""
    rows: list[ApprovalRow]


@dataclass(frozen=True)
class Inbox:
    """The approval requests that wait for an answer."""

    now: float
    approvals: list[WaitingApproval]


class Denial(RequestBody):
    """A request to deny an approval."""

    reason: Reason | None = None


class Answers(RequestBody):
    """One answer to several requests, each of which is named."""

    approvals: Annotated[list[str], Field(min_length=1, max_length=_MAX_ANSWERS)]
    """Whole ids."""
    answer: Literal["approve", "deny"]
    reason: Reason | None = None


@dataclass(frozen=True)
class Answered:
    """What became of each request that was named."""

    decided: list[Approval]
    not_decided: dict[str, str]
    """Why not, by id: who answered first, or that it expired."""


def _find_approval(approval: str, services: ServicesDep) -> Approval:
    with input_errors_as("not_found"):
        return services.store.approvals.find(approval)


_ApprovalDep = Annotated[Approval, Depends(_find_approval)]


@router.get("")
def list_approvals(token: ViewToken, services: ServicesDep) -> Inbox:
    """The requests that wait, oldest first. Each has `expires - now` seconds left."""
    store = services.store
    found = ((each, store.attachments.get(each.id)) for each in store.approvals.waiting())
    pauses = {pause.target: pause for pause in store.pauses.active()}
    waiting = [
        _with_attachment(each, attachment, token, pauses.get(each.run), store)
        for each, attachment in found
        if attachment
    ]
    return Inbox(store.now(), waiting)


@router.post("/answers")
def answer_several(token: ApproveToken, body: Answers, services: ServicesDep) -> Answered:
    """Answer exactly these requests. Each is decided and logged by itself."""
    approvals, answered = services.store.approvals, Answered([], {})
    state: Literal["approved", "denied"] = "approved" if body.answer == "approve" else "denied"
    for each in dict.fromkeys(body.approvals):
        try:
            if approvals.find(each).id != each:
                raise InputError(f"{each} is only the start of an id.")
            answered.decided.append(approvals.decide(each, state, token.name, body.reason or None))
        except InputError as error:
            answered.not_decided[each] = error.cause
    erase_stale_attachments(services.store, services.settings.home)
    return answered


@router.get("/{approval}/screen", response_class=PngResponse)
def get_marked_screen(
    _: ApproveToken, approval: _ApprovalDep, services: ServicesDep
) -> PngResponse:
    """The whole screen, unmasked and with the target marked, for as long as the request waits."""
    attachment = (
        services.store.attachments.get(approval.id) if approval.state == "pending" else None
    )
    if not (attachment and attachment.png):
        cure = "A screen is erased once its request no longer waits."
        raise ApiError("not_found", f"{approval.id} has no screen.", cure)
    return PngResponse(attachment.png)


@router.post("/{approval}/approve")
def approve(token: ApproveToken, approval: _ApprovalDep, services: ServicesDep) -> Approval:
    """Let one action run, once, if its screen has not changed."""
    return _decide(approval, "approved", token.name, None, services)


@router.post("/{approval}/deny")
def deny(
    token: ApproveToken, approval: _ApprovalDep, services: ServicesDep, denial: Denial | None = None
) -> Approval:
    """Refuse one action. The model is told the reason, and goes on."""
    return _decide(approval, "denied", token.name, denial.reason if denial else None, services)


def _decide(
    approval: Approval,
    state: Literal["approved", "denied"],
    by: str,
    why: str | None,
    services: Services,
) -> Approval:
    with input_errors_as("conflict"):
        decided = services.store.approvals.decide(approval.id, state, by, why or None)
    erase_stale_attachments(services.store, services.settings.home)
    return decided


def _with_attachment(
    approval: Approval, attachment: StoredAttachment, token: Token, hold: Pause | None, store: Store
) -> WaitingApproval:
    task, rows = _task_and_rows(approval, store) if token.may("approve") else (None, ())
    values = RowValues(task, rows) if task and rows else None
    details = [
        ApprovalDetail(
            name,
            value,
            escape_invisible(value),
            values.cells_of(value) if values and _ENTERED.fullmatch(name) else None,
        )
        for name, value in attachment.details.items()
    ]
    offered = attachment.png and token.may("approve")
    return WaitingApproval(
        **vars(approval),
        details=details,
        screen=f"{API_PREFIX}{router.prefix}/{approval.id}/screen" if offered else None,
        hold=hold,
        prompt=task.prompt if task else None,
        rows=[
            ApprovalRow(row.line, [(name, escape_invisible(cell)) for name, cell in row.cells])
            for row in rows
        ],
    )


def _task_and_rows(approval: Approval, store: Store) -> tuple[Task | None, tuple[SourceRow, ...]]:
    with suppress(InputError):  # the task has expired
        task = store.batches.task_of(store.runs.find(approval.run))
        found = store.results.page(approval.batch, RowFilter(tasks=[approval.task]))
        return task, load_rows(found[0].cells) if found else ()
    return None, ()
