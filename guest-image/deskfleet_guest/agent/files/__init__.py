"""The task's input and output files, in the desktop user's home folder."""

from deskfleet_guest.agent.files._files import Files

__all__ = ["Files"]
