"""Host settings: the environment, and `config.yaml` in the home folder."""

import difflib
import os
import re
from pathlib import Path
from types import UnionType
from typing import Annotated, Any, Literal, Self, get_args, get_origin

import yaml
from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    NonNegativeFloat,
    NonNegativeInt,
    PositiveFloat,
    ValidationError,
    field_validator,
    model_validator,
)

from deskfleet.errors import InputError


class _Section(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)


class Timeouts(_Section):
    """Seconds. They are settings because an emulated or crowded host is tens of times slower."""

    boot: PositiveFloat = 60
    """From asking for a sandbox until its desktop is up."""
    start: PositiveFloat = 45
    """For the task's page or program to paint."""
    action: PositiveFloat = 30
    """For the guest's answer, beyond the time that the action itself takes."""
    settle: PositiveFloat = 5
    """The longest wait for the screen to come to rest before it is captured anyway."""
    quiet: PositiveFloat = 0.1
    """How long the screen must stay unchanged to count as at rest."""
    lease: PositiveFloat = 30
    """A keeper that hears nothing from its runner for this long destroys its sandbox."""
    teardown: PositiveFloat = 30
    """For a keeper to report that everything is gone."""
    check: PositiveFloat = 30
    """For one outcome check."""
    model: PositiveFloat = 300
    """For one request to a model."""
    poll: PositiveFloat = 0.2
    """Between two looks of `run` at its queue and for orders to stop."""
    held: NonNegativeFloat = 900
    """How long a held batch waits without a terminal, before it ends with the rest queued.

    A running batch waits as long for its database.
    """
    late_commit: NonNegativeFloat = 30
    """How long after a run its record may still appear, before its absence is believed."""
    database: PositiveFloat = 30
    """How long a busy or restarting database is waited for."""
    takeover: PositiveFloat = 300
    """A person who has taken over and sends no input for this long is gone, and the run ends."""


class Outage(_Section):
    """How a batch waits for a site or a vendor that is down, in seconds."""

    first_pause: PositiveFloat = 5
    """Before one task tries again. Each pause is twice the last."""
    longest_pause: PositiveFloat = 120
    patience: NonNegativeFloat = 1800
    """An outage that lasts longer holds the batch. With 0, tasks that meet one end as errors."""


class Admission(_Section):
    """When one more sandbox may start beside those that the home's runners already have."""

    cpu_overcommit: PositiveFloat = 8
    """Virtual CPUs for each real one. A guest mostly waits for its model."""
    memory_overcommit: PositiveFloat = 1.5
    """Memory promised to guests, as a multiple of the host's. They take it only as they use it."""
    spare_memory_mib: NonNegativeInt = 512
    spare_disk_mib: NonNegativeInt = 256
    """With less than this free, the disk counts as full."""


class WarmPool(_Section):
    """Sandboxes that are prepared for queued tasks."""

    size: NonNegativeInt = 2
    """The most that one runner or worker keeps. 0 turns the pool off."""
    max_age: PositiveFloat = 600
    """Seconds after which a spare is replaced."""


class Price(_Section):
    """US dollars for a million tokens."""

    input: NonNegativeFloat
    output: NonNegativeFloat
    cache_read: NonNegativeFloat | None = None
    """Unset is the price of input."""
    cache_write: NonNegativeFloat | None = None
    """Unset is 1.25 times the price of input."""
    cache_write_long: NonNegativeFloat | None = None
    """Unset is twice the price of input."""


class Webhook(_Section):
    url: Annotated[str, Field(pattern=r"^https?://\S+$")]
    secret_env: str = "DESKFLEET_WEBHOOK_SECRET"
    """The variable that holds the signing secret."""


class Upstream(_Section):
    """A company's proxy, through which tasks, checks and the webhook reach sites."""

    url: str
    credentials_env: str | None = None
    """The variable that holds `user:password`."""
    direct: tuple[str, ...] = ()
    """Hosts that are reached without it, written like `egress.allow`."""

    @model_validator(mode="before")
    @classmethod
    def _may_be_just_the_url(cls, value: object) -> object:
        return {"url": value} if isinstance(value, str) else value

    @field_validator("credentials_env")
    @classmethod
    def _names_a_variable(cls, name: str | None) -> str | None:
        if name is not None and not re.fullmatch(r"[A-Za-z_][A-Za-z0-9_]*", name):
            raise ValueError(
                "must name an environment variable, such as PROXY_CREDENTIALS. "
                "Put `user:password` in that variable, not in this file"
            )
        return name

    @model_validator(mode="after")
    def _can_be_used(self) -> Self:
        from deskfleet_network.allowlist import UpstreamProxy  # few hosts need it

        UpstreamProxy.parse(self.url, self.direct)
        return self


class Tls(_Section):
    ca: Path | None = None
    """Unset trusts the system's authorities."""
    cert: Path | None = None
    key: Path | None = None
    server_name: str | None = None
    """The name in the server's certificate, if it is not the one in the address."""


class Temporal(_Section):
    address: str | None = None
    namespace: str = "default"
    task_queue: Annotated[str, Field(min_length=1)] = "deskfleet"
    """Fleets that share a namespace, but not a database, each need their own."""
    tls: Tls | None = None
    api_key_env: str | None = None
    """The variable that holds an API key."""


class Fleet(_Section):
    """The times, in seconds, that keep a task from running on two workers at once."""

    cut_off: PositiveFloat = 75
    """A worker that has not reached both servers for this long stops its sandboxes."""
    lease: PositiveFloat = 120
    """A worker that the database has not heard from for this long loses its tasks."""
    heartbeat: PositiveFloat = 120
    """Temporal's heartbeat timeout."""
    window: Annotated[int, Field(ge=1, le=1000)] = 100
    """The most tasks of one batch that are offered to workers at once."""
    history_events: Annotated[int, Field(ge=10, le=30_000)] = 2_000
    """A longer workflow continues as a new one. A worker that replays one loads all of it."""


class Settings(_Section):
    home: Path
    """State and results."""
    cache: Path
    """Images and binaries. Homes can share it."""
    database_url: str | None = None
    firecracker_dir: Path | None = None
    """A folder with `firecracker` and `jailer`, used instead of the pinned release."""
    snapshots: bool = True
    """Whether microVMs are restored from a snapshot, whose memory they share, or booted."""
    debian_mirror: str | None = None
    ssh_config: Path | None = None
    """Read instead of the user's and the system's SSH configuration."""
    upstream_proxy: Upstream | None = None
    authorities: tuple[Path, ...] = ()
    """A company's, in PEM, for this host and its guests. Relative paths start at the home."""
    timeouts: Timeouts = Timeouts()
    outage: Outage = Outage()
    admission: Admission = Admission()
    pool: WarmPool = WarmPool()
    anthropic_platform: Literal["api", "bedrock", "vertex"] = "api"
    model_retries: NonNegativeInt = 5
    """How often a request is repeated after a fault. Rate limits are not counted."""
    retention_days: Annotated[float, Field(ge=0, le=36500)] = 7
    """How long frames, prompts, rows, answers and remarks are kept."""
    webhook: Webhook | None = None
    temporal: Temporal = Temporal()
    fleet: Fleet = Fleet()
    prices: dict[str, Price] = {}
    """By model name. They win over the built-in ones."""


def load_settings() -> Settings:
    """Read this host's settings. The environment wins over the file."""
    home = _folder("DESKFLEET_HOME") or _xdg("XDG_STATE_HOME", ".local/state")
    path = home / "config.yaml"
    values = {"cache": _xdg("XDG_CACHE_HOME", ".cache")} | _read(path)
    from_environment = {
        "home": home,
        "cache": _folder("DESKFLEET_CACHE"),
        "firecracker_dir": _folder("DESKFLEET_FIRECRACKER_DIR"),
        "database_url": os.environ.get("DESKFLEET_DATABASE_URL"),
    }
    values |= {key: value for key, value in from_environment.items() if value}
    address, temporal = os.environ.get("DESKFLEET_TEMPORAL_ADDRESS"), values.get("temporal") or {}
    if address and isinstance(temporal, dict):
        values["temporal"] = temporal | {"address": address}
    try:
        return Settings.model_validate(values)
    except ValidationError as error:
        raise _explain(path, error) from None


def _folder(variable: str) -> Path | None:
    value = os.environ.get(variable)
    try:
        return Path(value).expanduser().absolute() if value else None
    except (OSError, RuntimeError):  # no such user, or the working folder is gone
        raise InputError(f"{variable}={value} leads nowhere.", "Give an absolute path.") from None


def _xdg(variable: str, default: str) -> Path:
    return (_folder(variable) or Path.home() / default) / "deskfleet"


def _read(path: Path) -> dict[str, Any]:
    try:
        values = yaml.safe_load(path.read_bytes())
    except FileNotFoundError:
        return {}
    except (OSError, ValueError, yaml.YAMLError) as error:
        if not os.path.lexists(path):
            raise InputError(
                f"The home {path.parent} is not a folder that you may open.",
                "Point DESKFLEET_HOME at a folder that you may write to.",
            ) from None
        raise InputError(f"{path} cannot be read: {error}", "Mend or remove the file.") from None
    if not isinstance(values, dict | None):
        raise InputError(f"{path} is not a map of settings.", "Write lines like `key: value`.")
    return values or {}


def _explain(path: Path, error: ValidationError) -> InputError:
    first = error.errors()[0]
    key = ".".join(map(str, first["loc"]))
    if first["type"] != "extra_forbidden":
        problem = first["msg"].removeprefix("Value error, ").removesuffix(".")
        return InputError(f"{path}: {key}: {problem}.")
    section: Any = Settings
    for name in first["loc"][:-1]:
        if get_origin(section) is dict:
            section = get_args(section)[1]
        else:
            section = section.model_fields[name].annotation
            section = get_args(section)[0] if get_origin(section) is UnionType else section
    known = list(section.model_fields)
    close = difflib.get_close_matches(str(first["loc"][-1]), known, n=1)
    cure = f"Did you mean `{close[0]}`?" if close else f"The settings are: {', '.join(known)}."
    return InputError(f"{path}: unknown setting `{key}`.", cure)
