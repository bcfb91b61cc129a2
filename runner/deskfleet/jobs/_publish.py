"""Checks a manifest, and publishes a copy of it as a job."""

from pathlib import Path

from pydantic import ValidationError

from deskfleet.errors import InputError
from deskfleet.manifest import describe_job
from deskfleet.manifest.parse.bounds import MAX_MANIFEST_BYTES
from deskfleet.manifest.parse.errors import ManifestError
from deskfleet.manifest.parse.files import decode, read_bytes
from deskfleet.settings import WebhookSettings
from deskfleet.store import Job, JobDefinition, Store


def publish(
    store: Store,
    name: str,
    path: Path,
    *,
    description: str,
    backend: str,
    parallel: int,
    webhook: str | None,
    secret_env: str,
    by: str,
) -> Job:
    """Adds or replaces a job. A later edit of the manifest does nothing until it is published."""
    if webhook is not None:
        try:
            WebhookSettings(url=webhook, secret_env=secret_env)
        except ValidationError:
            raise InputError("The webhook is not an address.", "Start it with https://.") from None
    path = path.absolute()
    text = _read_text(path)
    shape = describe_job(path, text)
    definition = JobDefinition(
        str(path),
        text,
        description,
        backend,
        parallel,
        {column.name: column.format for column in shape.columns},
        list(shape.group_by),
        shape.has_writes,
        webhook,
        secret_env,
    )
    return store.jobs.publish(name, definition, by)


def _read_text(path: Path) -> str:
    try:
        return decode(path, read_bytes(path, MAX_MANIFEST_BYTES))
    except ManifestError as error:
        raise InputError(f"{error.location}: {error.cause}.", error.cure) from None
