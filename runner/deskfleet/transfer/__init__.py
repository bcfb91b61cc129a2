"""A task's files: into the guest before it starts, and out of it at the end."""

from deskfleet.transfer._caps import TransferError
from deskfleet.transfer._inputs import check_inputs, put_inputs
from deskfleet.transfer._outputs import Collected, collect_outputs

__all__ = ["Collected", "TransferError", "check_inputs", "collect_outputs", "put_inputs"]
