"""Writes a routine as YAML, with one line for each step."""

from collections.abc import Iterator, Mapping, Sequence

from deskfleet.manifest.parse.loops import LOOP
from deskfleet.manifest.writing import flow
from deskfleet.routines._routine import BETWEEN, FORMAT_VERSION
from deskfleet.routines.learning._merging import StepData

_COMMENTS = {
    "prompt": "The prompt that it was learnt for. It is not played for another.",
    "columns": "How the rows write the dates and numbers that are entered in another format.",
    "untried": "A row goes to the model if no teaching row had its value for one of these.",
    "agree": "These were equal in all teaching rows. A row where they differ goes to the model.",
    "may_be_empty": "A row goes to the model if any other column that a step uses is empty.",
    "require": "A replayed request is sent only if it has these values.",
}


def routine_text(
    header: Mapping[str, object], steps: Sequence[StepData], cautions: Sequence[str]
) -> str:
    lines = ["# A routine that deskfleet has learnt. It may be edited, and kept in git."]
    lines += [f"# {caution}" for caution in cautions]
    lines += [f"version: {FORMAT_VERSION}", "steps:", *_steps(steps, "  ")]
    for key, comment in _COMMENTS.items():
        if value := header.get(key):
            lines += [f"# {comment}", *_block(key, value, "", depth=2 if key == "require" else 0)]
    return "\n".join(lines) + "\n"


def _steps(steps: Sequence[StepData], indent: str) -> Iterator[str]:
    """A `page` gets a line of its own, wherever it changes."""
    page = None
    for step in steps:
        if LOOP in step:
            for key, mark in ((LOOP, "- "), (BETWEEN, "  ")):
                if isinstance(inner := step[key], list) and inner:
                    yield from (f"{indent}{mark}{key}:", *_steps(inner, f"{indent}    "))
            page = None
            continue
        if step["page"] not in (page, None):
            yield f"{indent}- page: {flow(page := step['page'])}"
        yield f"{indent}- {flow({k: v for k, v in step.items() if k != 'page'})}"


def _block(key: str, value: object, indent: str, depth: int) -> Iterator[str]:
    if depth and isinstance(value, dict):
        yield f"{indent}{flow(key)}:"
        for name, inner in value.items():
            yield from _block(name, inner, f"{indent}  ", depth - 1)
    else:
        yield f"{indent}{flow(key)}: {flow(value)}"
