"""What a run leaves behind to prove what happened."""

from deskfleet.evidence._chain import AuditLog
from deskfleet.evidence._folders import batch_folder, run_folder
from deskfleet.evidence._recorder import Recorder
from deskfleet.evidence._shred import shred, shred_pending

__all__ = ["AuditLog", "Recorder", "batch_folder", "run_folder", "shred", "shred_pending"]
