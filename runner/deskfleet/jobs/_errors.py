"""Refusals of a request to run a job. They name nothing of the host, so any sender sees them."""

from deskfleet.errors import DeskfleetError


class Refusal(DeskfleetError):
    """A request to run a job was refused, and started nothing."""


class BadRequest(Refusal):
    """The request is wrong as a whole, and not in some row."""


class TooManyRows(Refusal):
    """More rows were posted at once than are allowed."""


class Conflict(Refusal):
    """The request's key has been used for other rows, or its file has been run before."""


class JobRemoved(Refusal):
    """The job takes no new batches."""


class Busy(Refusal):
    """There is no room for another batch yet."""
