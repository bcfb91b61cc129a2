"""`deskfleet draft`: a manifest from one row that is entered while the proxy watches.

_drafter     the whole draft, from top to bottom
_runs        the two watched runs, whose requests and responses `_traffic` keeps
_inference   from that traffic to a manifest: `_write`, `_rules` and `_login` read it
_trials      asks the site which candidate for the receipt and for `signed_in` holds
_manifest    the YAML, with a comment for each doubt
"""

from deskfleet.draft._drafter import Draft, Drafter
from deskfleet.draft._options import DraftOptions
from deskfleet.draft._runs import DraftInterrupted, Runs

__all__ = ["Draft", "DraftInterrupted", "DraftOptions", "Drafter", "Runs"]
