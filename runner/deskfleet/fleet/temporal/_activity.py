"""What all activities share: heartbeats, and failures that tell Temporal nothing."""

import asyncio
import logging
from collections.abc import Awaitable, Callable
from functools import wraps
from typing import ParamSpec, TypeVar

from temporalio import activity
from temporalio.exceptions import ApplicationError, ApplicationErrorCategory

from deskfleet.errors import DeskfleetError
from deskfleet.fleet.temporal._orders import LATER

P = ParamSpec("P")
T = TypeVar("T")

_BEAT_SECONDS = 0.5

_log = logging.getLogger(__name__)


class Later(Exception):
    """Nothing can be done here and now. Temporal will offer it again, to any worker."""


def discreet(work: Callable[P, Awaitable[T]]) -> Callable[P, Awaitable[T]]:
    @wraps(work)
    async def guarded(*args: P.args, **kwargs: P.kwargs) -> T:
        beating = asyncio.create_task(_beat())
        try:
            return await work(*args, **kwargs)
        except Later:
            pass
        except DeskfleetError as error:
            _log.warning("Warning: %s", error.cause)
        except Exception:
            _log.exception("A fault in deskfleet")
        finally:
            beating.cancel()
        raise ApplicationError(LATER, category=ApplicationErrorCategory.BENIGN)

    return guarded


async def _beat() -> None:
    while True:
        await asyncio.sleep(_BEAT_SECONDS)
        activity.heartbeat()
