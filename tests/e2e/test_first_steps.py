"""A newcomer's first batch: `init`, the command that it suggests, and Tab in a real bash."""

import os
import shlex
import subprocess
import sys
from pathlib import Path

# The script is printed by a child of bash, since the shell is told by the parent process.
_PRESS_TAB = """
eval "$(deskfleet --show-completion)"
handler=$(complete -p deskfleet); handler=${handler#*-F }
for line in "$@"; do
    read -ra COMP_WORDS <<< "$line"
    [[ $line == *" " ]] && COMP_WORDS+=("")
    COMP_CWORD=$((${#COMP_WORDS[@]} - 1))
    ${handler%% *} deskfleet
    echo "${COMPREPLY[*]}"
done
"""


def completions(deskfleet, *lines):
    path = f"{Path(sys.executable).parent}:{os.environ['PATH']}"
    done = subprocess.run(
        ["bash", "--norc", "-c", _PRESS_TAB, "bash", *(f"deskfleet {line}" for line in lines)],
        env=os.environ | deskfleet.env | {"PATH": path},
        capture_output=True,
        text=True,
    )
    assert (done.returncode, done.stderr) == (0, "")
    return dict(zip(lines, map(str.split, done.stdout.splitlines()), strict=True))


def test_the_first_manifest_is_verified_and_its_ids_complete(deskfleet, image, tmp_path):
    made = deskfleet.json("init", tmp_path / "my work")
    assert shlex.split(made["run"])[:3] == ["deskfleet", "run", made["manifest"]]
    result = deskfleet.json("run", made["manifest"], "--backend", deskfleet.backend, "--limit", 1)
    (run,) = result["runs"]
    assert (run["task"], run["status"]) == ("note-007", "verified")

    expected = {
        "va": ["validate"],
        "image b": ["build"],
        "run --dr": ["--dry-run"],
        "run --backend c": ["container"],
        "show ": [result["batch"], run["id"]],
        "audit verify r-": [run["id"]],
        "ps --batch b": [result["batch"]],
    }
    assert completions(deskfleet, *expected) == expected
