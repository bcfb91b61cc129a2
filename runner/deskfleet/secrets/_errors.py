"""The error that this package raises."""

from deskfleet.errors import DeskfleetError


class SecretError(DeskfleetError):
    """A secret has no value, or one that cannot go where it is meant to."""
