"""The manual's links resolve, its commands exist, and it documents every key and setting."""

import re
import shlex
from typing import get_args

import pytest
import typer
from pydantic import BaseModel

from deskfleet import manifest
from deskfleet.cli._app import app
from deskfleet.manifest.spec.login import LoginOptions
from deskfleet.settings import Settings
from tests.support.manual import PAGES, ROOT, blocks, prose, relative_name
from tests.support.reference_tables import GENERATORS, regenerated

CONFIG = sorted(p for p in (ROOT / "config").rglob("*") if p.suffix in {".yaml", ".yml"})
SOURCE = [
    path
    for folder in ("runner", "network", "guest-image")
    for path in (ROOT / folder).rglob("*")
    if path.suffix in {".py", ".yaml"}
]
REFERENCE = ROOT / "docs/reference"
SIGNATURE_PREFIX = "deskfleet audit 1"  # signed into audit logs; it only looks like a command
DESKFLEET = typer.main.get_command(app)


def anchors(page):
    titles = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return [re.sub(r"[^\w\- ]", "", title.lower()).replace(" ", "-") for title in titles]


def links(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose(page)):
        yield (page.parent / path).resolve() if path else page, anchor


def broken_links(targets):
    return [
        f"{relative_name(path)}#{anchor}"
        for path, anchor in targets
        if not path.exists() or (anchor and anchors(path).count(anchor) != 1)
    ]


@pytest.mark.parametrize("page", PAGES, ids=relative_name)
def test_every_link_resolves_to_one_target(page):
    assert broken_links(links(page)) == []


def test_every_page_that_the_code_or_config_names_exists():
    text = "".join(path.read_text() for path in SOURCE + CONFIG)
    named = set(re.findall(r"(docs/[\w/-]+\.md)#?([\w-]*)", text))
    assert named
    assert broken_links((ROOT / path, anchor) for path, anchor in named) == []


def test_the_readme_links_to_every_page():
    readme = ROOT / "README.md"
    assert set(PAGES) - {path for path, _ in links(readme)} == {readme}


def parse_command(words, *, whole):
    """Parses a command without running it. Unless `whole`, arguments and values may be missing."""
    command, context = DESKFLEET, typer.Context(DESKFLEET)
    while hasattr(command, "commands") and words and not words[0].startswith("-"):
        _, command, words = command.resolve_command(context, words)
        context = typer.Context(command, parent=context)
    if whole and "--help" not in words and command is not DESKFLEET:
        command.make_context(command.name, list(words), parent=context.parent)
    known = {flag for p in command.get_params(context) for flag in p.opts + p.secondary_opts}
    assert {word for word in words if re.match("--?[a-z]", word)} <= known | {"--help"}


def command_lines(text):
    """The arguments of each `deskfleet` command in shell text, up to a pipe or a comment."""
    before = r"(?:^|[$#] +|&& |sudo (?:\w+=\S+ )*)(?:\S*/bin/)?"
    for line in re.findall(before + r"deskfleet (.*)", text.replace("\\\n", " "), re.MULTILINE):
        words = shlex.split(line, comments=True)
        yield words[: next((i for i, w in enumerate(words) if w[0] in "|>&"), None)]


def inline_commands(text):
    """The arguments of commands in code spans, such as `deskfleet ps` or `ps [--watch]`."""
    for span in re.findall(r"`([^`]+)`", text):
        words = re.sub(r"[\[\]]", "", span).split() or [""]
        if words[0] == "deskfleet" and span != SIGNATURE_PREFIX:
            yield words[1:]
        elif words[0] in DESKFLEET.commands and any(word.startswith("-") for word in words):
            yield words


@pytest.mark.parametrize("path", PAGES + CONFIG, ids=relative_name)
def test_every_command_line_parses(path):
    if path in PAGES:
        code, text = "".join(block for _, block in blocks(path, "", "sh", "console")), prose(path)
    else:
        text = path.read_text()
        code = "\n".join(re.findall(r"^#  +(\S*deskfleet .*)", text, re.MULTILINE))
    for words in command_lines(code):
        parse_command(words, whole=True)
    for words in inline_commands(text):
        parse_command(words, whole=False)


@pytest.mark.parametrize(
    ("line", "complaint"),
    [
        ("deskfleet runn m.yaml", "No such command"),
        ("$ deskfleet run m.yaml --paralel 4  # a comment", "No such option"),
        ("sudo A=b .venv/bin/deskfleet run m.yaml --parallel many > out", "integer"),
        ("deskfleet audit verify", "(?i)missing"),
    ],
)
def test_a_wrong_command_line_would_be_noticed(line, complaint):
    (words,) = command_lines(line)
    with pytest.raises(Exception, match=complaint):
        parse_command(words, whole=True)


def test_the_manual_lists_every_command():
    listed = re.findall(r"^\| `(\w+)", prose(REFERENCE / "commands.md"), re.MULTILINE)
    assert set(DESKFLEET.commands) - set(listed) == set()


@pytest.mark.parametrize("page", GENERATORS, ids=relative_name)
def test_generated_tables_are_current(page):
    assert page.read_text() == regenerated(page), "run python -m tests.support.reference_tables"


def model_keys(kind):
    """The keys of a model, and of every model nested in it."""
    if kind is manifest.Login:  # the rest of it is made by the loader, and holds a task again
        kind = LoginOptions
    if kind is manifest.RoutineUse:  # which a manifest gives as a path
        return set()
    fields = kind.model_fields if isinstance(kind, type) and issubclass(kind, BaseModel) else {}
    inner = [*get_args(kind), *(field.annotation for field in fields.values())]
    return {field.alias or key for key, field in fields.items()}.union(*map(model_keys, inner))


def test_the_manual_names_every_key_of_a_manifest():
    """Each key has a row of its own, or for an action's field, a code span of its own."""
    rows = re.findall(r"^\| \[?`([\w.]+)`", prose(REFERENCE / "manifest-keys.md"), re.MULTILINE)
    spans = re.findall(
        r"`(\w+)`", prose(REFERENCE / "actions.md") + prose(REFERENCE / "elements.md")
    )
    documented = {row.rpartition(".")[2] for row in rows} | set(spans)
    every = (
        model_keys(manifest.Task) | model_keys(manifest.BatchSpec) | model_keys(manifest.ImageSpec)
    )
    assert {"free_after", "breaker", "packages", "nth"} < every
    assert every - documented == set()


def test_the_config_template_has_every_setting():
    shipped = set(re.findall(r"(\w+):", (ROOT / "config/config.yaml").read_text()))
    set_by_variables = {"home", "cache", "database_url", "firecracker_dir"}
    assert model_keys(Settings) - shipped == set_by_variables


def test_every_variable_is_documented():
    def variables(paths):
        return set(re.findall(r"DESKFLEET_[A-Z_]+", "".join(path.read_text() for path in paths)))

    assert variables(SOURCE) - variables(PAGES) == set()
