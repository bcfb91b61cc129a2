"""Typed columns in a manifest: its errors, its ids and groups, and its stored tasks."""

import pytest

from deskfleet.manifest import Task, load_manifest
from tests.support.manifests import Manifests
from tests.support.typed import stored

GERMAN = '{due: {date: DD.MM.YYYY}, price: {number: "1.234,5"}}'
WRITE = """[{name: pay, match: {url: "http://app.example/pay/${due:%s}"}, key: {due: "${due:%s}"},
  receipt: {command: {argv: [./has, "${due}"], json: {price: "${price}"}}}}]"""


@pytest.fixture
def manifests(tmp_path):
    return Manifests(tmp_path)


def rows(manifests, *lines, columns=GERMAN, more=""):
    (manifests.folder / "rows.csv").write_text("\n".join(lines))
    return f"{{file: rows.csv, columns: {columns}{more}}}"


def test_every_row_is_checked_by_line_even_in_an_unused_column(manifests):
    source = rows(manifests, "due;price", "31.02.2027;1", "1.2.2027;1", "1.2.27;(5)", "2.2.2027;")
    refusal = manifests.refusal(id='"${due}"', for_each=source)
    assert "rows.csv:2" in refusal
    assert "no day of the calendar" in refusal
    assert "in brackets" in refusal
    assert "rows.csv:3" not in refusal


def test_formats_follow_the_tasks_locale(manifests):
    source = rows(manifests, "Due;Price", "3.3.2027;1.234,5")
    prompt = '"${due} ${due:D. MMMM YYYY} ${price} ${price:$1,234.50}"'
    [task] = manifests.tasks(prompt=prompt, locale="de-DE", for_each=source)
    assert task.prompt == "2027-03-03 3. März 2027 1234.5 $1,234.50"
    refusal = manifests.refusal(prompt='"${price:1,234}"', for_each=source)
    assert "rows.csv:2" in refusal
    assert "would round 1234.5" in refusal


def test_a_format_needs_a_type_but_a_name_may_have_a_colon(manifests):
    source = rows(manifests, "due;Date: DD.MM.YYYY", "3.2.2027;soon", columns="{}")
    assert manifests.tasks(prompt='"${Date: DD.MM.YYYY}"', for_each=source)[0].prompt == "soon"
    assert "`due` has no type" in manifests.refusal(prompt='"${due:M/D/YYYY}"', for_each=source)


@pytest.mark.parametrize(
    ("form", "cause"),
    [
        ("{date: DD.MM.YY}", "four-digit year"),
        ("{date: YYYYMD}", "two ways"),
        ("{}", "incomplete"),
        ("date", "like `{date: DD.MM.YYYY}`"),
        ("{number: 1.234,5}", "Put quotes around it"),
        ("{date: D.M.YYYY}, Due: {date: M.D.YYYY}", "the same column as `due`"),
    ],
)
def test_a_form_that_cannot_be_read_with_certainty_is_refused(manifests, form, cause):
    source = rows(manifests, "due", "3.2.2027", columns=f"{{due: {form}}}")
    assert cause in manifests.refusal(for_each=source)


def test_a_json_number_is_not_read_by_the_form(manifests):
    (manifests.folder / "r.json").write_text('[{"due": "2027-02-03", "price": 1.234}]')
    [task] = manifests.tasks(prompt='"${price}"', for_each=f"{{file: r.json, columns: {GERMAN}}}")
    assert task.prompt == "1.234"


def test_ids_and_groups_go_by_value(manifests):
    lines = "due;price", "3.2.2027;5", "03.02.2027;5,00"
    assert "duplicate id" in manifests.refusal(id='"${due}"', for_each=rows(manifests, *lines))
    grouped = rows(manifests, *lines, more=", group_by: due")
    assert [t.id for t in manifests.tasks(id='"${due} ${price}"', for_each=grouped)] == [
        "2027-02-03 5"
    ]


def test_two_spellings_are_one_task_with_one_lock(manifests):
    def load(cell, form, format_):
        columns = f"{{due: {{date: {form}}}, price: {{number: 1234.5}}}}"
        manifests.tasks(
            id=f'"${{due:{format_}}}"',
            egress="{allow: [app.example]}",
            writes=" ".join((WRITE % (format_, format_)).split()),
            for_each=rows(manifests, "due;price", f"{cell};5", columns=columns),
        )
        manifest = load_manifest(manifests.path)
        [task] = manifest.tasks
        assert stored(task).model_dump_json() == task.model_dump_json()
        origin = manifest.provenance[task.id]
        return origin.identity(task), origin.lock(task)

    assert load("3.2.2027", "D.M.YYYY", "DD.MM.YYYY") == load("2/3/2027", "M/D/YYYY", "YYYYMMDD")


def test_an_untyped_task_is_stored_as_plain_text(manifests):
    [task] = manifests.tasks([{"a": "1"}], verify='[{page: {contains: "${a}"}}]')
    assert '"contains":"1"' in task.model_dump_json()
    assert Task.model_validate_json(task.model_dump_json()) == task
