"""Who is trusted on each side of an inspected connection."""

import ssl
from functools import cache
from pathlib import Path

from deskfleet.errors import HostError, InputError
from deskfleet.manifest import Task
from deskfleet.settings import Settings
from deskfleet_network.proxy import Authority


def host_authority(settings: Settings) -> Authority:
    """What guests trust for inspected hosts. It is made on first use."""
    folder = settings.home / "authority"
    try:
        return Authority.load(folder)
    except (OSError, ValueError) as error:
        raise HostError(
            f"The certificate authority in {folder} cannot be used: {error}.",
            "Remove the folder, and a new one is made. Only running guests trust the old one.",
        ) from None


def upstream_trust(task: Task) -> ssl.SSLContext:
    """The host's authorities, and those of the task's image. The first call reads files."""
    return _trust(task.image.authorities)


@cache
def _trust(authorities: tuple[Path, ...]) -> ssl.SSLContext:
    context = ssl.create_default_context()
    # Python 3.13 turns this on, and would refuse many a company's authority that browsers accept.
    context.verify_flags &= ~ssl.VERIFY_X509_STRICT
    for path in authorities:
        try:
            context.load_verify_locations(path)
        except OSError as error:
            raise InputError(
                f"{path} cannot be read as a certificate: {error.strerror}.",
                "Check the image's `authorities`.",
            ) from None
    return context
