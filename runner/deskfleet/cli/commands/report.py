"""The `report` command."""

from pathlib import Path
from typing import Annotated

import typer

from deskfleet.cli._options import JsonOption, batch_ids
from deskfleet.cli._output import one_line, print_json, print_stderr, print_stdout, printable
from deskfleet.cli._store import open_store
from deskfleet.report import DEFAULT_REPLAY_COUNT, save_zip, write_report

_FORMATS = ("html", "xlsx", "csv", "json", "junit")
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
        typer.Option(
            metavar="PATH", help="A folder, or a .zip that stands alone. It never expires."
        ),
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
        if out and out.suffix.lower() == ".zip":
            paths, notices = (
                {"zip": str(save_zip(store, settings, found, out, replays=replays))},
                [],
            )
        else:
            files = write_report(
                store, settings, found, out=out, replays=replays, embed=embed_frames
            )
            paths, notices = {name: str(getattr(files, name)) for name in _FORMATS}, files.notices
    if as_json:
        print_json(paths | {"batch": found.id, "notices": notices})
        return
    for name, path in paths.items():
        print_stdout(one_line(f"{name:<6} {path}"))
    if not found.ended:
        print_stderr("The batch has not ended, so this is how it stands now.")
    for notice in notices[:_MAX_NOTICES]:
        print_stderr(one_line(notice))
    if (more := len(notices) - _MAX_NOTICES) > 0:
        print_stderr(f"... and {more:,} more such notices, which the page shows.")
