"""Checks a manifest, and publishes a copy of it as a job."""

import re
from pathlib import Path
from typing import Annotated, Literal

from pydantic import BaseModel, Field, ValidationError

from deskfleet.errors import InputError
from deskfleet.manifest import describe_job
from deskfleet.manifest.parse.bounds import MAX_MANIFEST_BYTES
from deskfleet.manifest.parse.errors import ManifestError
from deskfleet.manifest.parse.files import decode, read_bytes
from deskfleet.scheduler.preflight import ready_backend
from deskfleet.settings import Settings, WebhookSettings
from deskfleet.store import Job, JobDefinition, Store

_VARIABLE = re.compile(r"[A-Za-z_][A-Za-z0-9_]*")


class JobOptions(BaseModel):
    """How a job runs. An option that is left out stays as it was last published."""

    description: str = ""
    backend: Literal["firecracker", "container"] = "firecracker"
    parallel: Annotated[int, Field(ge=1, le=1000)] = 1
    webhook: str | None = None
    secret_env: str = "DESKFLEET_WEBHOOK_SECRET"


def publish(
    store: Store, settings: Settings, name: str, path: Path, given: JobOptions, by: str
) -> Job:
    """Adds or replaces a job. A later edit of the manifest does nothing until it is published."""
    last = store.jobs.latest(name)
    kept = vars(last) if last and not last.removed else {}
    options = JobOptions.model_validate(kept | given.model_dump(exclude_unset=True))
    _check_webhook(options)
    path = path.absolute()
    text = _read_text(path)
    shape = describe_job(path, text)
    if not shape.id_uses_row:
        cure = "Put a column in it that tells rows apart, like `order-${order}`."
        raise InputError(f"{path}: the id is the same for every row.", cure)
    if not store.shared:  # with PostgreSQL, its batches may run on other hosts
        ready_backend(options.backend, settings)
    definition = JobDefinition(
        path=str(path),
        text=text,
        columns={column.name: column.format for column in shape.columns},
        group_by=list(shape.group_by),
        can_dry_run=shape.has_writes,
        **options.model_dump(),
    )
    return store.jobs.publish(name, definition, by)


def _check_webhook(options: JobOptions) -> None:
    if not _VARIABLE.fullmatch(options.secret_env):
        cure = "Give the name of the variable that holds the secret, and not the secret."
        raise InputError("The webhook's secret is not named by a variable.", cure)
    try:
        if options.webhook is not None:
            WebhookSettings(url=options.webhook)
    except ValidationError:
        raise InputError("The webhook is not an address.", "Start it with https://.") from None


def _read_text(path: Path) -> str:
    try:
        return decode(path, read_bytes(path, MAX_MANIFEST_BYTES))
    except ManifestError as error:
        raise InputError(f"{error.location}: {error.cause}.", error.cure) from None
