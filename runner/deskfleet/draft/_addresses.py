"""Turns a watched request's address into one that holds for every row."""

import re
from urllib.parse import unquote

from deskfleet.draft._sample import Sample
from deskfleet.draft._traffic import Exchange
from deskfleet.draft._words import is_site_id
from deskfleet.manifest.writing import literal


def url_pattern(exchange: Exchange, sample: Sample | None = None) -> str:
    """The address, with `${column}` for a part of the key and `*` for the site's own ids."""
    segments = exchange.parsed.path.split("/")
    return exchange.origin + "/".join(_segment(each, sample) for each in segments)


def with_key(text: str, sample: Sample) -> str:
    """A text in which each whole value of the key is replaced by its column."""
    columns = {sample.row[column]: column for column in sample.key}
    values = "|".join(map(re.escape, sorted(columns, key=len, reverse=True)))
    parts = re.split(rf"(?<![^\W_])(?<!\$)({values})(?![^\W_])", text)
    return "".join(f"${{{columns[p]}}}" if n % 2 else literal(p) for n, p in enumerate(parts))


def _segment(segment: str, sample: Sample | None) -> str:
    segment, has_parameters, _ = segment.partition(";")
    text, end = unquote(segment), "*" * bool(has_parameters)
    if sample:
        for column in sample.key:
            if text == sample.row[column]:
                return f"${{{column}}}{end}"
            if numbered := re.fullmatch(rf"([A-Za-z]+){re.escape(sample.row[column])}", text):
                return f"{numbered[1]}${{{column}}}{end}"
        if text and any(text in line.values() for line in sample.lines):
            return "*"
    if is_site_id(text):
        return "*"
    numbered = re.fullmatch(r"([A-Za-z]{3,})\d+", text)
    return f"{numbered[1]}*" if numbered else literal(segment) + end
