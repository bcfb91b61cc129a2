"""Every manifest that we publish is valid, and the manual names every key."""

import re
import shutil
from pathlib import Path

import pytest

from deskfleet import manifest
from deskfleet.demo import open_stage, write_batch
from deskfleet.manifest import load_manifest

ROOT = Path(__file__).parents[2]
EXAMPLES = ROOT / "config/examples"
MANUAL = (ROOT / "docs/manifest.md").read_text()
BLOCKS = re.findall(r"```yaml\n(.*?)```", MANUAL, re.DOTALL)


@pytest.mark.parametrize("path", sorted(EXAMPLES.glob("*.yaml")), ids=lambda path: path.name)
def test_an_example_is_valid(path):
    assert load_manifest(path).tasks


@pytest.mark.parametrize("block", BLOCKS, ids=range(len(BLOCKS)))
def test_a_manifest_in_the_manual_is_valid(block, tmp_path):
    shutil.copy(EXAMPLES / "shipments.csv", tmp_path)
    (tmp_path / "manual.yaml").write_text(block)
    assert load_manifest(tmp_path / "manual.yaml").tasks


def test_the_manual_names_every_key():
    models = [getattr(manifest, name) for name in manifest.__all__]
    fields = [getattr(model, "model_fields", {}) for model in models]
    keys = {field.alias or name for each in fields for name, field in each.items()}
    assert {key for key in keys if not re.search(f"`{key}`", MANUAL)} == set()


def test_the_demo_gives_a_real_model_the_tasks_of_its_script(tmp_path):
    with open_stage() as stage:
        scripted = load_manifest(write_batch(tmp_path, stage, None)).tasks
        real = load_manifest(write_batch(tmp_path, stage, "claude-sonnet-5-6")).tasks
    assert all(task.model.turns for task in scripted)
    assert {(task.model.provider, task.model.name) for task in real} == {
        ("anthropic", "claude-sonnet-5-6")
    }
    assert [task.model_dump(exclude={"model"}) for task in real] == [
        task.model_dump(exclude={"model"}) for task in scripted
    ]


def test_each_demo_has_a_scope_of_its_own(tmp_path):
    scopes = []
    for _ in range(2):
        with open_stage() as stage:
            tasks = load_manifest(write_batch(tmp_path, stage, None)).tasks
        scopes += {write.scope for task in tasks for write in task.writes}
    assert len(set(scopes)) == len(scopes) == 2
