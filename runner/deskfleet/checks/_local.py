"""The `file`, `page` and `answer` checks, which test what a run produced and ask no target."""

import hashlib
import json
import mmap
from fnmatch import fnmatchcase
from pathlib import Path

from pydantic import JsonValue

from deskfleet.checks._json_compare import first_difference, parse_json
from deskfleet.checks._results import PRESENT, Conclusion, Lookup
from deskfleet.checks._text import contains_word, normalize, shows
from deskfleet.manifest import AnswerCheck, FileCheck, PageCheck
from deskfleet.screen import PageText
from deskfleet.util.patterns import TimedPattern

_PATTERN_SECONDS = 2


def check_files(check: FileCheck, folder: Path | None) -> Lookup:
    """Passes if one collected file meets every condition. Files are known by base name alone."""
    if folder is None:
        return Lookup(Conclusion.UNAVAILABLE, "the files were not collected")
    problems = []
    for path in sorted(folder.glob("*")):
        has_name = fnmatchcase(path.name, check.name.rpartition("/")[2])
        if has_name and path.is_file() and not path.is_symlink():
            if (problem := _file_problem(check, path)) is None:
                return PRESENT
            problems.append(f"{path.name} {problem}")
    return _result(problems[0] if problems else f"no collected file is named {check.name!r}")


def _file_problem(check: FileCheck, path: Path) -> str | None:
    size = path.stat().st_size
    if size < check.min_bytes:
        return f"has {size} bytes, fewer than {check.min_bytes}"
    with path.open("rb") as file:
        if check.sha256:
            digest = hashlib.file_digest(file, "sha256").hexdigest()
            if digest != check.sha256:
                return f"has the SHA-256 {digest}"
        if check.contains is None:
            return None
        if size:
            with mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content:
                if content.find(check.contains.encode(), 0) >= 0:
                    return None
    return f"does not contain {check.contains!r}"


def check_page(check: PageCheck, page: PageText | None) -> Lookup:
    """Tests the address and the text of the browser's last page."""
    if page is None:
        return Lookup(Conclusion.UNAVAILABLE, "no page of the browser could be read")
    if check.url is not None and not _search(check.url, page.url):
        return _result(f"the address does not match {check.url!r}: it is {page.url}")
    if check.contains is not None and not contains_word(page.text, check.contains):
        if page.truncated:
            why = "the page is too long to be read to its end, or is a scanned or protected PDF"
            return Lookup(Conclusion.UNAVAILABLE, why)
        return _result(f"the page does not contain {check.contains!r}")
    return PRESENT


def check_answer(check: AnswerCheck, answer: JsonValue) -> Lookup:
    """Tests the model's final answer. The text of a structured one is its JSON."""
    if answer is None:
        return _result("there is no answer")
    text = answer if isinstance(answer, str) else json.dumps(answer, ensure_ascii=False)
    if check.equals is not None and not shows(normalize(text), check.equals):
        return _result(f'the answer is not {check.equals!r}, but "{text}"')
    if check.contains is not None and not contains_word(text, check.contains):
        return _result(f'the answer does not contain {check.contains!r}: "{text}"')
    if check.matches is not None and not _search(check.matches, text):
        return _result(f'the answer does not match {check.matches!r}: "{text}"')
    if check.json_ is None or first_difference(check.json_, answer, more_items=True) is None:
        return PRESENT
    try:
        return _result(first_difference(check.json_, parse_json(text), more_items=True))
    except (ValueError, RecursionError):
        return _result(f'the answer is not JSON: "{text}"')


def _search(pattern: str, text: str) -> bool:
    """Raises TimeoutError, since the text is untrusted and may make a pattern run for ever."""
    return TimedPattern(pattern, _PATTERN_SECONDS).search(text) is not None


def _result(problem: str | None) -> Lookup:
    return PRESENT if problem is None else Lookup(Conclusion.NOT_SHOWN, problem)
