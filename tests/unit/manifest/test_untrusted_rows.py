"""Rows that come from a job's user: what they can reach, their problems, and their size."""

import json
import subprocess
import sys
from datetime import datetime

import pytest

from deskfleet.errors import InputError
from deskfleet.manifest import (
    JobColumn,
    RowFile,
    RowsError,
    SourceRow,
    describe_job,
    dump_rows,
    load_manifest,
    load_rows,
    rebuild_tasks,
)
from deskfleet.manifest.rows import StoredCell

SITE = "https://erp.example"
JOB = {
    "id": "order-${order}",
    "for_each": {"file": "not-there.csv", "group_by": "order"},
    "prompt": "Enter ${order}.",
    "start_url": SITE + "/orders/${order}",
    "egress": {"allow": ["erp.example"]},
    "model": {"provider": "script"},
}
TYPED = {"group_by": "order", "columns": {"due": {"date": "DD.MM.YYYY"}}}


def job(**keys):
    return json.dumps({"version": 1, "tasks": [JOB | keys]})


def script(*steps):
    return {"model": {"provider": "script", "turns": list(steps)}}


def write(**keys):
    return {"writes": [{"name": "w", "match": {"url": SITE + "/o"}, "key": {"o": "1"}} | keys]}


def http(**keys):
    return {"verify": [{"http": {"url": SITE} | keys}]}


def secret(**keys):
    return {"secrets": {"s": {"url": SITE + "/", "field": "f"} | keys}}


@pytest.fixture
def path(tmp_path):
    return tmp_path / "gone.yaml"


def upload(path, text, rows):
    return load_manifest(path, RowFile("C:\\today.csv", rows.encode()), text)


def test_a_row_reaches_no_host_file_secret_or_control(path):
    hosts = ("${x}", "https://${x}/", "https://${x}.erp.example/", SITE + "${x}", SITE + ":${x}/")
    for keys in [
        *({"start_url": url} for url in hosts),
        *(http(url=url) for url in hosts),
        *(script({"action": "navigate", "url": url}) for url in hosts),
        *({key: "${x}"} for key in ("image", "login", "lock", "repeatable", "timezone")),
        *({"egress": {key: ["${x}"]}} for key in ("allow", "deny", "read_only")),
        {"egress": {"resolve": {"erp.example": "${x}"}}},
        {"egress": {"resolve": {"${x}": "127.0.0.1"}}},
        {"inputs": {"a.pdf": "invoices/${x}.pdf"}},
        *({"outputs": [glob]} for glob in ("${x}", "~/${x}", "/home/desk/.${x}/*")),
        {"launch": ["xterm", "${x}"]},
        {"limits": {"usd": "${x}"}},
        {"limits": {"${x}": "5"}},
        {"evidence": {"frames": "${x}"}},
        {"policy": {"preset": "${x}"}},
        {"policy": {"rules": [{"element": "${x}", "then": "allow"}]}},
        {"model": {"provider": "openai", "name": "${x}"}},
        {"model": {"provider": "openai", "name": "m", "system": "${x}"}},
        secret(env="PASSWORD_${x}"),
        secret(file="secrets/${x}"),
        secret(command=["pass", "show", "erp/${x}"]),
        secret(env="A", url=SITE + "/${x}"),
        {"setup": [["cat", "--", "${x}"]]},
        {"teardown": [{"argv": ["true"], "env": {"LD_PRELOAD": "${x}"}}]},
        {"teardown": [{"argv": ["true"], "env": {"ROW_${x}": "1"}}]},
        {"verify": [{"command": ["curl", "${x}"]}]},
        http(headers={"Host": "${x}"}),
        http(body={"method": "${x}"}),
        http(count="${x}", contains="a"),
        http(absent="${x}"),
        script({"action": "${x}"}),
        script({"action": "key", "keys": "${x}"}),
        script({"action": "run_script", "code": "go('${x}')"}),
        script({"action": "upload", "files": ["${x}"]}),
        script({"action": "click", "at": ["${x}", 1]}),
        script({"action": "click", "element": {"role": "${x}"}}),
        script({"each_row": {"action": "key", "keys": "${x}"}}),
        *(write(**{key: "${x}"}) for key in ("scope", "approval", "optional", "name", "kind")),
        write(match={"url": SITE + "/rpc", "fields": {"method": "${x}"}}),
        write(match={"element": "${x}"}),
        write(key={"${x}": "1"}),
        write(rejected={"contains": "${x}"}),
    ]:
        for load in (describe_job, lambda path, text: upload(path, text, "order,x\nA1,1\n")):
            with pytest.raises(InputError, match="a job's rows are untrusted") as caught:
                load(path, job(**keys))
            assert not isinstance(caught.value, RowsError), keys


def test_a_row_gives_data_and_a_job_names_its_columns(path):
    fill = {"action": "fill", "element": {"name": "Qty", "within": "${sku}"}, "value": "${qty}"}
    text = job(
        for_each=TYPED,
        prompt="${due:MM/DD/YYYY} ${rows}",
        lock="order-${order}",
        outputs=["Downloads/${order}.pdf"],
        setup=[{"argv": ["true"], "env": {"ROW_ORDER": "${order}"}}],
        **script({"each_row": fill}),
        **write(key={"o": "${order}"}, require={"each_row": {"qty[${sku}]": "${qty}"}}),
        **http(url=SITE + "?q=${order}", body={"q": "${order}"}, json=[{"o": "${order}"}]),
    )
    shape = describe_job(path, text)
    assert shape.has_writes
    assert shape.columns == (
        JobColumn("order"),
        JobColumn("due", "date", "DD.MM.YYYY"),
        JobColumn("sku"),
        JobColumn("qty"),
    )
    [task] = upload(path, text, "order,due,sku,qty\n@b/c,03.02.2027,X,1\n@b/c,03.02.2027,Y,2").tasks
    assert task.start_url == SITE + "/orders/%40b%2Fc"
    assert task.writes[0].require == {"qty[X]": "1", "qty[Y]": "2"}
    for tasks in ([JOB, JOB], [{"id": "one"}]):
        with pytest.raises(InputError, match="exactly one task with `for_each`"):
            describe_job(path, json.dumps({"version": 1, "tasks": tasks}))


def test_a_row_cannot_widen_the_selector_of_its_lines(path):
    lines = {"selector": "#o-${order} tr", "fields": [{"SKU": "X"}]}
    [task] = upload(path, job(**http(lines=lines)), 'order\n"a,b"\n').tasks
    assert task.verify[0].http.lines.selector == "#o-a\\00002c b tr"


def test_problems_have_their_line_and_column_and_no_path(path):
    def problems(rows, **keys):
        with pytest.raises(RowsError) as caught:
            upload(path, job(**keys), rows)
        assert str(path.parent) not in f"{caught.value} {caught.value.problems}"
        assert len(caught.value.rows) in (0, len(rows.splitlines()) - 1)
        return [problem[:2] for problem in caught.value.problems], caught.value.more

    typing = script({"each_row": {"action": "type", "text": "${sku}"}}) | {"for_each": TYPED}
    day = "03.02.2027"
    rows = f'order,due,sku\nA,{day},X\nA,{day},"X\tY"\nB,31.02.2027,X\n,{day},X\n..,{day},X\n'
    rows += f"C,{day},X\nC,{day},\nD,{day},Secret7{'0' * 13}\n"
    expected = [(3, "sku"), (4, "due"), (5, "order"), (6, "order"), (8, "sku"), (9, "sku")]
    assert problems(rows, **typing) == (expected, False)
    assert problems("order,x\nA,1\n", **typing) == ([(1, "due"), (1, "sku")], False)
    assert problems("order\nA\nA\n", for_each={}) == ([(3, "order")], False)
    assert problems("") == ([(None, None)], False)
    found, more = problems("order,x\n" + ",1\n" * 5000)
    assert (len(found), more) == (200, True)


def test_stored_rows_are_corrected_and_made_into_tasks_again(path):
    text = job(for_each=TYPED, prompt="${due} ${rows}", repeat=2)
    rows = "order,due,sku\nA,03.02.2027,X\nB,03.02.2027,Y\nA,03.02.2027,Z\n"
    first, last = upload(path, text, rows).provenance["order-A#2"].rows
    due = StoredCell("3-Feb-27", datetime(2027, 2, 3), "d-mmm-yy")
    last = last._replace(cells=(("order", "A"), ("due", due), ("sku", "é")))
    stored = load_rows(dump_rows([first, last]))
    assert [(row.line, row.position) for row in stored] == [(2, 0), (4, 2)]
    [(task, origin)] = rebuild_tasks(path, {"order-A#2": stored}, text).values()
    assert (task.id, origin.rows) == ("order-A#2", (first, last))
    assert task.prompt.endswith('2. {"order": "A", "sku": "é"}\n')
    moved = last._replace(cells=(("order", "B"), *last.cells[1:]))
    with pytest.raises(RowsError, match="Line 4, order: is 'B', but 'A' on line 2"):
        rebuild_tasks(path, {"order-A#2": (first, moved)}, text)
    assert load_rows('[["order", "A"]]', 7) == (SourceRow((("order", "A"),), None, 7),)


OVERSIZED = """
import resource, sys
from pathlib import Path
from deskfleet.manifest import RowFile, RowsError, load_manifest
resource.setrlimit(resource.RLIMIT_DATA, (600 << 20,) * 2)
resource.setrlimit(resource.RLIMIT_CPU, (30, 30))
for start, part, times, end in [
    (b"[", b"{},", 20_000_000, b"{}]"),
    (b'[{"order": "A", "lines": [', b"[],", 20_000_000, b"[]]}]"),
    (b'{"order": "', b"x", 60_000_000, b'"}'),
    (b"", b"[", 60_000_000, b"]"),
    (b"", b'{"a":', 12_000_000, b"}"),
    (b'{"order": "A", "lines": [', b"{},", 300_000, b"{}]}"),
    (b'{"' + b"x" * 500_000 + b'": [{', b'"a":1,', 80_000, b'"a":1}], "order": ".."}'),
]:
    try:
        load_manifest(Path("job.yaml"), RowFile("a.json", start + part * times + end), sys.argv[1])
    except RowsError as error:
        print(error.problems[0].cause)
"""


def test_oversized_json_is_refused_under_a_cap_on_cpu_time_and_memory():
    command = [sys.executable, "-c", OVERSIZED, job()]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    assert done.stdout.splitlines() == [
        "has more than 200,000 rows",
        *["this object is longer than 1,048,576 characters"] * 2,
        "a row must be an object",
        "is nested too deeply",
        "has 300,001 lines, and must have from 1 to 500",
        "`..` would lead to another page",
    ], done.stderr
