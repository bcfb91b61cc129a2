"""The `sessions` commands, for the sessions that `login` has kept."""

from typing import Annotated

import typer

from deskfleet.cli._options import JsonOption
from deskfleet.cli._output import (
    format_time,
    new_table,
    one_line,
    print_json,
    print_stdout,
    print_table,
)
from deskfleet.errors import InputError
from deskfleet.settings import load_settings
from deskfleet.store.kept_sessions import KeptHeader, KeptSessions

sessions = typer.Typer(
    no_args_is_help=True,
    help="""List and revoke the sessions that `login` has kept on this host.

    Example: deskfleet sessions list
    """,
)

_NONE_KEPT = "No session is kept."


@sessions.command("list")
def list_sessions(as_json: JsonOption = False) -> None:
    """List the kept sessions, and when each expires.

    Example: deskfleet sessions list
    """
    kept = _open_kept().list_all()
    if as_json:
        print_json({"sessions": [session_as_json(*each) for each in kept.items()]})
    elif kept:
        table = new_table("Session", "Login", "Account", "Site", "By", "Expires")
        for session_id, header in kept.items():
            table.add_row(session_id, *map(one_line, _cells(header)))
        print_table(table)
    else:
        print_stdout(_NONE_KEPT)


@sessions.command()
def revoke(
    target: Annotated[
        str | None,
        typer.Argument(metavar="ID|NAME", help="A session's id, or a login's name for all of its."),
    ] = None,
    everything: Annotated[bool, typer.Option("--all", help="Every kept session.")] = False,
    as_json: JsonOption = False,
) -> None:
    """Delete a kept session. Running batches stop using it, but the site is not told.

    Example: deskfleet sessions revoke erp
    """
    if everything == (target is not None):
        raise InputError("Say what to revoke.", "Give a session's id, a login's name, or --all.")
    files = _open_kept()
    chosen = {
        session_id: header
        for session_id, header in files.list_all().items()
        if everything or target in (session_id, header and header.login)
    }
    if not (chosen or everything):
        cure = "`deskfleet sessions list` shows them all."
        raise InputError(f"No kept session has the id or the login {target!r}.", cure)
    for session_id in chosen:
        files.revoke(session_id)
    if as_json:
        print_json({"revoked": [session_as_json(*each) for each in chosen.items()]})
        return
    for session_id, header in chosen.items():
        where = f" ({header.login} at {header.site})" if header else ""
        print_stdout(one_line(f"Revoked {session_id}{where}."))
    if not chosen:
        print_stdout(_NONE_KEPT)


def session_as_json(session_id: str, header: KeptHeader | None) -> dict[str, object]:
    facts = header.model_dump() if header else dict.fromkeys(KeptHeader.model_fields)
    del facts["format"]
    return {"id": session_id, **facts, "readable": header is not None}


def _open_kept() -> KeptSessions:
    """It needs no database, so a session can be revoked while that is down."""
    files = KeptSessions(load_settings().home)
    files.delete_expired()
    return files


def _cells(header: KeptHeader | None) -> tuple[object, ...]:
    if header is None:
        return ("(unreadable)",)
    return header.login, header.account, header.site, header.by, format_time(header.expires)
