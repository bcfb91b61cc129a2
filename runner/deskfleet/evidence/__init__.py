"""What a run leaves behind to prove what happened."""

from deskfleet.evidence._chain import AuditLog
from deskfleet.evidence._expiry import drop_fetched, expire_files
from deskfleet.evidence._folders import FILES, FRAMES, LOG, REMARKS, batch_folder, run_folder
from deskfleet.evidence._frames import to_black_out
from deskfleet.evidence._recorder import Recorder
from deskfleet.evidence._recovery import close_crashed
from deskfleet.evidence._reports import shred_report, stamp_report, stamped_reports
from deskfleet.evidence._screens import put_out_screen, screens_put_out, shred_screens
from deskfleet.evidence._signing import PublicKey, Signer
from deskfleet.evidence._tail import Record, is_being_written, parse_record, read_lines, whole_lines
from deskfleet.evidence._verify import Report, verify_folder

__all__ = [
    "FILES",
    "FRAMES",
    "LOG",
    "REMARKS",
    "AuditLog",
    "PublicKey",
    "Record",
    "Recorder",
    "Report",
    "Signer",
    "batch_folder",
    "close_crashed",
    "drop_fetched",
    "expire_files",
    "is_being_written",
    "parse_record",
    "put_out_screen",
    "read_lines",
    "run_folder",
    "screens_put_out",
    "shred_report",
    "shred_screens",
    "stamp_report",
    "stamped_reports",
    "to_black_out",
    "verify_folder",
    "whole_lines",
]
