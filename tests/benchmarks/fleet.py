"""`submit` and one `worker`, on Temporal and PostgreSQL, with a small batch and a large one."""

import os
from dataclasses import dataclass

from tests.benchmarks._home import Home
from tests.benchmarks._measure import Measure, Series
from tests.benchmarks._scaling import AT_ONCE, IDLE, Usage, growth, sizes
from tests.support import postgres
from tests.support.leftovers import descendants
from tests.support.temporal import TemporalServer

_SERVERS = {"PostgreSQL": "postgres", "Temporal": "temporal"}


@dataclass(frozen=True)
class _Batch:
    worker: Usage
    servers: dict[str, float]
    """Milliseconds of CPU for each task."""


def measures(folder, quick):
    few, many = sizes(quick)
    small, large = (batch(folder / str(tasks), tasks) for tasks in (few, many))
    yield from growth("worker", small.worker, large.worker)
    for name, cpu in large.servers.items():
        baseline = Series([small.servers[name]], f"{few:,} tasks")
        yield Measure(f"{name}, {many:,} tasks: CPU per task", "ms", Series([cpu]), baseline)


def batch(folder, tasks):
    with postgres.running() as database, TemporalServer() as temporal:
        home = Home(folder, database.new_database(), DESKFLEET_TEMPORAL_ADDRESS=temporal.address)
        usage, backend = folder / "usage.json", ("--backend", "container")
        before = {name: _cpu_ms(program) for name, program in _SERVERS.items()}
        with home.started(usage, "worker", *backend, "--slots", AT_ONCE, module=IDLE):
            home.run("submit", home.manifest(tasks), *backend, "--wait")
        spent = {name: (_cpu_ms(_SERVERS[name]) - then) / tasks for name, then in before.items()}
        return _Batch(Usage.read(usage, home, tasks), spent)


def _cpu_ms(program):
    """Of the servers that this process started, with their children that have ended."""
    ticks = 0
    for process in descendants(os.getpid()):
        if process.name.startswith(program):
            ticks += sum(map(int, process.read("stat").rpartition(")")[2].split()[11:15]))
    return ticks * 1000 / os.sysconf("SC_CLK_TCK")
