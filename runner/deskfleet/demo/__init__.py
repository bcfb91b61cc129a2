"""A small back office on loopback, and a batch that works in it."""

from deskfleet.demo._account import Account, Outcome, give_account
from deskfleet.demo._batch import write_batch
from deskfleet.demo._stage import Stage, open_stage

__all__ = ["Account", "Outcome", "Stage", "give_account", "open_stage", "write_batch"]
