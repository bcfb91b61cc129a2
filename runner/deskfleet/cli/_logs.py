"""`logs`."""

import json
import time
from collections.abc import Iterator
from typing import Annotated

import typer

from deskfleet.cli._evidence import Subject, Target, locate
from deskfleet.cli._operate import opened
from deskfleet.cli._output import JsonOption, one_line, show, show_json
from deskfleet.cli._story import Record, parse_record
from deskfleet.errors import InputError
from deskfleet.evidence import LOG

_PLUMBING = ("seq", "time", "event", "prev", "sig", "hmac")
_POLL_SECONDS = 0.3


def logs(
    target: Target,
    follow: Annotated[
        bool, typer.Option("--follow", "-f", help="Go on until the run ends.")
    ] = False,
    as_json: JsonOption = False,
) -> None:
    """Print a run's log, a line for each record. `audit verify` checks it.

    With both --follow and --json, each record is one line of JSON.

    Example: deskfleet logs -f r-3f9a
    """
    records = map(parse_record, _lines(locate(target), follow))
    if as_json and not follow:
        show_json({"records": list(records)})
        return
    for number, record in enumerate(records, 1):
        if as_json:
            print(json.dumps(record), flush=True)
        else:
            show(one_line(f"{number:>4}  {_readable(record)}"))


def _lines(subject: Subject, follow: bool) -> Iterator[bytes]:
    """A line that is still being written is left for the next look."""
    path, offset = subject.folder / LOG, 0
    while True:
        last_look = not (follow and _goes_on(subject))
        try:
            with path.open("rb") as log:
                log.seek(offset)
                lines = [line for line in log if last_look or line.endswith(b"\n")]
        except OSError as error:
            if last_look or not isinstance(error, FileNotFoundError):
                raise InputError(f"{path} cannot be read: {error.strerror}.") from None
            lines = []
        yield from lines
        if last_look:
            return
        offset += sum(map(len, lines))
        time.sleep(_POLL_SECONDS)


def _goes_on(subject: Subject) -> bool:
    """Opening the store also ends the run of a runner that has died."""
    if not (subject.run and subject.in_home):
        return False
    with opened() as (store, _):
        return store.runs.find(subject.run).ended is None


def _readable(record: Record | None) -> str:
    if record is None:
        return "(not a record)"
    told = {k: v for k, v in record.items() if k not in _PLUMBING and v not in (None, [])}
    facts = " ".join(f"{name}={json.dumps(value)}" for name, value in told.items())
    return f"{record.get('time')}  {record['event']:<11}  {facts}"
