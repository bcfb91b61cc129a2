"""A session's bearer tokens, which stay on the host while guests hold placeholders.

`_responses` and `_storage` find tokens, `_swap` puts them into requests, `_headers` learns where,
and `_refresher` keeps them fresh for all runs.
"""

from deskfleet.sessions._tokens._places import is_refresh_path
from deskfleet.sessions._tokens._tokens import RunTokens, Tokens

__all__ = ["RunTokens", "Tokens", "is_refresh_path"]
