"""The routes of `/api/v1`, with a module for each resource.

A route's docstring is its description in the OpenAPI document. Its function's name is its operation
id and its label in the metrics, so it must not change.
"""

from deskfleet.console.routes import (
    _approvals,
    _batch_rows,
    _batches,
    _job_rows,
    _jobs,
    _kill,
    _live,
    _runs,
    _session,
    _writes,
)
from deskfleet.console.routes._common import API_PREFIX

_MODULES = (
    _session,
    _batches,
    _batch_rows,
    _runs,
    _live,
    _approvals,
    _writes,
    _kill,
    _jobs,
    _job_rows,
)
ROUTERS = [module.router for module in _MODULES]

__all__ = ["API_PREFIX", "ROUTERS"]
