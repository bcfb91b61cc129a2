"""Adding, upgrading and removing hosts."""

from deskfleet.fleet.hosts._admit import Application, register
from deskfleet.fleet.hosts._lifecycle import Caretaker
from deskfleet.fleet.hosts._steps import Release

__all__ = ["Application", "Caretaker", "Release", "register"]
