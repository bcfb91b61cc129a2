"""Messages about a write's state, for the operator, the model and the browser.

None holds a value of the key, since they reach the audit log.
"""

from html import escape

from deskfleet.store import LedgerEntry, WritePhase
from deskfleet.util.timestamps import format_utc
from deskfleet.writes._decision import Fields
from deskfleet_network.proxy import Response

_MAX_FIELD_NAMES = 40
_MAX_NAME_LENGTH = 80
_PHASE_DESCRIPTIONS: dict[WritePhase | None, str] = {
    None: "it was never sent",
    "intent": "its run ended before any response was recorded",
    "dispatched": "its input was dispatched",
    "response": "the site answered it",
    "rejected": "the site seemed to reject it",
    "turned_away": "the site turned it away, since the session had ended or it was busy",
    "signed_out": "the site seemed to refuse it, and the login's session had ended",
    "lost": "its response was lost",
    "not_sent": "nothing was sent",
    "mismatched": "the site holds a record with its key that differs from its receipt",
}
_NO_ANSWER_PAGE = """<!doctype html>
<html lang="en">
<meta charset="utf-8">
<title>The site did not answer</title>
<link rel="icon" href="data:,">
<body style="font: 20px/1.5 sans-serif; max-width: 40em; margin: 4em auto">
<h1>The site did not answer</h1>
<p>{message}</p>
"""


def describe_phase(entry: LedgerEntry) -> str:
    """The last thing that is known of a write's latest attempt, as a clause."""
    return "it is on its way now" if entry.in_flight else _PHASE_DESCRIPTIONS[entry.phase]


def unknown_write_message(entry: LedgerEntry) -> str:
    """Tells the operator that a write is unknown, and how to settle it."""
    return (
        f"The write {entry.name} may have happened ({describe_phase(entry)}); "
        f"settle it with `deskfleet reconcile {entry.id}`."
    )


def last_seen_message(entry: LedgerEntry) -> str:
    """Tells the operator when a confirmed write was last known to be in the target."""
    when = format_utc(entry.seen or entry.changed)
    if entry.seen:
        return f"It was last seen at {when}."
    return f"A person or a draft confirmed it at {when}."


def duplicate_message(entry: LedgerEntry) -> str:
    """Why another attempt at an unknown or confirmed write is blocked."""
    if entry.state == "confirmed":
        return f"the write {entry.name} is already done, and must not be repeated"
    return (
        f"the write {entry.name} may already have happened ({describe_phase(entry)}), "
        "and must not be repeated"
    )


def status_message(entry: LedgerEntry) -> str:
    """Tells the model what became of an attempt, and whether it may submit again."""
    write, phase = f"The write {entry.name}", describe_phase(entry)
    if entry.state == "confirmed":
        return f"{write} is confirmed by the target system. Do not submit it again."
    if entry.state == "freed" and entry.phase == "turned_away":
        return f"{write} did not happen ({phase}). Sign in again or wait, and submit it again."
    if entry.state == "freed":
        return f"{write} did not happen ({phase}). You may correct it and submit it again."
    return (
        f"{write} may have happened ({phase}), but is not confirmed yet. "
        "Do not submit it again: a repeat will be stopped."
    )


def describe_fields(fields: Fields) -> str:
    """A request's field names, so that the operator can correct a write's `key` or `require`."""
    names = list(dict.fromkeys(name for name, _ in fields))
    shown = [name[:_MAX_NAME_LENGTH] for name in names[:_MAX_FIELD_NAMES]]
    return ", ".join(shown + ["…"] * (len(names) > len(shown)))


def signed_out_page() -> Response:
    """What the browser gets for a write that was not sent, since the session has ended.

    It is a 401, at which a page that can renew its session does so, and tries again.
    """
    headers = (("Content-Type", "text/plain; charset=utf-8"), ("Cache-Control", "no-store"))
    return Response(401, headers, b"The session has ended, so this was not sent.")


def no_answer_page(entry: LedgerEntry) -> Response:
    """The page that the browser gets for a write that had no response.

    It is a complete 502, since a browser resends by itself after a hang-up or a 408.
    """
    headers = (("Content-Type", "text/html; charset=utf-8"), ("Cache-Control", "no-store"))
    return Response(
        502, headers, _NO_ANSWER_PAGE.format(message=escape(status_message(entry))).encode()
    )
