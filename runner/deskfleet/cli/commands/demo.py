"""The `demo` command."""

import os
from pathlib import Path
from typing import Annotated

import typer

from deskfleet.cli._options import BackendName, JsonOption
from deskfleet.cli._output import print_stderr
from deskfleet.manifest import load_manifest
from deskfleet.settings import load_settings

_CORES_PER_SANDBOX = 2
_MAX_PARALLEL = 2


def demo(
    backend: Annotated[
        BackendName | None, typer.Option(help="The default is the best that works here.")
    ] = None,
    model: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="A Claude or GPT model to use instead of the script."),
    ] = None,
    as_json: JsonOption = False,
) -> None:
    """Run a small batch against a bundled back office. It needs no API key.

    Example: deskfleet demo --model claude-sonnet-5-6
    """
    from deskfleet.cli._foreground import RunOptions, run_batch
    from deskfleet.demo import DemoRun, start_servers, summarize_demo, write_demo_manifest
    from deskfleet.doctor import best_backend
    from deskfleet.report import write_report
    from deskfleet.store import Store

    settings = load_settings()
    chosen, why = (backend, "You asked for it.") if backend else best_backend(settings)
    parallel = max(1, min(_MAX_PARALLEL, len(os.sched_getaffinity(0)) // _CORES_PER_SANDBOX))
    with start_servers() as servers:
        manifest = write_demo_manifest(settings.home, servers, model)
        print_stderr(f"Backend: {chosen}. {why}")
        if model is None:
            print_stderr(
                "The turns are scripted: no model is called. `--model NAME` uses a real one."
            )
        else:
            print_stderr(f"The turns come from {model}, and are billed to your API key.")
        print_stderr(f"Manifest: {manifest}")
        options = RunOptions(parallel, as_json, learn=True)
        result = run_batch(
            load_manifest(manifest), settings, options, backend=chosen, dry_run=False
        )
    runs = [
        DemoRun(run.task, run.status, Path(run.dir) if run.dir else None, run.driver)
        for run in result.runs
    ]
    with Store(settings) as store:
        learnt = [each.text for each in store.routines.of_batch(result.batch).values() if each.text]
        ledger = store.writes.list_all()
        summary = summarize_demo(servers, runs, ledger, learnt, scripted=model is None)
        report = write_report(store, settings, store.batches.find(result.batch))
    print_stderr("\n" + "\n".join(summary.lines))
    print_stderr(f"\nThe report, with a replay of each run: {report.html}")
    raise typer.Exit(result.exit_code or int(not summary.as_promised))
