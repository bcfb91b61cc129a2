"""A task and its top-level keys."""

import re
from collections.abc import Iterable, Iterator, Sequence
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, ValidationInfo, model_validator

from deskfleet.actions import Size
from deskfleet.manifest.spec.answer import AnswerSchema
from deskfleet.manifest.spec.base import FieldError, KeyPath, Label, Section, Text
from deskfleet.manifest.spec.checks import Check
from deskfleet.manifest.spec.commands import HostCommand
from deskfleet.manifest.spec.egress import EgressSpec, check_reachable
from deskfleet.manifest.spec.fields import Area
from deskfleet.manifest.spec.http_fields import Url
from deskfleet.manifest.spec.image import ImageSpec
from deskfleet.manifest.spec.limits import Limits, Resources, RetrySpec
from deskfleet.manifest.spec.login import Account, Login
from deskfleet.manifest.spec.model import ModelSpec, needs_a_page
from deskfleet.manifest.spec.paths import HostFile, InputName, OutputGlob
from deskfleet.manifest.spec.policy import PolicySpec
from deskfleet.manifest.spec.regional import LocaleName, RegionalSettings, TimezoneName
from deskfleet.manifest.spec.routine import RoutineUse
from deskfleet.manifest.spec.secrets import Secret
from deskfleet.manifest.spec.values import check_values
from deskfleet.manifest.spec.writes import Writes
from deskfleet.util.urls import endpoint_of

_MIN_SIDE, _MAX_SIDE = 200, 4096


class EvidenceSpec(Section):
    """What is kept of a run, and for how long."""

    frames: Literal["all", "masked", "none"] = "all"
    """`all`, `none`, or `masked`, which blacks out password fields."""
    mask: tuple[Area, ...] = ()
    """Regions to black out in stored frames."""
    days: Annotated[float, Field(ge=0, le=36500)] | None = None
    """Overrides the host's `retention_days`."""


def _parse_size(value: object) -> object:
    if not isinstance(value, str):
        return value
    if match := re.fullmatch(r"([0-9]{1,6}) ?[xX×] ?([0-9]{1,6})", value):
        return Size(*map(int, match.groups()))
    raise FieldError(f"{value!r} is not a size", "Write it like `1280x800`.")


def _check_screen(screen: Size) -> Size:
    if min(screen) < _MIN_SIDE or max(screen) > _MAX_SIDE:
        raise FieldError(
            f"{screen} is out of range",
            f"Each side is from {_MIN_SIDE} to {_MAX_SIDE} pixels.",
        )
    return screen


def _join_lines(prompt: object) -> object:
    if isinstance(prompt, list) and all(isinstance(line, str) for line in prompt):
        return "\n".join(prompt)
    return prompt


class Task(Section):
    """One complete task, with the defaults merged in and its row filled in."""

    id: Label
    """Unique name, up to 200 characters."""
    prompt: Annotated[Text, BeforeValidator(_join_lines)]
    """What the model is asked to do: a text, or a list of its lines."""
    model: ModelSpec
    """The model or script that chooses the actions."""
    interface: Literal["desktop", "browser", "hybrid"] = "desktop"
    """How the model sees and acts: `desktop`, `browser` or `hybrid`."""
    marks: bool = False
    """Under `hybrid`, draw each control's number on the screenshot."""
    screen: Annotated[Size, BeforeValidator(_parse_size), AfterValidator(_check_screen)] = Size(
        1280, 800
    )
    """Size in pixels, 200 to 4096 a side."""
    timezone: TimezoneName | None = None
    """Like `Europe/Berlin`. By default, that of the host where the batch is started."""
    locale: LocaleName | None = None
    """Language and formats, like `de-DE`. By default, that host's too."""
    image: ImageSpec = ImageSpec()
    """A name from `images`."""
    sandbox: Resources = Resources()
    """The sandbox's resources."""
    start_url: Url | None = None
    """The page to open. `egress` must allow it."""
    launch: Annotated[tuple[str, ...], Field(min_length=1)] | None = None
    """A guest program and its arguments, instead of `start_url`."""
    login: Login | None = Field(default=None, exclude_if=lambda login: login is None)
    """A name from `logins`. The task starts signed in."""
    routine: RoutineUse | None = Field(default=None, exclude_if=lambda routine: routine is None)
    """A file of steps that is played before the model is asked. `deskfleet learn` writes it."""
    limits: Limits = Limits()
    """Limits on one run."""
    egress: EgressSpec = EgressSpec()
    """Where traffic may go. By default, nowhere."""
    policy: PolicySpec = PolicySpec()
    """Which actions may run: a map, or a file name."""
    evidence: EvidenceSpec = EvidenceSpec()
    """Which frames are stored, and for how long."""
    answer: AnswerSchema | None = None
    """A JSON Schema for a structured answer."""
    secrets: dict[Label, Secret] = Field(default_factory=dict)
    """Values kept from the model, by name."""
    writes: Writes = ()
    """Changes that must happen at most once."""
    verify: tuple[Check, ...] = ()
    """Checks of the outcome."""
    inputs: dict[InputName, HostFile] = Field(default_factory=dict)
    """Maps names in the guest's `Documents` to host files."""
    outputs: tuple[OutputGlob, ...] = ()
    """Globs of files to collect from the guest's home."""
    setup: tuple[HostCommand, ...] = ()
    """Host commands to run before the sandbox boots."""
    teardown: tuple[HostCommand, ...] = ()
    """Host commands to run after the checks."""
    retry: RetrySpec = RetrySpec()
    """When to try again in a fresh sandbox."""
    repeatable: bool = False
    """Whether running the task twice is harmless."""
    lock: Label | None = None
    """Tasks that share this name never run at once."""

    @property
    def regional(self) -> RegionalSettings:
        """Loading a manifest sets both keys. A task that was stored without them ran on these."""
        default = RegionalSettings()
        return RegionalSettings(self.timezone or default.timezone, self.locale or default.locale)

    @model_validator(mode="after")
    def _starts_one_way(self) -> Self:
        if self.start_url is None and self.launch is None:
            raise FieldError(
                "has nothing to start",
                "Add `start_url` for a web page, or `launch` for a desktop program.",
            )
        if self.start_url is not None and self.launch is not None:
            raise FieldError(
                "cannot stand beside `start_url`",
                "Keep one of the two.",
                at=("launch",),
            )
        return self

    @model_validator(mode="after")
    def _fits_the_interface(self) -> Self:
        if self.marks and self.interface != "hybrid":
            cure = "Write `interface: hybrid`, or `marks: false`."
            raise FieldError("is for the interface `hybrid` only", cure, at=("marks",))
        if self.interface == "browser" and self.model.tool:
            raise FieldError(
                "is a version of the desktop tool, which `interface: browser` does not use",
                "Remove it, or write `interface: hybrid`.",
                at=("model", "tool"),
            )
        return self

    @model_validator(mode="after")
    def _has_the_page_it_needs(self) -> Self:
        if self.launch is None:
            return self
        if self.login:
            raise FieldError(
                "is a browser's session, and this task launches a program",
                "Give it a `start_url` instead of `launch`, or write `login: null`.",
                at=("login",),
            )
        if self.interface != "desktop":
            raise FieldError(
                f"`{self.interface}` needs a web page, and this task launches a program",
                "Give it a `start_url` instead of `launch`, or write `interface: desktop`.",
                at=("interface",),
            )
        for n, turn in enumerate(self.model.turns):
            if any(map(needs_a_page, turn.actions)):
                raise FieldError(
                    "works on a web page, and this task launches a program",
                    "Give it a `start_url` instead of `launch`, or use points and keys.",
                    at=("model", "turns", n),
                )
        return self

    @model_validator(mode="after")
    def _is_runnable(self, info: ValidationInfo) -> Self:
        """Runs only when a manifest is loaded: a stored task must open whatever later versions
        refuse.
        """
        if info.context:
            for at, url in self._addresses():
                if url is not None:
                    check_reachable(endpoint_of(url), self.egress.allow_list(), at)
            self._check_files()
            check_values(self)
            self._check_request_rules()
            self._check_routine(is_sign_in=self.id.startswith("login:"))
            if self.login:
                self.login.check_hosts(self._checks())
        return self

    def _addresses(self) -> Iterator[tuple[KeyPath, str | None]]:
        """The URLs that the guest must be able to reach."""
        yield ("start_url",), self.start_url
        for name, secret in self.secrets.items():
            yield ("secrets", name, "url"), secret.url
            yield ("secrets", name, "origin"), secret.origin
        for n, write in enumerate(self.writes):
            yield ("writes", n, "match", "url"), write.match.url
        for at, entry in self.egress.request_rules():
            yield ("egress", *at, "url"), entry.url

    def _checks(self) -> Iterator[tuple[KeyPath, Check | None]]:
        for n, check in enumerate(self.verify):
            yield ("verify", n), check
        for n, write in enumerate(self.writes):
            yield ("writes", n, "receipt"), write.receipt
            yield ("writes", n, "before"), write.before

    def _check_request_rules(self) -> None:
        for at, entry in self.egress.request_rules():
            if write := next(filter(entry.covers, self.writes), None):
                raise FieldError(
                    f"covers the address of the write `{write.name}`, so any other change that is "
                    "sent there would pass unchecked, such as a second copy of the record",
                    "Narrow it with `fields` or `body` that the write does not have, like "
                    '`fields: {method: "*.search"}`, and list calls that change nothing in '
                    "`egress.reads`. Without the entry, a dry run names each call that it refuses.",
                    at=("egress", *at),
                )

    def _check_routine(self, *, is_sign_in: bool) -> None:
        if self.routine is None:
            return
        if self.launch or self.model.is_program:
            cause = "needs a web page, and a model or script to learn from"
            raise FieldError(cause, "Remove it, or write `routine: null`.", at=("routine",))
        checks = [check for check in self.verify if check.kind != "answer"]
        if not (is_sign_in or checks or any(w.receipt and not w.optional for w in self.writes)):
            raise FieldError(
                "cannot be played, since nothing would show whether it did the task",
                "Give a write a `receipt`, or add a check of the target to `verify`.",
                at=("routine",),
            )

    def _check_files(self) -> None:
        size = sum(path.stat().st_size for path in self.inputs.values())
        if size > self.limits.file_bytes:
            cause = f"take {size:,} bytes, and the limit is {self.limits.file_bytes:,}"
            raise FieldError(cause, "Raise `limits.file_bytes`.", at=("inputs",))
        for n, check in enumerate(self.verify):
            if check.file and not self.outputs:
                cure = "Say which files to collect, like `outputs: [Downloads/*]`."
                raise FieldError("has no files to look at", cure, at=("verify", n, "file"))


def logins_of(tasks: Iterable[Task]) -> list[Login]:
    """The logins that these tasks of one manifest name, each once."""
    return list({task.login.name: task.login for task in tasks if task.login}.values())


def with_sign_ins(tasks: Sequence[Task]) -> list[Task]:
    """All that a host may run for these tasks: they, and the sign-ins of their logins."""
    return [*tasks, *(account.task for login in logins_of(tasks) for account in login.accounts)]


Account.model_rebuild()  # it holds a task, which may hold a login
Login.model_rebuild()
