"""Every manifest, fragment and setting in the manual and in config/ is valid."""

import json
import re
import textwrap

import pytest
import yaml

from deskfleet.demo import start_servers, write_demo_manifest
from deskfleet.errors import InputError
from deskfleet.manifest import load_manifest
from deskfleet.routines._routine import read_routine
from deskfleet.settings import Settings, load_settings
from deskfleet_network.proxy import CertificateAuthority
from tests.support.manual import PAGES, ROOT, blocks

EXAMPLES = ROOT / "config/examples"
YAML_BLOCKS = dict(block for page in PAGES for block in blocks(page, "yaml"))
JSON_BLOCKS = dict(block for page in PAGES for block in blocks(page, "json"))
TOP_LEVEL = {"version", "tasks", "defaults", "images", "logins", "batch"}


@pytest.mark.parametrize("path", sorted(EXAMPLES.glob("*.yaml")), ids=lambda path: path.name)
def test_an_example_is_valid(path):
    assert load_manifest(path).tasks


def as_manifest(block):
    """Wraps a fragment in a manifest that supplies only what the fragment leaves out."""
    given = yaml.load(block, yaml.BaseLoader)
    if "version" in given:
        return block
    rest = {"prompt": "Do it.", "model": {"provider": "openai", "name": "any"}}
    rest |= {"start_url": "https://erp.example/", "outputs": ["Downloads/*"]}
    rest["egress"] = {"allow": ["erp.example", "*.example"]}
    if "secrets" not in given:
        rest["secrets"] = {name: {"env": "ANY"} for name in re.findall(r"\${secrets\.(\w+)", block)}
    if given.keys() <= TOP_LEVEL:
        for_logins = {"defaults": rest} if "logins" in given and "defaults" not in given else {}
        task = {"tasks": [{"id": "any"} | ({} if for_logins else rest)]}
        rest = for_logins | task if "tasks" not in given else {"defaults": rest}
        return f"version: 1\n{block}{yaml.safe_dump(rest)}"
    task = {"id": "any"} if "id" not in given else {}
    if (columns := re.findall(r"\${(\w+)}", block)) and "for_each" not in given:
        task["for_each"] = [dict.fromkeys(columns, "x")]
    body = textwrap.indent(block + (yaml.safe_dump(task) if task else ""), "    ")
    return f"version: 1\n{yaml.safe_dump({'defaults': rest})}tasks:\n  -\n{body}"


def create_named_files(block, folder):
    """Creates the row files, inputs and programs that an example refers to."""
    columns = sorted(set(re.findall(r"\${(\w+)}", block))) or ["any"]
    for path in re.findall(r"(?<=[ \[])(?:\./[\w./-]+|\w[\w/-]*\.(?:csv|pdf|txt|ods|pem))", block):
        file = folder / path
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(",".join(columns) + "\n" + ",".join("x" for _ in columns) + "\n")
        if file.suffix == ".pem":
            file.write_text(CertificateAuthority.load(folder / "authority").certificate_pem)


@pytest.mark.parametrize("location", YAML_BLOCKS)
def test_yaml_in_the_manual_is_valid(location, tmp_path, monkeypatch):
    block = YAML_BLOCKS[location]
    if yaml.load(block, yaml.BaseLoader).keys() <= Settings.model_fields.keys():
        monkeypatch.setenv("DESKFLEET_HOME", str(tmp_path))
        defaults = load_settings()
        (tmp_path / "config.yaml").write_text(block)
        assert load_settings() != defaults
    elif "steps:\n" in block:
        assert read_routine(tmp_path / "manual.yaml", block).steps
    else:
        create_named_files(block, tmp_path)
        (tmp_path / "manual.yaml").write_text(as_manifest(block))
        assert load_manifest(tmp_path / "manual.yaml").tasks


@pytest.mark.parametrize(("language", "file"), [("yaml", "create.yaml"), ("csv", "issues.csv")])
def test_the_tutorial_shows_the_files_that_ci_runs_against_roundup(language, file):
    shown = [text for _, text in blocks(ROOT / "docs/tutorial.md", language)]
    assert (ROOT / "tests/applications/roundup" / file).read_text() in shown


@pytest.mark.parametrize("block", ["limits: {step: 1}\n", "batch: {nme: a}\n", "limit: 1\n"])
def test_a_wrong_fragment_would_be_noticed(block, tmp_path):
    (tmp_path / "manual.yaml").write_text(as_manifest(block))
    with pytest.raises(InputError, match="unknown key"):
        load_manifest(tmp_path / "manual.yaml")


@pytest.mark.parametrize("location", JSON_BLOCKS)
def test_json_in_the_manual_is_valid(location):
    assert json.loads(JSON_BLOCKS[location])


def test_the_settings_that_are_commented_out_are_valid(tmp_path, monkeypatch):
    shipped = (ROOT / "config/config.yaml").read_text()
    (tmp_path / "config.yaml").write_text(re.sub(r"(?m)^( *)# (?= *[a-z_-]+:)", r"\1", shipped))
    monkeypatch.setenv("DESKFLEET_HOME", str(tmp_path))
    settings = load_settings()
    assert settings.webhook and settings.prices and settings.temporal.tls


def test_the_demo_gives_a_real_model_the_tasks_of_its_script(tmp_path):
    with start_servers() as stage:
        scripted = load_manifest(write_demo_manifest(tmp_path, stage, None)).tasks
        real = load_manifest(write_demo_manifest(tmp_path, stage, "claude-sonnet-5-6")).tasks
    assert all(task.model.turns for task in scripted)
    assert {(task.model.provider, task.model.name) for task in real} == {
        ("anthropic", "claude-sonnet-5-6")
    }
    own = {"model": True, "routine": {"file"}}
    assert [task.model_dump(exclude=own) for task in real] == [
        task.model_dump(exclude=own) for task in scripted
    ]


def test_each_demo_has_a_scope_of_its_own(tmp_path):
    scopes = []
    for _ in range(2):
        with start_servers() as stage:
            tasks = load_manifest(write_demo_manifest(tmp_path, stage, None)).tasks
        scopes += {write.scope for task in tasks for write in task.writes}
    assert len(set(scopes)) == len(scopes) == 2
