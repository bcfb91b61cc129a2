"""A login's session, which stays on the host while many runs use it.

A guest's browser holds a placeholder for each HttpOnly cookie and bearer token, and the proxy puts
the real value in its place. `Session` is one sign-in, and `RunSession` is one run's view of it.
"""

from deskfleet.sessions._run_session import RunSession
from deskfleet.sessions._session import Session
from deskfleet.sessions._source import SessionSource, SessionUnavailable

__all__ = ["RunSession", "Session", "SessionSource", "SessionUnavailable"]
