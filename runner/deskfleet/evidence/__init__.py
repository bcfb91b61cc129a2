"""What a run leaves behind to prove what happened."""

from deskfleet.evidence._chain import AuditLog
from deskfleet.evidence._expiry import expire_files
from deskfleet.evidence._folders import FILES, LOG, batch_folder, run_folder
from deskfleet.evidence._recorder import Recorder
from deskfleet.evidence._recovery import close_crashed
from deskfleet.evidence._shred import shred, shred_pending
from deskfleet.evidence._signing import PublicKey, Signer
from deskfleet.evidence._verify import Report, verify_folder

__all__ = [
    "FILES",
    "LOG",
    "AuditLog",
    "PublicKey",
    "Recorder",
    "Report",
    "Signer",
    "batch_folder",
    "close_crashed",
    "expire_files",
    "run_folder",
    "shred",
    "shred_pending",
    "verify_folder",
]
