"""The manual says what is so."""

import re
from pathlib import Path

import pytest

from deskfleet.manifest import load_manifest

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def anchors(page):
    titles = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w\- ]", "", title.lower()).replace(" ", "-") for title in titles}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_link_leads_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists(), path
        assert not anchor or anchor in anchors(target), f"{path}#{anchor}"


def test_the_readmes_manifest_is_valid(tmp_path):
    (source,) = re.findall(r"```yaml\n(.*?)```", PAGES[0].read_text(), re.DOTALL)
    (tmp_path / "m.yaml").write_text(source)
    (tmp_path / "shipments.csv").write_text("reference,customer\nSH-1,Ada\n")
    assert [task.id for task in load_manifest(tmp_path / "m.yaml").tasks] == ["ship-SH-1"]
