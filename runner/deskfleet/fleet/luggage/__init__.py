"""The host files that a submitted task needs, carried to its worker through the database."""

from deskfleet.fleet.luggage._pack import pack
from deskfleet.fleet.luggage._unpack import expire, unpack

__all__ = ["expire", "pack", "unpack"]
