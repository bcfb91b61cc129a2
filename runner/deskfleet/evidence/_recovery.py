"""Closing the log of a run whose runner died."""

from contextlib import closing
from pathlib import Path

from deskfleet.errors import EvidenceError
from deskfleet.evidence._chain import AuditLog
from deskfleet.evidence._folders import LOG, run_folder
from deskfleet.evidence._reading import read_log
from deskfleet.evidence._signing import Signer


def close_crashed(
    home: Path, batch: str, run: str, head: str | None, *, status: str, reason: str
) -> str | None:
    """Returns the log's new head, or None if the runner died before it began one.

    Raises EvidenceError, and leaves the log alone, if it fails against the stored `head`.
    """
    folder = run_folder(home, batch, run)
    if head is None and not (folder / LOG).exists():
        return None
    signer = Signer(home)
    found = read_log(folder, signer.public, run, head)
    if found.problem or not found.signed:
        raise EvidenceError(str(found.problem or f"{LOG} has no first record"))
    if found.end:
        return found.tip.head
    recovered = {"from_line": found.signed + 1, "torn_bytes": found.torn}
    with closing(AuditLog(folder / LOG, resume=found.tip)) as log:
        log.append("end", signer, status=status, reason=reason, recovered=recovered)
        log.sync()
        return log.head
