"""The routes and the pages, put together."""

from pathlib import Path

from fastapi import APIRouter, FastAPI, Request
from fastapi.responses import FileResponse
from fastapi.staticfiles import StaticFiles

from deskfleet.console._access import VIEWING
from deskfleet.console._errors import AsciiJson, Failure, answer_errors
from deskfleet.console.routes import PREFIX, ROUTERS

_STATIC = Path(__file__).with_name("static")


def make_app() -> FastAPI:
    """Only the pages' own files, which hold no data, are served without a token."""
    app = FastAPI(
        title="deskfleet",
        version="1",
        openapi_url=None,
        redirect_slashes=False,
        default_response_class=AsciiJson,
        generate_unique_id_function=lambda route: route.name,
        # A trace of a rejected request would hold what a person typed during a take-over.
        telemetry={"tracing": False, "metrics": False, "logs": False, "auto_configure": False},
    )
    api = APIRouter(prefix=PREFIX, dependencies=[VIEWING], responses={"4XX": {"model": Failure}})
    for router in ROUTERS:
        api.include_router(router)
    api.add_api_route("/openapi.json", openapi)
    app.include_router(api)
    app.add_api_route("/", index, include_in_schema=False)
    app.mount("/static", StaticFiles(directory=_STATIC), "static")
    answer_errors(app)
    return app


def openapi(request: Request) -> AsciiJson:
    """This document."""
    return AsciiJson(request.app.openapi())


async def index() -> FileResponse:
    return FileResponse(_STATIC / "index.html")
