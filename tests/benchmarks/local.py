"""`deskfleet run` on SQLite, with a small batch and one ten times as large."""

from tests.benchmarks._home import Home
from tests.benchmarks._scaling import AT_ONCE, IDLE, Usage, growth, sizes


def measures(folder, quick):
    return growth("run", *(_batch(Home(folder / str(tasks)), tasks) for tasks in sizes(quick)))


def _batch(home, tasks):
    usage = home.folder / "usage.json"
    options = "--backend", "container", "--parallel", AT_ONCE, "--json"
    home.run(usage, "run", home.manifest(tasks), *options, module=IDLE)
    return Usage.read(usage, home, tasks)
