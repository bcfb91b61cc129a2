"""The `draft` command, which writes a manifest from one row that it watches being entered."""

from pathlib import Path
from typing import Annotated, Any, Literal
from urllib.parse import urlsplit

import typer

from deskfleet.cli._options import BackendOption, ConsolePortOption, JsonOption
from deskfleet.errors import InputError
from deskfleet.http import UrlPattern
from deskfleet.settings import load_settings


def _option(panel: str, metavar: str | None, text: str, *names: str) -> Any:
    return typer.Option(*names, metavar=metavar, help=text, rich_help_panel=panel)


def draft(
    url: Annotated[str, typer.Argument(metavar="URL", help="Where the work on a row starts.")],
    rows: Annotated[Path, typer.Option(metavar="FILE", help="The rows. One is really entered.")],
    out: Annotated[
        Path | None, typer.Option(metavar="FILE", help="By default, the rows' name with .yaml.")
    ] = None,
    force: Annotated[bool, typer.Option("--force", help="Replace files that exist.")] = False,
    row: Annotated[
        int, typer.Option(min=1, metavar="N", help="Which row to enter.", rich_help_panel="Rows")
    ] = 1,
    key: Annotated[
        list[str] | None, _option("Rows", "COLUMN", "It identifies a record. Repeatable.")
    ] = None,
    group_by: Annotated[
        list[str] | None, _option("Rows", "COLUMN", "Rows that agree in it are one record's lines.")
    ] = None,
    encoding: Annotated[str | None, _option("Rows", "NAME", "If it is not UTF-8.")] = None,
    sheet: Annotated[str | None, _option("Rows", "NAME", "Of a workbook.")] = None,
    model: Annotated[
        str | None, _option("Model", "NAME", "It enters the row, in place of a person.")
    ] = None,
    prompt: Annotated[
        str | None, _option("Model", "TEXT", "What to do with a row, whose values are added.")
    ] = None,
    interface: Annotated[
        Literal["browser", "hybrid", "desktop"], _option("Model", None, "How it sees and acts.")
    ] = "browser",
    by_hand: Annotated[
        bool,
        _option("Model", None, "Enter the row yourself, and only name the model.", "--by-hand"),
    ] = False,
    user: Annotated[str | None, _option("Sign-in", "NAME", "Whom to sign in as.")] = None,
    password_env: Annotated[
        str | None, _option("Sign-in", "VARIABLE", "It holds the password.")
    ] = None,
    password_file: Annotated[Path | None, _option("Sign-in", "FILE", "Likewise.")] = None,
    totp_env: Annotated[
        str | None, _option("Sign-in", "VARIABLE", "It holds the seed of one-time codes.")
    ] = None,
    login_url: Annotated[
        str | None, _option("Sign-in", "URL", "The sign-in page, if URL does not lead to it.")
    ] = None,
    password_url: Annotated[
        str | None, _option("Sign-in", "PATTERN", "Where it may go, if not to that page's site.")
    ] = None,
    password_field: Annotated[
        str | None, _option("Sign-in", "NAME", "Its field, if that is not named like one.")
    ] = None,
    no_login: Annotated[
        bool, _option("Sign-in", None, "The site needs no sign-in.", "--no-login")
    ] = False,
    allow: Annotated[
        list[str] | None, _option("Network", "HOST", "Another host to allow. Repeatable.")
    ] = None,
    resolve: Annotated[
        list[str] | None, _option("Network", "HOST=ADDRESS", "Where to dial a host. Repeatable.")
    ] = None,
    private: Annotated[
        list[str] | None, _option("Network", "RANGE", "A private range to allow. Repeatable.")
    ] = None,
    ca: Annotated[
        list[Path] | None, _option("Network", "FILE", "A certificate to trust. Repeatable.")
    ] = None,
    port: ConsolePortOption = 0,
    backend: BackendOption = "firecracker",
    as_json: JsonOption = False,
) -> None:
    """Write a manifest from one row, which you or a model enter while the proxy watches.

    The row is really entered, so use a test system. The draft is tried against the site, and says
    what it is unsure of.

    Example: deskfleet draft https://erp.example/orders --rows orders.csv
    """
    for address in filter(None, (url, login_url, password_url)):
        _check_url(address)
    by_hand = by_hand or model is None
    secrets = _secrets(password_env, password_file, totp_env)
    if no_login and (secrets or user or login_url or password_url or password_field):
        raise InputError("--no-login does not go with options for a sign-in.", "Leave one out.")
    if not (by_hand or no_login or "password" in secrets):
        cure = "Pass --user with --password-env or --password-file, or else --no-login."
        raise InputError("The model has no password to sign in with.", cure)
    if not (by_hand or prompt):
        cure = 'Say what to do with a row, like --prompt "Enter this as a new sales order."'
        raise InputError("The model has no prompt.", cure)
    settings = load_settings()

    from deskfleet.cli._draft import draft_in_foreground
    from deskfleet.draft import DraftOptions

    options = DraftOptions(
        url=url,
        rows=rows,
        out=out or Path(f"{rows.stem}.yaml"),
        overwrite=force,
        backend=backend,
        row=row,
        key=key or (),
        group_by=group_by or (),
        encoding=encoding,
        sheet=sheet,
        allow=allow or (),
        resolve=dict(map(_host_and_address, resolve or ())),
        private=private or (),
        authorities=ca or (),
        model=model,
        by_hand=by_hand,
        prompt=prompt,
        interface=interface,
        signs_in=not no_login,
        login_url=login_url,
        user=user,
        secrets=secrets,
        password_url=password_url,
        password_field=password_field,
    )
    raise typer.Exit(draft_in_foreground(options, settings, port, as_json=as_json))


def _check_url(url: str) -> None:
    try:
        UrlPattern.parse(url)
    except ValueError:
        cure = "Write it like https://erp.example/orders."
        raise InputError("An address is not an http or https URL.", cure) from None
    if "@" in urlsplit(url).netloc:
        cure = "Remove them, since the manifest would hold them."
        raise InputError("An address has a user's name or a password in it.", cure)


def _secrets(env: str | None, file: Path | None, totp: str | None) -> dict[str, dict[str, object]]:
    if env and file:
        raise InputError("The password has two sources.", "Pass --password-env or --password-file.")
    secrets: dict[str, dict[str, object]] = {}
    if env or file:
        secrets["password"] = {"file": str(file.absolute())} if file else {"env": env}
    if totp:
        secrets["code"] = {"totp": {"env": totp}}
    return secrets


def _host_and_address(entry: str) -> tuple[str, str]:
    host, _, address = entry.partition("=")
    if not (host and address):
        cure = "Write it like --resolve erp.example=127.0.0.1:8000."
        raise InputError(f"--resolve cannot read {entry!r}.", cure)
    return host, address
