"""The `deskfleet` command. Each command imports what it needs, so that all start quickly."""

from deskfleet.cli._app import main

__all__ = ["main"]
