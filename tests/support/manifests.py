"""Manifests written as text, since their spelling and line numbers are what is under test."""

import json
from textwrap import dedent

import pytest

from deskfleet.errors import InputError
from deskfleet.manifest import load_manifest

_DEFAULTS = {"id": "one", "prompt": "Go.", "model": "{provider: script}", "launch": "[xterm]"}


class Manifests:
    def __init__(self, folder):
        self.folder = folder
        self.path = folder / "m.yaml"

    def load(self, text):
        self.path.write_bytes(text if isinstance(text, bytes) else dedent(text).encode())
        return load_manifest(self.path).tasks

    def tasks(self, rows=None, **keys):
        """Each key's YAML is on a line of its own, from line 3."""
        if rows is not None:
            (self.folder / "rows.json").write_text(json.dumps(rows))
            keys["for_each"] = "rows.json"
        lines = "\n    ".join(f"{key}: {value}" for key, value in keys.items())
        defaults = ", ".join(f"{key}: {value}" for key, value in _DEFAULTS.items())
        return self.load(f"version: 1\ntasks:\n  - {lines}\ndefaults: {{{defaults}}}\n")

    def refusal(self, text=None, **keys):
        with pytest.raises(InputError) as caught:
            self.tasks(**keys) if text is None else self.load(text)
        return str(caught.value).replace(f"{self.folder}/", "")
