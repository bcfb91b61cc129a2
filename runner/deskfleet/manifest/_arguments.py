"""A row may give a host command its data, but not its program, its options or its code."""

import re
from collections.abc import Sequence

from deskfleet.manifest._escapes import Values
from deskfleet.manifest._section import Mistake
from deskfleet.manifest._template import Template

_INTERPRETER = re.compile(r"(.*/)?((ba|da|z|k|fi)?sh|python[0-9.]*|node|perl|ruby)")
_CODE_FOLLOWS = re.compile(r"-[A-Za-z]*[ce]|--eval")
_OPTION = re.compile(r"-(?![0-9]+([.,][0-9]+)?\Z)")


def check_place(before: Sequence[str]) -> None:
    """Of an argument that holds a column, given the arguments ahead of it."""
    if not before:
        raise Mistake(
            "a row cannot choose the program",
            "Name the program in the manifest, and pass the column as an argument.",
        )
    if _CODE_FOLLOWS.fullmatch(before[-1]) and any(map(_INTERPRETER.fullmatch, before)):
        raise Mistake(
            "a row's value would be run as code",
            """Pass it as an argument: `[sh, -c, 'grep -- "$1" log', sh, "${column}"]`.""",
        )


def not_an_option(template: Template, row: Values) -> str:
    argument = template.fill(row)
    if not template.texts[0] and _OPTION.match(argument):
        raise Mistake(
            f"{argument!r} would be read as an option",
            "Put `--` ahead of it in the list, or write it like `--name=${column}`.",
        )
    return argument
