"""What a run leaves behind to prove what happened."""

from deskfleet.evidence._chain import AuditLog
from deskfleet.evidence._folders import batch_folder, run_folder
from deskfleet.evidence._recorder import Recorder

__all__ = ["AuditLog", "Recorder", "batch_folder", "run_folder"]
