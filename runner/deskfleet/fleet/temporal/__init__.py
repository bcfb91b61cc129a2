"""Batches on many hosts. PostgreSQL is the truth, and Temporal decides who works next."""

from importlib.util import find_spec

from deskfleet.errors import HostError

if not find_spec("temporalio"):
    raise HostError(
        "A fleet needs Temporal's SDK.", "In deskfleet's folder, run: pip install '.[fleet]'"
    )

from deskfleet.fleet.temporal._client import check_configured
from deskfleet.fleet.temporal._health import store_once_usable
from deskfleet.fleet.temporal._standing import close_those_over
from deskfleet.fleet.temporal._submit import resubmit, submit, wait_for
from deskfleet.fleet.temporal._worker import Worker

__all__ = [
    "Worker",
    "check_configured",
    "close_those_over",
    "resubmit",
    "store_once_usable",
    "submit",
    "wait_for",
]
