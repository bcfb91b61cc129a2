"""Generates the manual's tables of manifest keys, settings and commands.

Keys and settings come from the pydantic models and their attribute docstrings, and commands from
the Typer app. `python -m tests.support.reference_tables` rewrites the pages, and a unit test fails
while they are stale.
"""

import ast
import inspect
from functools import cache
from itertools import pairwise
from typing import get_args, get_origin

import typer
from pydantic import BaseModel

from deskfleet import manifest
from deskfleet.actions import Size
from deskfleet.cli._app import app
from deskfleet.manifest.parse.logins import SIGN_IN_KEYS
from deskfleet.manifest.spec.for_each import ForEach
from deskfleet.settings import Settings
from tests.support.manual import ROOT

MARKER = "<!-- The rest is generated: python -m tests.support.reference_tables -->\n"

MANIFEST_SECTIONS = {
    "Task": manifest.Task,
    "Rows": ForEach,
    "Model": manifest.ModelSpec,
    "Egress": manifest.EgressSpec,
    "Request rules": manifest.RequestRule,
    "Policy": manifest.PolicySpec,
    "Policy rules": manifest.Rule,
    "Secrets": manifest.Secret,
    "Writes": manifest.Write,
    "Checks": manifest.Check,
    "Host commands": manifest.HostCommand,
    "Evidence": manifest.EvidenceSpec,
    "Logins": manifest.Login,
    "Images": manifest.ImageSpec,
    "Batch": manifest.BatchSpec,
}
"""The models that get a table. Any other model's keys are listed, dotted, under its parent's."""

LOADER_KEYS = {
    manifest.Task: {
        "for_each": "A [row file](rows.md), a list of maps, or a map of [these keys](#rows).",
        "repeat": "How many [trials](../how-to/compare-models.md) of the task to run.",
        "matrix.model": "A list of models, each of which runs the task.",
    },
    manifest.Login: {
        "signed_in": "An `http` [check](#checks) that passes while the session is alive. Required.",
        "accounts": "A pool: a list of maps, or a row file. Its values fill `${...}` in the login.",
        ", ".join(f"`{key}`" for key in SIGN_IN_KEYS).strip("`"): "As for a [task](#task).",
    },
    manifest.PolicySpec: {"file": "A [policy file](policy.md), which the other keys override."},
}
"""Keys that the loader expands before it builds the models, so that no field describes them."""

NOT_WRITTEN_BY_USERS = {
    (manifest.ImageSpec, "name"),
    *((manifest.RoutineUse, name) for name in manifest.RoutineUse.model_fields),
    (manifest.Login, "name"),
    (manifest.Login, "accounts"),
    (Settings, "home"),
}


def manifest_tables():
    return "\n".join(
        f"## {title}\n\n{table(('Key', 'Default', 'Meaning'), key_rows(model))}"
        for title, model in MANIFEST_SECTIONS.items()
    )


def settings_table():
    rows = [
        # `cache` has no default in the model, because that depends on the environment.
        (key, "" if key == "`cache`" else default, meaning)
        for key, default, meaning in key_rows(Settings)
    ]
    return table(("Setting", "Default", "Meaning"), rows)


def commands_table():
    root = typer.main.get_command(app)
    return table(("Command", "Purpose"), command_rows(root, typer.Context(root)))


def table(header, rows):
    def line(cells):
        return "|" + "|".join(f" {cell} " if cell else " " for cell in cells) + "|\n"

    return line(header) + "|---" * len(header) + "|\n" + "".join(map(line, rows))


def key_rows(model, prefix=""):
    """A row for each of a model's keys, followed by the rows of the model that the key holds."""
    titles = {section: title for title, section in MANIFEST_SECTIONS.items()}
    for name, field in model.model_fields.items():
        if (model, name) in NOT_WRITTEN_BY_USERS:
            continue
        key = prefix + (field.alias or name)
        inner = nested_model(field.annotation)
        label = f"`{key}`"
        if inner in titles:
            label = f"[{label}](#{titles[inner].lower().replace(' ', '-')})"
        yield label, format_default(field), field_summary(model, name)
        if inner and inner not in titles:
            by_name = get_origin(field.annotation) is dict
            yield from key_rows(inner, f"{key}.NAME." if by_name else f"{key}.")
    for key, meaning in LOADER_KEYS.get(model, {}).items():
        yield f"`{key}`", "", meaning


def nested_model(annotation):
    """The model that a field holds, perhaps in a list, map or union. Actions are left out."""
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        return None if annotation.__module__.startswith("deskfleet.actions") else annotation
    return next(filter(None, map(nested_model, get_args(annotation))), None)


def format_default(field):
    if field.is_required():
        return "required"
    match field.get_default(call_default_factory=True):
        case None | BaseModel() | "" | () | dict():
            return ""
        case Size(width, height):
            return f"`{width}x{height}`"
        case tuple(items):
            return ", ".join(f"`{item}`" for item in items)
        case bool(value):
            return f"`{str(value).lower()}`"
        case float(value):
            return f"`{value:g}`"
        case value:
            return f"`{value}`"


def field_summary(model, name):
    """The first paragraph of a field's docstring, which a base class may hold."""
    owner = next(base for base in model.__mro__ if name in inspect.get_annotations(base))
    docstring = attribute_docstrings(owner).get(name)
    assert docstring, f"{owner.__name__}.{name} needs a docstring for the manual"
    return first_paragraph(docstring)


@cache
def attribute_docstrings(model):
    [definition] = ast.parse(inspect.getsource(model)).body
    docstrings = {}
    for pair in pairwise(definition.body):
        match pair:
            case ast.AnnAssign(target=ast.Name(name)), ast.Expr(ast.Constant(str(text))):
                docstrings[name] = text
    return docstrings


def first_paragraph(text):
    return " ".join(inspect.cleandoc(text).split("\n\n")[0].split())


def command_rows(group, context, prefix=""):
    """A row for each command, with those of a group such as `hosts` in the group's place."""
    for name in group.list_commands(context):
        _, command, _ = group.resolve_command(context, [name])  # imports the command's module
        if hasattr(command, "commands"):
            inner = typer.Context(command, parent=context)
            yield from command_rows(command, inner, f"{prefix}{name} ")
        else:
            words = [usage(each) for each in command.params if "--json" not in each.opts]
            line = " ".join([prefix + name, *words]).replace("|", r"\|")
            yield f"`{line}`", first_paragraph(command.help)


def usage(parameter):
    """An argument or option as a usage line shows it, such as `MANIFEST` or `[--limit N]`."""
    value = (parameter.metavar or parameter.name.upper()).strip("[]")
    if parameter.param_type_name == "argument":
        words = value
    elif parameter.is_flag:
        negated = parameter.default is True and parameter.secondary_opts
        words = (negated or parameter.opts)[0]
    else:
        words = f"{parameter.opts[0]} {value}"
    return words if parameter.required else f"[{words}]"


GENERATORS = {
    ROOT / "docs/reference/manifest-keys.md": manifest_tables,
    ROOT / "docs/reference/settings.md": settings_table,
    ROOT / "docs/reference/commands.md": commands_table,
}


def regenerated(page):
    """A page's text, with everything after its marker generated afresh."""
    introduction, _ = page.read_text().split(MARKER)
    return f"{introduction}{MARKER}\n{GENERATORS[page]()}"


if __name__ == "__main__":
    for page in GENERATORS:
        page.write_text(regenerated(page))
