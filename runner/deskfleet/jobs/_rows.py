"""Builds a job's tasks from untrusted rows: an uploaded file, or JSON that was posted."""

import codecs
import json
import re
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from deskfleet.jobs._errors import BadRequest, TooManyRows
from deskfleet.manifest import Manifest, RowFile, RowProblem, RowsError, load_manifest
from deskfleet.manifest.parse.errors import MAX_PROBLEMS
from deskfleet.store import Job, blob_digest

MAX_ROWS = 20_000
"""Of one batch. The server holds each one's task in memory."""

_LIST_CURE = "Send the rows as a JSON list of objects, in UTF-8: [{...}, {...}]."
_LINE_BREAKS = re.compile(r"[\r\n]\s*")
_DECODER = json.JSONDecoder(parse_int=str.encode, parse_float=str.encode)


class PostedRows(NamedTuple):
    """A JSON list as a file with one row on each line, so that a row's line is its index plus 1."""

    file: RowFile
    digest: str
    """The same however the JSON is spaced and escaped, and whatever the order of its keys."""


def load_rows(job: Job, file: RowFile) -> Manifest:
    """Fills the manifest, as it was published, with these rows. Their faults raise RowsError."""
    manifest = load_manifest(Path(job.path), rows=replace(file, max_rows=MAX_ROWS), text=job.text)
    parallel = min(job.parallel, manifest.batch.max_parallel or job.parallel)
    return replace(manifest, batch=manifest.batch.model_copy(update={"max_parallel": parallel}))


def posted_rows(body: bytes) -> PostedRows:
    """Copies each row as it was written, since decoding would turn 1.50 into 1.5."""
    try:
        text = body.decode("utf-8-sig")
        rows = _DECODER.decode(text)
        _check_list(rows)
        digest = blob_digest(json.dumps(rows, sort_keys=True, default=repr).encode())
    except (ValueError, RecursionError) as error:
        raise BadRequest(f"The body is not valid JSON: {error}.", _LIST_CURE) from None
    lines, end = [], text.index("[") + 1
    for _ in rows:
        start = text.index("{", end)
        _, end = _DECODER.raw_decode(text, start)
        lines.append(_LINE_BREAKS.sub(" ", text[start:end]))
    # The mark overrides any `encoding` that the manifest gives for its files.
    return PostedRows(RowFile("rows.jsonl", codecs.BOM_UTF8 + "\n".join(lines).encode()), digest)


def _check_list(rows: object) -> None:
    if not isinstance(rows, list) or not rows:
        raise BadRequest("The body is not a list of rows.", _LIST_CURE)
    if len(rows) > MAX_ROWS:
        cause = f"The body has {len(rows):,} rows."
        raise TooManyRows(cause, f"Send at most {MAX_ROWS:,} in one request.")
    if bad := [line for line, row in enumerate(rows, 1) if not (row and isinstance(row, dict))]:
        cause = "a row must be an object with its columns"
        problems = [RowProblem(line, None, cause, _LIST_CURE) for line in bad[:MAX_PROBLEMS]]
        raise RowsError("A row is not an object.", _LIST_CURE, problems, len(bad) > MAX_PROBLEMS)
