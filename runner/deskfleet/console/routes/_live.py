"""Routes for a running desktop: the live view and takeover."""

import asyncio
from dataclasses import dataclass
from functools import partial
from typing import Annotated, Any

from fastapi import APIRouter, Header, Query, Response

from deskfleet.approvals import TAKEOVER
from deskfleet.console._auth import OperateToken
from deskfleet.console._services import Services, ServicesDep
from deskfleet.console.routes._common import PngResponse, RequestBody, RunDep
from deskfleet.fleet.live import NotLive
from deskfleet.store import Run

router = APIRouter(prefix="/runs/{run}", tags=["live"])

_IfNoneMatch = Annotated[str, Header(alias="If-None-Match", max_length=200)]
_NO_PICTURE: dict[int | str, dict[str, Any]] = {
    204: {"description": "X-Screen-State says why there is none: not_live, withheld or taken."},
    304: {"description": "It has not changed since the ETag in If-None-Match."},
}


class TakeoverInput(RequestBody):
    """Mouse and keyboard input from the operator who has taken over."""

    actions: list[dict[str, Any]]


@dataclass(frozen=True)
class TakeoverStarted:
    """The operator who now has the desktop."""

    operator: str


@dataclass(frozen=True)
class CallForPerson:
    """Why a run asks for a person to take over."""

    reason: str | None
    """None if it does not."""


@router.get("/screen", response_class=PngResponse, responses=_NO_PICTURE)
async def get_screen(
    run: RunDep,
    services: ServicesDep,
    width: Annotated[int | None, Query(ge=16, le=4096)] = None,
    etag: _IfNoneMatch = "",
) -> Response:
    """The desktop now, masked as its evidence is. It never shows a takeover."""
    return await _screen_response(run, services, etag, width=width)


@router.get("/takeover")
def get_call_for_person(_: OperateToken, run: RunDep, services: ServicesDep) -> CallForPerson:
    """Why the run asks for a person, for as long as it does."""
    store = services.store
    for approval in store.approvals.waiting(run.batch):
        is_call = (approval.run, approval.action) == (run.id, TAKEOVER)
        if is_call and (attachment := store.attachments.get(approval.id)):
            return CallForPerson(attachment.details.get("reason"))
    return CallForPerson(None)


@router.post("/takeover")
def take_over(token: OperateToken, run: RunDep, services: ServicesDep) -> TakeoverStarted:
    """Drive the desktop, once the action in progress has ended. The model cannot act or see."""
    services.live.take_over(run, token.name)
    return TakeoverStarted(token.name)


@router.get("/takeover/screen", response_class=PngResponse, responses=_NO_PICTURE)
async def get_driven_screen(
    token: OperateToken, run: RunDep, services: ServicesDep, etag: _IfNoneMatch = ""
) -> Response:
    """The desktop, for its operator. With no input for X-Seconds-Left, the run fails."""
    return await _screen_response(run, services, etag, by=token.name)


@router.post("/takeover/input", status_code=204)
def send_input(
    token: OperateToken, run: RunDep, inputs: TakeoverInput, services: ServicesDep
) -> None:
    """The operator's pointer and keys, in order. Never send them again after an error."""
    services.live.send(run, token.name, inputs.actions)


@router.delete("/takeover", status_code=204)
def hand_back(token: OperateToken, run: RunDep, services: ServicesDep) -> None:
    """Let the model go on."""
    services.live.hand_back(run, token.name)


async def _screen_response(
    run: Run, services: Services, etag: str, *, by: str | None = None, width: int | None = None
) -> Response:
    tag = etag.removeprefix("W/").strip('"') or None
    fetch = partial(services.live.screen, run, by=by, width=width, unless=tag)
    try:
        screen = await asyncio.wrap_future(services.screen_pool.submit(fetch))
    except NotLive:
        return _no_screen("not_live")
    if screen.state in ("withheld", "taken"):
        return _no_screen(screen.state)
    size = f"{screen.size.width}x{screen.size.height}"
    headers = {"ETag": f'"{screen.tag}"', "X-Screen-Size": size}
    if screen.seconds_left is not None:
        headers["X-Seconds-Left"] = str(int(screen.seconds_left))
    return PngResponse(screen.png, 304 if screen.state == "unchanged" else 200, headers)


def _no_screen(why: str) -> Response:
    """A 204 and not an error, since the live view meets these states all the time."""
    return Response(status_code=204, headers={"X-Screen-State": why})
