"""The console: a JSON API over the functions that the command line uses, and pages over that."""

from deskfleet.console._app import make_app
from deskfleet.console._server import Listening, listening

__all__ = ["Listening", "listening", "make_app"]
