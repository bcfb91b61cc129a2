"""Logins: one session for each account, which a batch's runs share.

_source         one run's `SessionSource`
_shared         one account's session: probes it before each use, and renews it for all who wait
_turns          lets a task that keeps meeting an expiry run alone
_sign_in        what it asks of the scheduler, which owns the run that signs in
_account_hold   which process may sign in, where a site allows an account one session
_kept           a session that is kept, encrypted, for later batches
"""

from deskfleet.logins._account_hold import AccountHold, AccountInUse, one_session_warning
from deskfleet.logins._kept import check_kept, keep_session, login_command
from deskfleet.logins._probe import check_probe
from deskfleet.logins._shared import MAX_EXPIRIES
from deskfleet.logins._sign_in import SignedIn, SignInRequest, SignInRunner
from deskfleet.logins._source import Logins, RunLogin, Waiter

__all__ = [
    "MAX_EXPIRIES",
    "AccountHold",
    "AccountInUse",
    "Logins",
    "RunLogin",
    "SignInRequest",
    "SignInRunner",
    "SignedIn",
    "Waiter",
    "check_kept",
    "check_probe",
    "keep_session",
    "login_command",
    "one_session_warning",
]
