"""Tasks for tests that are not about the manifest."""

from deskfleet.manifest import Task

TERMINAL = ["xterm", "-maximized"]
"""It paints far sooner than the browser."""


def script(*turns):
    return {"provider": "script", "turns": list(turns)}


def waiting(name, seconds=200):
    """An entry of a manifest that stays busy until something stops it."""
    return {"id": name, "model": script({"action": "wait", "seconds": seconds})}


def make_task(**fields):
    basics = {"id": "t", "prompt": "Do it.", "launch": TERMINAL, "model": script({"say": "Done."})}
    return Task.model_validate(basics | fields)
