"""Workers' machines, reached over SSH. docs/reference/hosts.md is the manual.

What prepares a host is in `provision`, since `kill` and `show` must not wait for its imports.
"""

from deskfleet.fleet.hosts._fetch import fetch_run
from deskfleet.fleet.hosts._kill import enforce_kill
from deskfleet.fleet.hosts._relay import Relays
from deskfleet.fleet.hosts._roster import Member, roster

__all__ = ["Member", "Relays", "enforce_kill", "fetch_run", "roster"]
