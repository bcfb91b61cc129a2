"""The applications' scripts name things as a person would, and need no work-around."""

import pytest
import yaml

from tests.applications.install import HERE

MANIFESTS = sorted(HERE.glob("*/*.yaml"))


def test_every_application_has_its_scripts():
    assert {path.parent.name for path in MANIFESTS} == {"roundup", "streamlit", "tryton"}


@pytest.mark.parametrize("path", MANIFESTS, ids=lambda path: f"{path.parent.name}/{path.stem}")
def test_a_script_only_fills_fields_and_clicks_buttons_by_their_names(path):
    """No position, point, key, pause, or click on a suggestion."""
    manifest = yaml.safe_load(path.read_text())
    entries = [*manifest["tasks"], *manifest.get("logins", {}).values()]
    for step in (step for entry in entries for step in entry["model"]["turns"]):
        assert step.keys() <= {"action", "element", "value"}
        assert step["element"].keys() <= {"role", "name", "label", "within", "column"}
        assert step["action"] == "fill" or step["element"]["role"] in ("button", "radio")
