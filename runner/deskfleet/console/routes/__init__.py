"""The API, one module for each thing that it is about."""

from deskfleet.console.routes import (
    _approvals,
    _batches,
    _live,
    _report,
    _runs,
    _session,
    _submit,
    _switch,
    _writes,
)
from deskfleet.console.routes._common import PREFIX

_MODULES = _session, _batches, _report, _submit, _runs, _live, _approvals, _writes, _switch
ROUTERS = [module.router for module in _MODULES]

__all__ = ["PREFIX", "ROUTERS"]
