"""The report as one HTML page. It has no script, and its content policy lets only frames load."""

import base64
import hashlib
import os
from collections.abc import Callable, Container, Iterator, Sequence
from contextlib import suppress
from importlib.resources import files
from pathlib import Path
from typing import TextIO
from urllib.parse import quote

import jinja2

from deskfleet import __version__
from deskfleet.report._data import ReportData
from deskfleet.report._featured import FeaturedRun
from deskfleet.report._formatting import format_count, format_seconds, format_value
from deskfleet.report._replay import frame_path
from deskfleet.report._statistics import BUCKET_BOUNDS
from deskfleet.report._table import value_cells
from deskfleet.scheduler.results import (
    describe_cause,
    describe_proved,
    describe_unproved,
    format_usd,
    unproved_columns,
)
from deskfleet.util.percent import format_percent
from deskfleet.util.timestamps import format_utc

_STYLESHEETS = ("console/static/theme.css", "report/templates/report.css")
_MAX_ROWS = 10_000
_FILTERS: dict[str, Callable[..., object]] = {
    "counted": format_count,
    "date": format_utc,
    "duration": format_seconds,
    "money": format_usd,
    "percent": format_percent,
    "as_text": format_value,
    "describe_cause": describe_cause,
    "describe_proved": describe_proved,
    "describe_unproved": describe_unproved,
    "unproved_columns": unproved_columns,
    "value_cells": value_cells,
}


class FrameImages:
    """The frames that a page shows, by digest: as links from its folder, or embedded as copies."""

    def __init__(
        self, home: Path, featured: Sequence[FeaturedRun], page_folder: Path, embed: bool
    ) -> None:
        self.embedded = embed
        self._page_folder = page_folder.resolve()
        self._paths = {
            frame.digest: path
            for each in featured
            for frame in (*(step.before for step in each.replay.steps), each.replay.last)
            if frame and frame.digest and (path := frame_path(home, each.run, frame.digest))
        }

    def link(self, digest: str | None) -> str | None:
        """A frame's URL, relative to the page. None if the frame is not on this disk."""
        if not (path := self._paths.get(digest or "")):
            return None
        return quote(os.fsencode(os.path.relpath(path.resolve(), self._page_folder)))

    def as_base64(self) -> Iterator[tuple[str, str]]:
        """Each digest with its PNG, read one at a time, and once however often it is shown."""
        for digest, path in self._paths.items():
            with suppress(FileNotFoundError):  # it has just expired
                yield digest, base64.b64encode(path.read_bytes()).decode()


def write_html(
    data: ReportData,
    featured: Sequence[FeaturedRun],
    images: FrameImages,
    beside: Container[str] | None,
    file: TextIO,
) -> None:
    """`beside` has the collected files that lie beside the page. None: it is sent alone."""
    rows = [row.result for row in data.rows]
    if len(rows) > _MAX_ROWS:
        rows.sort(key=lambda row: row.done)
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader("deskfleet.report"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters.update(_FILTERS)
    style = "".join(files("deskfleet").joinpath(name).read_text("utf-8") for name in _STYLESHEETS)
    page = templates.get_template("report.html").generate(
        vars(data),
        listed_rows=rows[:_MAX_ROWS],
        alone=beside is None,
        files=beside or (),
        featured_runs=featured,
        images=images,
        bounds=BUCKET_BOUNDS,
        version=__version__,
        style=style,
        style_hash=base64.b64encode(hashlib.sha256(style.encode()).digest()).decode(),
    )
    file.writelines(page)
