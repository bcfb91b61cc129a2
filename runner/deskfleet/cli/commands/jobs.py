"""The `jobs` commands, which publish manifests for others to run."""

from dataclasses import asdict
from typing import Annotated

import typer

from deskfleet.cli._options import BackendName, JsonOption, ManifestArgument
from deskfleet.cli._output import (
    format_time,
    new_table,
    one_line,
    print_json,
    print_stdout,
    print_table,
)
from deskfleet.operations.identity import current_operator
from deskfleet.settings import load_settings
from deskfleet.store import Job, Store

jobs = typer.Typer(
    no_args_is_help=True,
    help="""Publish manifests as jobs, which the console and its API run on others' rows.

    Example: deskfleet jobs publish orders orders.yaml
    """,
)

_NameArgument = Annotated[str, typer.Argument(metavar="NAME", help="The job's name.")]


@jobs.command()
def publish(
    name: _NameArgument,
    manifest: ManifestArgument,
    description: Annotated[
        str | None, typer.Option(metavar="TEXT", help="For those who run it.")
    ] = None,
    backend: Annotated[
        BackendName | None, typer.Option(help="container needs no KVM. At first, firecracker.")
    ] = None,
    parallel: Annotated[
        int | None, typer.Option(min=1, max=1000, metavar="N", help="Tasks at a time. At first, 1.")
    ] = None,
    webhook: Annotated[
        str | None, typer.Option(metavar="URL", help="Send each row's result here, or with '' not.")
    ] = None,
    secret_env: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="The variable of serve that holds the webhook's secret."),
    ] = None,
    as_json: JsonOption = False,
) -> None:
    """Check a manifest, and publish a copy of it. Publishing again keeps the options.

    Example: deskfleet jobs publish orders orders.yaml --parallel 4
    """
    from deskfleet.jobs import JobOptions
    from deskfleet.jobs import publish as publish_job

    values = {
        "description": description,
        "backend": backend,
        "parallel": parallel,
        "webhook": webhook,
        "secret_env": secret_env,
    }
    given = {option: value for option, value in values.items() if value is not None}
    options = JobOptions.model_validate(given | ({"webhook": None} if webhook == "" else {}))
    with Store(settings := load_settings()) as store:
        job = publish_job(store, settings, name, manifest, options, current_operator())
    if as_json:
        print_json(_job_as_json(job))
    else:
        print_stdout(f"Published {job.name}, which needs: {one_line(', '.join(job.columns))}.")
        print_stdout(f"It runs on {job.backend}, {job.parallel} at a time.")
        if job.webhook:
            print_stdout(f"Results go to its webhook. Give `deskfleet serve` {job.secret_env}.")
        print_stdout(f"Let someone run it: deskfleet tokens create NAME --role run --job {name}")


@jobs.command("list")
def list_jobs(as_json: JsonOption = False) -> None:
    """List the published jobs.

    Example: deskfleet jobs list
    """
    with Store(load_settings()) as store:
        listed = store.jobs.list_all()
    if as_json:
        print_json({"jobs": [_job_as_json(job) for job in listed]})
    elif listed:
        table = new_table("Name", "Description", "Manifest", "Published", "By")
        for job in listed:
            cells = job.name, job.description, job.path, format_time(job.published), job.by
            table.add_row(*map(one_line, cells))
        print_table(table)
    else:
        print_stdout("There is no job. Publish one: deskfleet jobs publish NAME MANIFEST")


@jobs.command()
def remove(name: _NameArgument, as_json: JsonOption = False) -> None:
    """Let no more of a job's batches start. Those that it has go on.

    Example: deskfleet jobs remove orders
    """
    with Store(load_settings()) as store:
        job = store.jobs.remove(name)
    if as_json:
        print_json(_job_as_json(job))
    else:
        print_stdout(f"Removed {job.name}.")


def _job_as_json(job: Job) -> dict[str, object]:
    """Without the webhook's address, which may hold a secret."""
    fields = {name: value for name, value in asdict(job).items() if name != "text"}
    return fields | {"webhook": job.webhook is not None}
