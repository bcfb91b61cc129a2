"""A running desktop: looking at it, and driving it."""

import asyncio
from dataclasses import dataclass
from functools import partial
from typing import Annotated, Any

from fastapi import APIRouter, Header, Query, Response

from deskfleet.console._access import Operator
from deskfleet.console._services import Services, Using
from deskfleet.console.routes._common import Body, Png, TheRun
from deskfleet.fleet.live import NotLive
from deskfleet.store import Run

router = APIRouter(prefix="/runs/{run}", tags=["live"])

_Seen = Annotated[str, Header(alias="If-None-Match", max_length=200)]
_NO_PICTURE: dict[int | str, dict[str, Any]] = {
    204: {"description": "X-Screen-State says why there is none: not_live, withheld or taken."},
    304: {"description": "It has not changed since the ETag in If-None-Match."},
}


class Inputs(Body):
    actions: list[dict[str, Any]]


@dataclass(frozen=True)
class Driving:
    driver: str


@router.get("/screen", response_class=Png, responses=_NO_PICTURE)
async def get_screen(
    run: TheRun,
    using: Using,
    width: Annotated[int | None, Query(ge=16, le=4096)] = None,
    seen: _Seen = "",
) -> Response:
    """The desktop now, masked as its evidence is. It never shows a take-over."""
    return await _screen(run, using, seen, width=width)


@router.post("/takeover")
def take_over(token: Operator, run: TheRun, using: Using) -> Driving:
    """Drive the desktop, once the action in progress has ended. The model cannot act or see."""
    using.live.take_over(run, token.name)
    return Driving(token.name)


@router.get("/takeover/screen", response_class=Png, responses=_NO_PICTURE)
async def get_driven_screen(
    token: Operator, run: TheRun, using: Using, seen: _Seen = ""
) -> Response:
    """The desktop, for its driver. With no input for X-Seconds-Left, the run fails."""
    return await _screen(run, using, seen, by=token.name)


@router.post("/takeover/input", status_code=204)
def send_input(token: Operator, run: TheRun, inputs: Inputs, using: Using) -> None:
    """The driver's pointer and keys, in order. Never send them again after an error."""
    using.live.send(run, token.name, inputs.actions)


@router.delete("/takeover", status_code=204)
def hand_back(token: Operator, run: TheRun, using: Using) -> None:
    """Let the model go on."""
    using.live.hand_back(run, token.name)


async def _screen(
    run: Run, using: Services, seen: str, *, by: str | None = None, width: int | None = None
) -> Response:
    tag = seen.removeprefix("W/").strip('"') or None
    look = partial(using.live.screen, run, by=by, width=width, unless=tag)
    try:
        screen = await asyncio.wrap_future(using.cameras.submit(look))
    except NotLive:
        return _nothing("not_live")
    if screen.state in ("withheld", "taken"):
        return _nothing(screen.state)
    size = f"{screen.size.width}x{screen.size.height}"
    headers = {"ETag": f'"{screen.tag}"', "X-Screen-Size": size}
    if screen.seconds_left is not None:
        headers["X-Seconds-Left"] = str(int(screen.seconds_left))
    return Png(screen.png, 304 if screen.state == "unchanged" else 200, headers)


def _nothing(why: str) -> Response:
    """No error, since a wall meets these all the time."""
    return Response(status_code=204, headers={"X-Screen-State": why})
