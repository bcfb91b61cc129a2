"""A batch's report as one zip that stands alone, with its replays' frames and collected files."""

import zipfile
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import IO

from deskfleet.evidence import FILES_DIR
from deskfleet.fleet.records import Unreachable, open_folder
from deskfleet.report._data import collect_report_data
from deskfleet.report._rows import FileRow
from deskfleet.report._write import refuse_inside_home, write_file, write_formats
from deskfleet.settings import Settings
from deskfleet.store import Batch, Store


def save_zip(store: Store, settings: Settings, batch: Batch, out: Path, *, replays: int) -> Path:
    refuse_inside_home(out, settings.home)
    return write_file(out.absolute(), partial(write_zip, store, settings, batch, replays=replays))


def write_zip(
    store: Store, settings: Settings, batch: Batch, file: IO[bytes], *, replays: int
) -> None:
    """The page links only to files that the zip holds."""
    data = collect_report_data(store, settings, batch)
    with TemporaryDirectory() as name, zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED) as archive:
        included = set()
        for listed, path in _collected_files(store, settings, data.rows):
            with suppress(FileNotFoundError):  # it has just expired
                archive.write(path, f"{FILES_DIR}/{listed}")
                included.add(listed)
        folder = Path(name)
        write_formats(store, settings, data, folder, replays=replays, embed=True, files=included)
        for path in sorted(folder.iterdir()):
            archive.write(path, path.name)


def _collected_files(
    store: Store, settings: Settings, rows: Sequence[FileRow]
) -> Iterator[tuple[str, Path]]:
    """Each file that is on this host or can be fetched, as a row lists it, and its path."""
    unreachable: Unreachable = {}
    for listed in {row.result.task: row.result.files for row in rows}.values():
        if listed:
            run = store.runs.find(listed[0].partition("/")[0])
            folder = open_folder(store, settings, run, unreachable).path / FILES_DIR
            found = {f"{run.id}/{path.name}": path for path in folder.glob("*")}
            yield from ((name, found[name]) for name in listed if name in found)
