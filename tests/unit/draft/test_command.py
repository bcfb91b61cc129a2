"""`deskfleet draft` refuses bad input before anything boots, or any row is entered."""

import pytest

URL = "https://erp.example/orders"
MODEL = "--model", "claude-sonnet-5-6"


@pytest.mark.parametrize(
    "arguments, message",
    [
        (["erp.example"], "not an http or https URL"),
        (["https://ann:pw@erp.example/"], "a password in it"),
        ([f"{URL}?csrf_token=abc"], "looks like a token"),
        ([f"{URL};jsessionid=abc"], "looks like a token"),
        (["http://127.0.0.1:8000/"], "not a public address"),
        ([URL, "--resolve", "erp.example"], "erp.example=127.0.0.1:8000"),
        ([URL, "--key", "colour"], "Its columns are: Order, Item"),
        ([URL, "--key", "order"], "pass --group-by"),
        ([URL, "--row", "3"], "has 2 rows"),
        ([URL, "--encoding", "klingon"], "is not an encoding"),
        ([URL, "--out", "taken.yaml"], "pass --force"),
        ([URL, "--out", "other.yaml"], "other.routine.yaml exists already"),
        ([URL, "--out", "rows.csv", "--force"], "the draft's own inputs"),
        ([URL, "--out", "nowhere/rows.yaml"], "cannot be written"),
        ([URL, "--ca", "missing.pem"], "missing.pem"),
        ([URL, "--prompt", "Enter ${colour}"], "colour"),
        ([URL, *MODEL, "--prompt", "Enter it."], "--password-env"),
        ([URL, *MODEL, "--no-login"], "has no prompt"),
    ],
)
def test_bad_input(deskfleet, tmp_path, arguments, message):
    files = {"rows.csv": "Order,Item\nA-1,Rope\nA-1,Nut\n", "taken.yaml": "mine"}
    for name, text in (files := files | {"other.routine.yaml": "mine"}).items():
        (tmp_path / name).write_text(text)
    given = ["--rows", "rows.csv", "--out", "rows.yaml", *arguments]
    paths = [tmp_path / each if each.endswith((".csv", ".yaml")) else each for each in given]
    done = deskfleet("draft", *paths)
    assert done.returncode == 2 and message in done.stderr, done.stderr
    assert "really be entered" not in done.stderr
    assert {each.name: each.read_text() for each in tmp_path.glob("*.*")} == files
