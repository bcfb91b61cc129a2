"""The `login` command, which signs in once and keeps the session for later batches."""

import re
from typing import Annotated

import typer

from deskfleet.cli._options import BackendOption, ConsolePortOption, JsonOption, ManifestArgument
from deskfleet.cli._output import format_time, one_line, print_json, print_stdout
from deskfleet.cli.commands.sessions import session_as_json
from deskfleet.errors import InputError
from deskfleet.manifest import Login, Manifest, load_manifest
from deskfleet.settings import load_settings
from deskfleet.store.kept_sessions import KeptSessions, kept_id

_DURATION = re.compile(r"([0-9]{1,9}(?:\.[0-9]{1,9})?)([smhd])")
_UNIT_SECONDS = {"s": 1, "m": 60, "h": 3600, "d": 86_400}
_MAX_DAYS = 365


def login(
    manifest: ManifestArgument,
    name: Annotated[str, typer.Argument(metavar="NAME", help="One of the manifest's `logins`.")],
    account: Annotated[
        int | None, typer.Option(min=1, metavar="N", help="Which of its `accounts`, from 1.")
    ] = None,
    keep: Annotated[
        str, typer.Option(metavar="TIME", help="How long to keep it, like 30m, 12h or 7d.")
    ] = "24h",
    by_hand: Annotated[
        bool, typer.Option("--by-hand", help="Do it all yourself, with no model, script or secret.")
    ] = False,
    unattended: Annotated[
        bool, typer.Option("--unattended", help="Fail, rather than ask a person to sign in.")
    ] = False,
    port: ConsolePortOption = 0,
    backend: BackendOption = "firecracker",
    as_json: JsonOption = False,
) -> None:
    """Sign in, and keep the session, encrypted, for later batches on this host.

    The login's model or script does what it can. For the rest, such as a mailed code, this prints
    an address at which you take over the browser.

    Example: deskfleet login orders.yaml erp --keep 12h
    """
    seconds, settings, loaded = parse_duration(keep), load_settings(), load_manifest(manifest)
    named = _find_login(loaded, name)
    index = _account_index(named, account)
    if unattended and (by_hand or named.by == "person"):
        raise InputError(f"A person has to sign in to `{name}`.", "Leave out --unattended.")
    KeptSessions(settings.home).ensure_key()  # now, so that nobody signs in for nothing

    from deskfleet.cli._sign_in import SignInOptions, sign_in_and_keep

    options = SignInOptions(backend, seconds, by_hand, unattended, port)
    header = sign_in_and_keep(loaded, named, index, settings, options)
    session_id = kept_id(named.accounts[index].identity)
    if as_json:
        print_json(session_as_json(session_id, header))
    else:
        until = format_time(header.expires)
        print_stdout(one_line(f"Signed in to {name}. Its session is kept until {until}."))
        print_stdout(f"`deskfleet sessions revoke {session_id}` ends that sooner.")


def parse_duration(text: str) -> float:
    """The seconds in a time such as `12h`."""
    match = _DURATION.fullmatch(text)
    seconds = float(match[1]) * _UNIT_SECONDS[match[2]] if match else 0
    if not 0 < seconds <= _MAX_DAYS * _UNIT_SECONDS["d"]:
        raise InputError(
            f"A session cannot be kept for {text!r}.",
            f"Give --keep a number and a unit, like 30m, 12h or 7d, up to {_MAX_DAYS}d.",
        )
    return seconds


def _find_login(manifest: Manifest, name: str) -> Login:
    if name in manifest.logins:
        return manifest.logins[name]
    names = ", ".join(manifest.logins)
    cure = f"Its logins are: {names}." if names else "Add it under `logins`."
    raise InputError(f"{manifest.path} has no login named {name!r}.", cure)


def _account_index(named: Login, number: int | None) -> int:
    count = len(named.accounts)
    if count == 1 and number not in (None, 1):
        raise InputError(f"The login `{named.name}` has one account.", "Leave out --account.")
    if count > 1 and (number is None or number > count):
        cure = f"Choose one with --account, from 1 to {count}, in the order of `accounts`."
        raise InputError(f"The login `{named.name}` has {count} accounts.", cure)
    return (number or 1) - 1
