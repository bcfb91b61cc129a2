"""Runs the reader in a child process, so that no file can crash or exhaust this one."""

import json
import pickle
import signal
import subprocess
import sys
from collections.abc import Sequence

from deskfleet.workbook._sheet import Workbook, WorkbookError

MAX_MEMORY_BYTES = 2 * 1024**3
MAX_CPU_SECONDS = 60

_READER = (sys.executable, "-P", "-m", "deskfleet.workbook")
_SMALLER = "Copy the table alone into a new workbook, or save it as CSV."


def read_workbook(data: bytes, names: Sequence[str] | None, first_rows: int) -> Workbook:
    """Reads these sheets, or else the visible ones. Of several, only the first rows are read."""
    request = json.dumps([MAX_MEMORY_BYTES, MAX_CPU_SECONDS, names, first_rows]).encode()
    child = subprocess.run(_READER, input=request + b"\n" + data, capture_output=True, check=False)
    if child.returncode == -signal.SIGXCPU:
        raise WorkbookError(f"takes more than {MAX_CPU_SECONDS} seconds to read", _SMALLER)
    if child.returncode:
        limit = MAX_MEMORY_BYTES // 1024**2
        raise WorkbookError(f"is damaged, or needs more than {limit:,} MiB to read", _SMALLER)
    answer: Workbook | WorkbookError = pickle.loads(child.stdout)
    if isinstance(answer, WorkbookError):
        raise answer
    return answer
