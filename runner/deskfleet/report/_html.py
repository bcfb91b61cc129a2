"""The page. It has no script, and its policy lets it load nothing but frames."""

import base64
import hashlib
import os
from collections.abc import Iterator, Sequence
from contextlib import suppress
from importlib.resources import files
from pathlib import Path
from typing import TextIO
from urllib.parse import quote

import jinja2

from deskfleet import __version__
from deskfleet.fleet.results import cause_words, money, not_proved, not_proved_words, proved_words
from deskfleet.report import _words
from deskfleet.report._findings import Findings
from deskfleet.report._json import as_text
from deskfleet.report._replay import frame_path
from deskfleet.report._selection import Exhibit
from deskfleet.report._statistics import BOUNDS

_SHEETS = ("console/static/theme.css", "report/templates/report.css")
_FILTERS = (money, _words.duration, _words.percent, _words.counted, _words.date)
_RESULT_FILTERS = (cause_words, not_proved, not_proved_words, proved_words)


class Pictures:
    """The frames that a page shows, by digest: as links from its folder, or as copies."""

    def __init__(self, home: Path, exhibits: Sequence[Exhibit], folder: Path, embed: bool) -> None:
        self.embedded = embed
        self._folder = folder.resolve()
        self._paths = {
            frame.digest: path
            for each in exhibits
            for frame in (*(step.before for step in each.replay.steps), each.replay.last)
            if frame and frame.digest and (path := frame_path(home, each.run, frame.digest))
        }

    def link(self, digest: str | None) -> str | None:
        if not (path := self._paths.get(digest or "")):
            return None
        return quote(os.fsencode(os.path.relpath(path.resolve(), self._folder)))

    def copies(self) -> Iterator[tuple[str, str]]:
        """One at a time, and each once however often it is shown."""
        for digest, path in self._paths.items():
            with suppress(FileNotFoundError):  # it has just expired
                yield digest, base64.b64encode(path.read_bytes()).decode()


def write_html(
    findings: Findings, exhibits: Sequence[Exhibit], pictures: Pictures, file: TextIO
) -> None:
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader("deskfleet.report"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters.update(
        {each.__name__: each for each in (*_FILTERS, *_RESULT_FILTERS, as_text)}
    )
    style = "".join(files("deskfleet").joinpath(sheet).read_text("utf-8") for sheet in _SHEETS)
    page = templates.get_template("report.html").generate(
        vars(findings),
        exhibits=exhibits,
        pictures=pictures,
        bounds=BOUNDS,
        version=__version__,
        style=style,
        style_hash=base64.b64encode(hashlib.sha256(style.encode()).digest()).decode(),
    )
    file.writelines(page)
