"""The `report` command."""

from pathlib import Path
from typing import Annotated

import typer

from deskfleet.cli._options import JsonOption, batch_ids
from deskfleet.cli._output import one_line, print_json, print_stderr, print_stdout, printable
from deskfleet.cli._store import open_store
from deskfleet.report import DEFAULT_REPLAY_COUNT, write_report

_MAX_NOTICES = 3


def report(
    batch: Annotated[
        str,
        typer.Argument(
            metavar="BATCH", help="Its id, or the start of it.", autocompletion=batch_ids
        ),
    ],
    out: Annotated[
        Path | None,
        typer.Option(metavar="FOLDER", help="Write it here, where it never expires."),
    ] = None,
    replays: Annotated[
        int, typer.Option(min=0, metavar="N", help="How many runs to replay, failures first.")
    ] = DEFAULT_REPLAY_COUNT,
    embed_frames: Annotated[
        bool, typer.Option("--embed-frames", help="Copy the frames into the page, to send it on.")
    ] = False,
    as_json: JsonOption = False,
) -> None:
    """Write a batch's report: a page with rates and replays, a workbook, CSV, JSON and JUnit XML.

    Example: deskfleet report b-81c4 --out ./march --embed-frames
    """
    with open_store() as (store, settings):
        found = store.batches.find(printable(batch))
        written = write_report(store, settings, found, out=out, replays=replays, embed=embed_frames)
    paths = {name: str(getattr(written, name)) for name in ("html", "xlsx", "csv", "json", "junit")}
    if as_json:
        print_json(paths | {"batch": found.id, "notices": written.notices})
        return
    for name, path in paths.items():
        print_stdout(one_line(f"{name:<6} {path}"))
    if not found.ended:
        print_stderr("The batch has not ended, so this is how it stands now.")
    for notice in written.notices[:_MAX_NOTICES]:
        print_stderr(one_line(notice))
    if (more := len(written.notices) - _MAX_NOTICES) > 0:
        print_stderr(f"... and {more:,} more such notices, which the page shows.")
