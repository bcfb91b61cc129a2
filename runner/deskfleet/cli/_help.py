"""How options look in a command's help."""

from typing import Any

from typer.core import TyperGroup, TyperOption


def bare_flags(command: Any, ctx: Any) -> None:
    """Typer shows a Python type, such as `<bool>` after a flag that takes no value at all."""
    for option in command.get_params(ctx):
        if isinstance(option, TyperOption) and option.is_flag:
            option.metavar = ""
    for below in command.commands.values() if isinstance(command, TyperGroup) else ():
        bare_flags(below, ctx)
