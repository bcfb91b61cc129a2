"""The `serve` and `tokens` commands, for the console."""

import json
import logging
import os
import signal
from contextlib import suppress
from dataclasses import asdict
from typing import Annotated

import typer

from deskfleet.cli._options import JsonOption, LogFormatOption, MetricsOption, configure_logging
from deskfleet.cli._output import (
    format_time,
    new_table,
    one_line,
    print_json,
    print_stderr,
    print_stdout,
    print_table,
)
from deskfleet.operations.identity import current_operator
from deskfleet.settings import load_settings
from deskfleet.store import Role, Store, Token

tokens = typer.Typer(
    no_args_is_help=True,
    help="""Make and revoke the console's tokens.

    Example: deskfleet tokens create night-shift
    """,
)

_NameArgument = Annotated[str, typer.Argument(metavar="NAME", help="Who uses it, for the record.")]
_FIRST_TOKEN_NAME = "admin"
_CREATE_TOKEN_COMMAND = "deskfleet tokens create NAME --role operate"


def serve(
    port: Annotated[
        int, typer.Option(min=0, max=65535, metavar="N", help="0 takes any free port.")
    ] = 8470,
    host: Annotated[str, typer.Option(metavar="ADDRESS", help="Where to listen.")] = "127.0.0.1",
    allow_host: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME", help="The name of a TLS proxy in front. Repeatable."),
    ] = None,
    metrics: MetricsOption = None,
    log_format: LogFormatOption = "text",
    as_json: JsonOption = False,
) -> None:
    """Serve the console and its JSON API. The first time, it prints a link that signs you in.

    Example: deskfleet serve --port 8470
    """
    configure_logging(log_format)
    settings = load_settings()

    from deskfleet.cli._foreground import prepare_process
    from deskfleet.console import open_console

    prepare_process()
    for name in ("deskfleet.console", "deskfleet.jobs", "deskfleet.scheduler.background"):
        logging.getLogger(name).setLevel(logging.INFO)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with (
        suppress(KeyboardInterrupt),
        Store(settings) as store,
        open_console(
            store, settings, host=host, port=port, allowed_hosts=allow_host or (), metrics=metrics
        ) as console,
    ):
        if not console.on_loopback:
            print_stderr(
                "Warning: other machines can reach this port, and it has no TLS.", "yellow"
            )
            print_stderr("Browsers can sign in only through a TLS proxy that --allow-host names.")
        _print_address(console.url, store, as_json)
        console.run()


def _print_address(url: str, store: Store, as_json: bool) -> None:
    """Prints the console's address and, the first time, a new token.

    The token is made only for a terminal or for `--json`, since other output may go to a log.
    """
    known = store.tokens.list_all()
    first = not known and (as_json or os.isatty(1))
    secret = (
        store.tokens.create(_FIRST_TOKEN_NAME, "operate", current_operator()) if first else None
    )
    print_stderr(f"The console is at {url}")
    if as_json:
        print(json.dumps({"url": url, "token": secret}), flush=True)
    elif secret:
        name = _FIRST_TOKEN_NAME
        print_stdout(f"\nThis link signs you in as {name}. Keep it, since it is shown only once:")
        print_stdout(f"  {url}/#token={secret}\n")
    elif all(token.revoked for token in known):
        print_stderr(f"Nobody can sign in yet. Make a token: {_CREATE_TOKEN_COMMAND}")


@tokens.command()
def create(
    name: _NameArgument,
    role: Annotated[
        Role, typer.Option(help="run may only run jobs. operate can run host commands.")
    ] = "view",
    job: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME", help="Limit the role run to this job. Repeatable."),
    ] = None,
    as_json: JsonOption = False,
) -> None:
    """Make a token, and print it this once.

    Example: deskfleet tokens create night-shift --role approve
    """
    with Store(load_settings()) as store:
        secret = store.tokens.create(name, role, current_operator(), job or ())
    if as_json:
        print_json({"name": name, "role": role, "token": secret})
    else:
        print_stderr(f"{name} may {role} with this token. Keep it, since it is shown only once.")
        print_stdout(secret)


@tokens.command("list")
def list_tokens(as_json: JsonOption = False) -> None:
    """List the tokens' names and roles.

    Example: deskfleet tokens list
    """
    with Store(load_settings()) as store:
        listed = store.tokens.list_all()
    if as_json:
        print_json({"tokens": [_token_as_json(token) for token in listed]})
    elif listed:
        table = new_table("Name", "Role", "Created", "By", "Revoked")
        for each in listed:
            revoked = each.revoked and format_time(each.revoked)
            role = f"run {', '.join(each.jobs)}" if each.jobs else each.role
            cells = each.name, role, format_time(each.created), each.by, revoked
            table.add_row(*map(one_line, cells))
        print_table(table)
    else:
        print_stdout(f"There is no token. Make one: {_CREATE_TOKEN_COMMAND}")


@tokens.command()
def revoke(name: _NameArgument, as_json: JsonOption = False) -> None:
    """End a token at once, with every session that it began.

    Example: deskfleet tokens revoke night-shift
    """
    with Store(load_settings()) as store:
        token = store.tokens.revoke(name)
    if as_json:
        print_json(_token_as_json(token))
    else:
        print_stdout(f"Revoked {token.name}.")


def _token_as_json(token: Token) -> dict[str, object]:
    return {name: value for name, value in asdict(token).items() if name != "digest"}
