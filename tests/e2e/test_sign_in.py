"""A login's own run in a real browser, whose page is not done when its script is."""

import json
import os
import subprocess
import sys
import time
from pathlib import Path

from tests.support.login_sites import URL, LoginSite

LANDING = """<!doctype html><title>Wait</title><meta http-equiv=refresh content="1;url=/app">"""
APP = """<!doctype html><title>App</title><script>
fetch("/profile").then(r => r.json()).then(p => localStorage.setItem("branch", p.branch))
</script>"""
BRANCH = """<!doctype html><title>Branch</title><body><script>
document.write("At " + localStorage.getItem("branch"))</script>"""


def slow_profile(_):
    time.sleep(1.5)
    return {"branch": "Leeds"}


def test_the_state_is_read_after_the_last_redirect_and_call(deskfleet, tmp_path):
    task = {
        "start_url": f"{URL}/branch",
        "writes": None,
        "model": {"provider": "script"},
        "verify": [{"page": {"contains": "At Leeds"}}],
    }
    with LoginSite() as site:
        site.routes |= {"/new": LANDING, "/app": APP, "/profile": slow_profile, "/branch": BRANCH}
        manifest = site.manifest(tmp_path, rows=1, task=task)
        watched = [sys.executable, "-m", "tests.support.loop_watch", waits := tmp_path / "waits"]
        done = subprocess.run(
            [*watched, "run", manifest, "--backend", deskfleet.backend, "--json"],
            env=os.environ | deskfleet.env | site.env,
            cwd=Path(__file__).parents[2],
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
        )
    assert done.returncode == 0, done.stdout + done.stderr
    assert not waits.read_text(), "nothing on the event loop waits for the disk or the database"
    result = json.loads(done.stdout)
    assert [(run["task"], run["status"]) for run in result["runs"]] == [("A-001", "verified")]
    assert [(run["task"], run["status"]) for run in result["logins"]] == [
        ("login:desk", "verified")
    ]
