"""`resume`, after a full disk and after a dry run."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

from tests.support.tasks import script

DONE = script({"say": "Done."})

ON_A_SMALL_DISK = """
mount -t tmpfs -o size=16m,mode=700 tmpfs "$DESKFLEET_HOME"
echo '{timeouts: {held: 0}, admission: {spare_disk_mib: 4}}' > "$DESKFLEET_HOME/config.yaml"
"$@" || echo "exit $?" >&2
rm "$DESKFLEET_HOME/filler"
cp -a "$DESKFLEET_HOME" "$DESKFLEET_HOME.kept"
"""


def test_a_full_disk_stops_new_work_and_the_batch_resumes_whole(deskfleet, terminals, monkeypatch):
    home = deskfleet.home
    fill = [["fallocate", "-l", "13M", f"{home}/filler"]]
    manifest = terminals({"id": "a", "teardown": fill}, {"id": "b"}, model=DONE)
    monkeypatch.setenv("DESKFLEET_HOME", str(home))
    run = [sys.executable, "-m", "deskfleet", "run", manifest, "--json"]
    command = ["unshare", "--mount", "sh", "-ec", ON_A_SMALL_DISK, "sh", *run]
    done = subprocess.run(
        [*command, "--backend", deskfleet.backend], capture_output=True, text=True, check=True
    )
    first = json.loads(done.stdout)
    assert [run["status"] for run in first["runs"]] == ["unverified", "queued"]
    assert "paused because the disk is full" in done.stderr
    assert done.stderr.endswith("exit 1\n")

    shutil.rmtree(home)
    Path(f"{home}.kept").rename(home)
    second = deskfleet.json("resume", first["batch"])
    assert second["runs"][0] == first["runs"][0]
    assert second["runs"][1]["status"] == "unverified"
    assert deskfleet.json("resume", first["batch"]) == second


def test_a_dry_run_is_resumed_as_one(deskfleet, terminals):
    write = {"name": "press", "match": {"region": [0, 0, 200, 200]}, "key": {"id": "1"}}
    task = {
        "id": "t",
        "writes": [write],
        "model": script({"action": "click", "at": [100, 100]}),
    }
    (deskfleet.home / "config.yaml").write_text("timeouts: {held: 0}")
    deskfleet("pause", "--all")
    first = deskfleet.run(terminals(task), "--dry-run", code=1)["t"]
    assert first["status"] == "queued"
    deskfleet("unpause", "--all")
    done = deskfleet("resume", first["batch"])
    assert "t would send press" in done.stdout, done.stdout + done.stderr
