"""Text is decoded by its byte-order mark, or else by `encoding`, or else as UTF-8."""

import pytest

from tests.support.manifests import Manifests
from tests.support.workbooks import outcome

CSV = "ref,qty\r\nPlzeň,1\r\n"
JSON = '[\n{"ref": "Plzeň", "qty": 1}]'
MANIFEST = """version: 1
tasks: [{id: a, prompt: Café, model: {provider: script}, launch: [xterm]}]
"""
MARKED = ["utf-8", "utf-16-le", "utf-16-be"]


@pytest.mark.parametrize("text", [CSV, JSON], ids=["csv", "json"])
@pytest.mark.parametrize(
    ("saved_as", "declared", "expected"),
    [
        ("utf-8", None, "Plzeň=1"),
        ("utf-8", "UTF8", "Plzeň=1"),
        ("cp1250", "windows-1250", "Plzeň=1"),
        ("cp852", "cp852", "Plzeň=1"),
        ("utf-16-le", "utf-16", "Plzeň=1"),
        ("utf-16-be", "utf-16be", "Plzeň=1"),
        ("cp1250", None, "2: the text is not UTF-8"),
        ("cp1250", "shift_jis", "2: the text is not SHIFT_JIS"),
        ("utf-16-le", None, "1: holds a zero byte"),
        ("utf-16-be", "windows-1250", "1: holds a zero byte"),
        ("utf-8", "windows-1252", "is also valid as UTF-8"),
    ],
)
def test_a_file_with_no_mark_is_read_as_declared_or_refused(text, saved_as, declared, expected):
    assert outcome(text.encode(saved_as), encoding=declared).startswith(expected)


@pytest.mark.parametrize("declared", [None, "windows-1251"])
@pytest.mark.parametrize("saved_as", MARKED)
def test_a_mark_outranks_the_declared_encoding(saved_as, declared):
    assert outcome(f"\ufeff{CSV}".encode(saved_as), encoding=declared) == "Plzeň=1"


def test_a_refusal_names_the_key_that_mends_it(tmp_path):
    manifests = Manifests(tmp_path)
    (tmp_path / "r.csv").write_bytes(CSV.encode("cp1250"))
    told = manifests.refusal(prompt="${ref}", for_each="r.csv")
    assert told.startswith("r.csv:2: the text is not UTF-8")
    assert "`for_each: {file: FILE, encoding: " in told
    [task] = manifests.tasks(prompt="${ref}", for_each="{file: r.csv, encoding: windows-1250}")
    assert task.prompt == "Plzeň"


@pytest.mark.parametrize("label", ["ansi", "zlib"])
def test_an_unknown_encoding_is_refused(tmp_path, label):
    told = Manifests(tmp_path).refusal(for_each=f"{{file: r.csv, encoding: {label}}}")
    assert f"for_each.encoding: '{label}' is not an encoding" in told


@pytest.mark.parametrize("saved_as", MARKED)
def test_a_manifest_is_read_by_its_mark(tmp_path, saved_as):
    [task] = Manifests(tmp_path).load(f"\ufeff{MANIFEST}".encode(saved_as))
    assert task.prompt == "Café"


def test_a_manifest_in_another_encoding_is_refused(tmp_path):
    told = Manifests(tmp_path).refusal(MANIFEST.encode("cp1252"))
    assert told.startswith("m.yaml:2: the text is not UTF-8")
