"""The Firecracker backend: one jailed microVM for each sandbox."""

from deskfleet.sandbox.firecracker._backend import FirecrackerBackend
from deskfleet.sandbox.firecracker._setup import setup

__all__ = ["FirecrackerBackend", "setup"]
