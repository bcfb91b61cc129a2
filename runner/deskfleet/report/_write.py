"""Writes a batch's report: five files in one folder."""

import io
from collections.abc import Callable, Container
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import BinaryIO, TextIO

from deskfleet.errors import InputError
from deskfleet.evidence import create_report_folder
from deskfleet.report._csv import write_csv
from deskfleet.report._data import ReportData, collect_report_data
from deskfleet.report._featured import select_featured_runs
from deskfleet.report._html import FrameImages, write_html
from deskfleet.report._json import write_json
from deskfleet.report._junit import write_junit
from deskfleet.report._xlsx import write_xlsx
from deskfleet.settings import Settings
from deskfleet.store import Batch, Store
from deskfleet.util.files import atomic_write

DEFAULT_REPLAY_COUNT = 20


@dataclass(frozen=True)
class ReportFiles:
    """The files of a report."""

    html: Path
    xlsx: Path
    csv: Path
    json: Path
    junit: Path
    notices: list[str]
    """What is missing from the replays, and why."""


def write_report(
    store: Store,
    settings: Settings,
    batch: Batch,
    *,
    out: Path | None = None,
    replays: int = DEFAULT_REPLAY_COUNT,
    embed: bool = False,
    alone: bool = False,
) -> ReportFiles:
    """Write the batch's report in every format.

    It goes into the home, and expires with the texts that it quotes, unless `out` names another
    folder. The page replays up to `replays` runs, and `embed` copies their frames into it. A page
    that is to be sent `alone` has no links to the other files.
    """
    home = settings.home
    if out:
        refuse_inside_home(out, home)
    data = collect_report_data(store, settings, batch)
    folder = out.absolute() if out else create_report_folder(home, batch.id, data.expired_tasks)
    return write_formats(
        store, settings, data, folder, replays=replays, embed=embed, files=None if alone else ()
    )


def refuse_inside_home(out: Path, home: Path) -> None:
    if out.resolve().is_relative_to(home.resolve()):
        raise InputError(
            f"{out} is inside deskfleet's home, where a copy would outlive the texts it quotes.",
            "Name a folder elsewhere, or leave out `--out`.",
        )


def write_formats(
    store: Store,
    settings: Settings,
    data: ReportData,
    folder: Path,
    *,
    replays: int,
    embed: bool,
    files: Container[str] | None,
) -> ReportFiles:
    """The page links to the collected `files`. With None, it links to no other format either."""
    featured = select_featured_runs(store, settings, data, replays)
    images = FrameImages(settings.home, featured, folder, embed)
    workbook = partial(write_xlsx, data.rows, dry_run=data.batch.dry_run)
    page = partial(write_html, data, featured, images, files)
    return ReportFiles(
        xlsx=write_file(folder / "results.xlsx", workbook),
        csv=_write_text(folder / "results.csv", partial(write_csv, data)),
        json=_write_text(folder / "report.json", partial(write_json, data)),
        junit=_write_text(folder / "junit.xml", partial(write_junit, data)),
        html=_write_text(folder / "report.html", page),
        notices=[f"{each.run.id}: {notice}" for each in featured for notice in each.replay.notices],
    )


def _write_text(path: Path, write: Callable[[TextIO], None]) -> Path:
    def encode(file: BinaryIO) -> None:
        text = io.TextIOWrapper(file, encoding="utf-8", errors="replace", newline="")
        try:
            write(text)
        finally:
            text.detach()  # flushes it, and leaves the file for atomic_write to close

    return write_file(path, encode)


def write_file(path: Path, write: Callable[[BinaryIO], None]) -> Path:
    """Atomically, and for its owner's eyes only."""
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with atomic_write(path) as file:
            write(file)
    except OSError as error:
        cause = f"{path} cannot be written: {error.strerror}."
        raise InputError(cause, "Make room there, or name another folder with `--out`.") from None
    return path
