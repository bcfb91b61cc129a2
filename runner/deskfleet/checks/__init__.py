"""Checks: what the target system shows of a record, which is the only proof that a task is done.

A check is an entry of a task's `verify` (`run_check`) or a write's receipt (`look_up_record`).
`_http` and `_command` get an answer, `_record_query` says which record is meant, and `_json_match`
and `_text_match` find it there and compare its values. `_echoes` and `_decoys` then
look for reasons to doubt a match.
"""

from deskfleet.checks._context import CheckContext
from deskfleet.checks._document import Document
from deskfleet.checks._fetch import FetchError, fetch, fetch_start_page
from deskfleet.checks._html_records import page_records
from deskfleet.checks._probe import Probe, probe_session
from deskfleet.checks._records import TextRecord
from deskfleet.checks._results import (
    CheckResult,
    DecoyReceipt,
    Presence,
    Receipt,
    UnrecognisedReceipt,
)
from deskfleet.checks._run import (
    gather_lookups,
    look_up_record,
    needs_run,
    run_check,
    session_hosts,
    uses_session,
    wait_seconds,
)
from deskfleet.checks._session import TaskSession
from deskfleet.checks._site_errors import (
    error_selectors,
    is_login_page,
    is_rejection,
    reports_error,
    shows_error,
    site_error_message,
)
from deskfleet.checks._text import contains_word, one_line

__all__ = [
    "CheckContext",
    "CheckResult",
    "DecoyReceipt",
    "Document",
    "FetchError",
    "Presence",
    "Probe",
    "Receipt",
    "TaskSession",
    "TextRecord",
    "UnrecognisedReceipt",
    "contains_word",
    "error_selectors",
    "fetch",
    "fetch_start_page",
    "gather_lookups",
    "is_login_page",
    "is_rejection",
    "look_up_record",
    "needs_run",
    "one_line",
    "page_records",
    "probe_session",
    "reports_error",
    "run_check",
    "session_hosts",
    "shows_error",
    "site_error_message",
    "uses_session",
    "wait_seconds",
]
