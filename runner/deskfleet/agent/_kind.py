"""What a task needs of a sandbox before it starts."""

from deskfleet.manifest import Task
from deskfleet.outcomes import session_hosts
from deskfleet.sandbox.image import Image
from deskfleet.sandbox.pool import Kind


def kind_of(task: Task, image: Image) -> Kind:
    return Kind(image, task.sandbox, task.screen, is_inspected(task), task.start_url is not None)


def is_inspected(task: Task) -> bool:
    """Whether the proxy reads some of its requests, so that its guest must trust the authority."""
    return bool(task.writes or task.secrets or task.egress.read_only or session_hosts(task))
