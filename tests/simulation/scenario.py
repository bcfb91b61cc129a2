"""Runs one seeded scenario: a home, a faulty site, and the commands of an unattended night."""

import asyncio
import csv
import json
import math
import random
import signal
import sqlite3
from collections import defaultdict
from contextlib import closing, suppress
from itertools import takewhile
from pathlib import Path

import yaml

from deskfleet.operations.kill_switch import kill
from deskfleet.settings import Settings
from deskfleet.store import Store
from tests.simulation.guest import destroy_sandbox
from tests.simulation.oracle import SimulationResults, evaluate
from tests.simulation.rows import LATE_COMMIT, HostFault, draw_expiring_rows, draw_rows
from tests.simulation.runner import SAFEGUARDS, run_command
from tests.simulation.site import PASSWORD, TOKEN, OrderSite
from tests.support.fork_server import processes

_DIED_AT_A_COMMIT = "runner got SIGKILL at a commit"
_CONFIG = {
    "timeouts": {"late_commit": LATE_COMMIT, "held": 2, "poll": 0.1},
    "outage": {"first_pause": 0.02, "longest_pause": 0.1, "patience": 60},
    "admission": {"cpu_overcommit": 64, "memory_overcommit": 64, "spare_memory_mib": 0},
    "pool": {"size": 0},
}
_PARALLEL = "6"
_MAX_RESUMES = 30
_HUNG_SECONDS = 240


async def simulate(folder, seeds, rows=60, *, faults=math.inf, at_once=1):
    """Runs a scenario for each seed, and starts no more once `faults` have been injected."""
    results = SimulationResults()
    waiting = takewhile(lambda _: results.faults.total() < faults, seeds)

    async def one_after_another():
        for seed in waiting:
            results.add(await Scenario(folder / str(seed), seed, draw_rows(seed, rows)).run())

    await asyncio.gather(*(one_after_another() for _ in range(at_once)))
    return results


async def simulate_unguarded(folder):
    """Runs a scenario with each safeguard off in turn, as duplicates would hide false results."""
    results = SimulationResults()
    scenarios = [Scenario(folder / guard, 12, draw_rows(12, 30), guard) for guard in SAFEGUARDS]
    for each in await asyncio.gather(*(scenario.run() for scenario in scenarios)):
        results.add(each)
    return results


async def simulate_expiries(folder, seed, rows):
    """Runs a manifest once, with no `retry`, while nothing goes wrong but its login's session."""
    return await Scenario(folder, seed, draw_expiring_rows(seed, rows)).run_once()


class Scenario:
    """The commands and faults of one seed."""

    def __init__(self, home, seed, rows, disabled=None):
        self._home = home
        self._seed = seed
        self._rng = random.Random(seed)
        self._rows = rows
        self._disabled = disabled
        self._site = OrderSite(self._rows, self._inject_host_fault)
        self._settings = Settings(home=home, cache=home)
        self._log = home / "output.log"
        self._runners = {}
        """Those that are alive, and the signal that each has been sent."""
        self._stalls = []
        self._crashes = []

    async def run(self):
        """Runs the manifest, for an odd seed twice at once. Then reruns and resumes it."""
        async with self._site.serving() as port:
            run = "run", str(self._write_files(port)), "--backend", "container"
            with Store(self._settings) as self._store:
                await self._finish([run] * (1 + self._seed % 2))
                self._site.between_runs()
                batches = await self._finish([run])
                self._site.stop_faults()
                await asyncio.gather(*(self._command("resume", each) for each in batches))
                await asyncio.gather(*self._stalls)
                runs = self._store.runs.list_all(finished_too=True)
        return self._evaluate(runs)

    async def run_once(self):
        """One row at a time, so that each meets only its own faults."""
        async with self._site.serving() as port:
            manifest = self._write_files(port, retry={"times": 0})
            await self._command("run", str(manifest), "--backend", "container", parallel="1")
        with Store(self._settings) as store:
            return self._evaluate(store.runs.list_all(finished_too=True))

    def _evaluate(self, runs):
        if "Traceback" in (output := self._log.read_text()):
            self._crashes.append(output[output.index("Traceback") :][:4000])
        return evaluate(self._seed, self._site, runs, self._crashes)

    async def _finish(self, commands):
        """Resumes the commands' batches until each row has had its turn, and returns their ids."""
        earlier, batches = {run.batch for run in await self._runs()}, set()
        for _ in range(_MAX_RESUMES):
            await asyncio.gather(*(self._command(*each, may_die=True) for each in commands))
            runs = [run for run in await self._runs() if run.batch not in earlier]
            if not (batches := {run.batch for run in runs}):  # it died before it stored one
                continue
            commands = [("resume", each) for each in sorted(batches) if self._is_cut_short(each)]
            if not commands:
                return batches
        self._crashes.append(f"{_MAX_RESUMES} resumes did not finish {batches}")
        return batches

    def _is_cut_short(self, batch):
        statuses = {run.status for run in self._store.runs.latest(batch)}
        return bool(statuses & {"queued", "running", "interrupted"})

    async def _runs(self):
        return await asyncio.to_thread(self._store.runs.list_all, finished_too=True)

    async def _command(self, *args, may_die=False, parallel=_PARALLEL):
        dies = may_die and self._rng.random() < 0.25
        fatal_commit = self._rng.randint(1, 10 * len(self._rows)) if dies else None
        args = *args, "--parallel", parallel
        arguments = self._home, self._log, args, self._disabled, fatal_commit
        runner = processes.Process(target=run_command, args=arguments, daemon=True)
        runner.start()
        self._runners[runner] = None
        if not await _has_ended(runner, _HUNG_SECONDS * (3 if parallel == "1" else 1)):
            self._crashes.append(f"`{' '.join(args)}` hung")
            self._signal(runner, signal.SIGKILL)
        runner.join()
        sent = self._runners.pop(runner)
        if runner.exitcode == -signal.SIGKILL and dies and sent != signal.SIGKILL:
            self._site.injected[_DIED_AT_A_COMMIT] += 1
        elif runner.exitcode not in (0, 1, *((130, -sent) if sent else ())):
            log_tail = self._log.read_text()[-500:]
            self._crashes.append(f"`{' '.join(args)}` exited with {runner.exitcode}: {log_tail}")
        runner.close()

    async def _inject_host_fault(self, fault, order):
        """Whether the fault was injected. The site's answer then races with its effects."""
        injected = await self._cause(fault, order)
        await asyncio.sleep(order.row.rng.choice([0, 0.01, 0.2]))
        return injected

    async def _cause(self, fault, order):
        match fault:
            case HostFault.SANDBOX_DIES:
                return destroy_sandbox(order.keeper)
            case HostFault.RUN_KILLED:
                killed = await asyncio.to_thread(self._kill_run, order.row.ref)
                if killed:
                    destroy_sandbox(order.keeper)
                return killed
            case HostFault.DATABASE_STALLS:
                return await self._stall(order.row.rng.uniform(0.25, 0.6))
        number = signal.SIGKILL if fault is HostFault.RUNNER_DIES else signal.SIGTERM
        unsignalled = [each for each, sent in self._runners.items() if not sent and each.is_alive()]
        if unsignalled:
            self._signal(order.row.rng.choice(unsignalled), number)
        return bool(unsignalled)

    def _signal(self, runner, number):
        self._runners[runner] = number
        runner.kill() if number == signal.SIGKILL else runner.terminate()

    def _kill_run(self, task):
        store = self._store
        running = [
            run for run in store.runs.list_all() if (run.task, run.status) == (task, "running")
        ]
        return any(kill(store, self._settings, "by the seed", run=run.id) for run in running)

    async def _stall(self, seconds):
        """Takes the write lock, and keeps it beyond the site's answer."""
        path = self._home / "deskfleet.db"
        database = sqlite3.connect(path, _HUNG_SECONDS, check_same_thread=False)
        await asyncio.to_thread(database.execute, "BEGIN IMMEDIATE")

        async def hold():
            with closing(database):
                await asyncio.sleep(seconds)

        self._stalls.append(asyncio.create_task(hold()))
        return any(each.is_alive() for each in self._runners)

    def _write_files(self, port, **defaults):
        """Returns the manifest, which has the kinds of task that have rows."""
        home, by_kind = self._home, defaultdict(list)
        home.mkdir(parents=True)
        (home / "config.yaml").write_text(yaml.safe_dump(_CONFIG))
        (home / "password.txt").write_text(PASSWORD)
        (home / "token.txt").write_text(TOKEN)
        for row in self._rows:
            by_kind[row.kind].append(row.cells)
        for kind, rows in by_kind.items():
            with (home / f"{kind}.csv").open("w", newline="") as file:
                csv.writer(file).writerows([rows[0], *(each.values() for each in rows)])
        text = Path(__file__).with_name("orders.yaml").read_text().replace("PORT", str(port))
        manifest = yaml.safe_load(text)
        manifest["defaults"] |= defaults
        manifest["tasks"] = [
            task for task in manifest["tasks"] if (home / task["for_each"]).exists()
        ]
        (home / "orders.yaml").write_text(json.dumps(manifest))
        return home / "orders.yaml"


async def _has_ended(process, seconds):
    loop, ended = asyncio.get_running_loop(), asyncio.Event()
    loop.add_reader(process.sentinel, ended.set)
    with suppress(TimeoutError):
        await asyncio.wait_for(ended.wait(), seconds)
    loop.remove_reader(process.sentinel)
    return ended.is_set()
