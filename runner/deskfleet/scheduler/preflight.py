"""Preflight: checks the host and builds the images before a batch's first sandbox boots."""

import asyncio
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from deskfleet.agent import AttemptContext, Program
from deskfleet.approvals import signing_key
from deskfleet.errors import HostError
from deskfleet.http.client import HostHttp
from deskfleet.manifest import ImageSpec, Manifest, Task, with_sign_ins
from deskfleet.providers import check_ready
from deskfleet.routines import RoutineFiles, routines_to_play
from deskfleet.sandbox.backends import make_backend
from deskfleet.sandbox.base import Backend
from deskfleet.sandbox.image import Image, ensure_image
from deskfleet.sandbox.transfer import check_inputs
from deskfleet.scheduler.admission import check_fits, measure_host
from deskfleet.scheduler.cost_estimate import check_priced, one_task_per_model
from deskfleet.scheduler.resume import ResumePlan
from deskfleet.secrets import check_secrets
from deskfleet.settings import Settings

_CONTAINER_CURE = "Or pass `--backend container`, which needs no KVM but shares the host's kernel."


@dataclass(frozen=True)
class BatchPlan:
    """A batch that this host is ready to run."""

    manifest: Manifest
    backend: Backend
    images: dict[str, Image]
    """By name."""
    dry_run: bool = False
    resumes: ResumePlan | None = None
    submitter: str | None = None
    """The name of the token with which it came through the API."""
    program: Program | None = None
    """What drives the only task, instead of a model."""
    batch: str | None = None
    """The id to store it under, if one has been reserved."""
    routines: RoutineFiles = field(default_factory=dict)
    adapt: Callable[[AttemptContext], AttemptContext] = lambda context: context
    """Changes what each task's attempt is given, as `deskfleet draft` does to watch it."""


def ready_backend(name: str, settings: Settings) -> Backend:
    """The named backend, if it can run here.

    It never falls back to another, since a weaker boundary is the operator's choice to make.
    """
    backend = make_backend(name, settings)
    if failed := [check for check in backend.check_host() if not check.ok]:
        cures = [*dict.fromkeys(check.cure for check in failed if check.cure)]
        raise HostError(
            "\n".join([f"The {name} backend cannot run here.", *(each.detail for each in failed)]),
            "\n".join(cures if backend.shares_kernel else [*cures, _CONTAINER_CURE]) or None,
        )
    return backend


def check_host(manifest: Manifest, settings: Settings, program: Program | None = None) -> None:
    """Raises unless this host has the keys, secrets, prices and memory that the tasks need."""
    tasks = with_sign_ins(manifest.tasks)
    HostHttp.from_settings(settings).check()
    if settings.webhook:
        signing_key(settings.webhook)
    check_priced(tasks, manifest.batch, settings)
    check_fits(tasks, measure_host(settings.home))
    for task in one_task_per_model(tasks[len(manifest.tasks) :] if program else tasks):
        check_ready(task, settings)
    check_secrets(*tasks)


def prepare(
    manifest: Manifest,
    backend_name: str,
    settings: Settings,
    progress: Callable[[str], None],
    program: Program | None = None,
    routines: RoutineFiles | None = None,
) -> BatchPlan:
    """Runs every check, the quick ones first. It blocks, for minutes if an image must be built."""
    tasks = with_sign_ins(manifest.tasks)
    if routines is None:
        routines = {} if program else routines_to_play(manifest)
    check_host(manifest, settings, program)
    for task in tasks:
        check_inputs(task)
    backend = ready_backend(backend_name, settings)
    specs = {task.image.name: task.image for task in tasks}
    images = {name: ready_image(spec, backend, settings, progress) for name, spec in specs.items()}
    return BatchPlan(manifest, backend, images, program=program, routines=routines)


def ready_image(
    spec: ImageSpec, backend: Backend, settings: Settings, progress: Callable[[str], None]
) -> Image:
    """Builds the image if it is missing, and prepares it for the backend."""
    image = ensure_image(spec, settings, progress=progress)
    if not backend.shares_kernel:
        image.vm_files(progress=progress)
    asyncio.run(backend.prepare(image))
    return image


def unattended_approval_warning(tasks: Sequence[Task], settings: Settings) -> str | None:
    """A warning for a batch without a terminal, if nothing would announce its requests."""
    if settings.webhook or not (task := next(filter(_may_ask, with_sign_ins(tasks)), None)):
        return None
    return (
        f"Warning: task `{task.id}` may ask for approval, and there is no terminal or webhook. "
        "Answer in `deskfleet console` or with `deskfleet approve`. If nobody does within "
        f"{task.policy.approval_seconds:g} s, the batch is held. "
        "With `policy: {preset: unattended}`, only a task's own rules and writes ask."
    )


def _may_ask(task: Task) -> bool:
    return (
        task.policy.preset == "supervised"
        or any(rule.then == "ask" for rule in task.policy.rules)
        or any(write.approval == "required" for write in task.writes)
    )
