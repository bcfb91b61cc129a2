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

SESSION_KEY_VARIABLE = "DESKFLEET_SESSION_KEY"


class _Section(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)


class Timeouts(_Section):
    """Time limits in seconds. An emulated or crowded host needs tens of times more."""

    boot: PositiveFloat = 60
    """For a sandbox's desktop to come up."""
    start: PositiveFloat = 45
    """For the page or program to paint."""
    action: PositiveFloat = 30
    """For the guest's reply, beyond the action's own duration."""
    settle: PositiveFloat = 5
    """For the screen to settle, or an element to be ready."""
    quiet: PositiveFloat = 0.1
    """How long a screen must be unchanged to count as settled."""
    lease: PositiveFloat = 30
    """Until a keeper destroys the sandbox of a silent runner."""
    teardown: PositiveFloat = 30
    """For a sandbox to be destroyed."""
    check: PositiveFloat = 30
    """For one check."""
    model: PositiveFloat = 300
    """For a model to answer. It is stretched for a long reply that comes without pings."""
    poll: PositiveFloat = 0.2
    """Between checks of the queue and for kill orders."""
    held: NonNegativeFloat = 900
    """Until a held batch with no terminal ends. Also a batch's wait for its database."""
    late_commit: NonNegativeFloat = 30
    """For a record to appear before its absence is believed."""
    database: PositiveFloat = 30
    """For a busy or restarting database."""
    takeover: PositiveFloat = 300
    """Until a takeover with no input fails the run."""


class OutageSettings(_Section):
    """How a batch waits for a site or a vendor that is down, in seconds."""

    first_pause: PositiveFloat = 5
    """The first pause. Each later one doubles."""
    longest_pause: PositiveFloat = 120
    """The maximum pause."""
    patience: NonNegativeFloat = 1800
    """Until the batch is held. With 0, tasks fail at once."""


class AdmissionSettings(_Section):
    """When the host has capacity for one more sandbox."""

    cpu_overcommit: PositiveFloat = 8
    """Virtual CPUs per host CPU."""
    memory_overcommit: PositiveFloat = 1.5
    """Total guest memory, as a multiple of the host's."""
    spare_memory_mib: NonNegativeInt = 512
    """Memory that must remain available."""
    spare_disk_mib: NonNegativeInt = 256
    """Disk space that must remain free in the home."""


class PoolSettings(_Section):
    """The warm pool: sandboxes that are booted ahead for queued tasks."""

    size: NonNegativeInt = 2
    """Maximum spares per runner or worker. 0 disables the pool."""
    max_age: PositiveFloat = 600
    """Seconds until a spare is replaced."""


class Price(_Section):
    """A model's price, in US dollars for a million tokens."""

    input: NonNegativeFloat
    """Uncached input."""
    output: NonNegativeFloat
    """Output."""
    cache_read: NonNegativeFloat | None = None
    """By default, the input price."""
    cache_write: NonNegativeFloat | None = None
    """By default, 1.25 times the input price."""
    cache_write_long: NonNegativeFloat | None = None
    """By default, twice the input price."""


class WebhookSettings(_Section):
    """Where approval requests, and batches that end or are held, are announced."""

    url: Annotated[str, Field(pattern=r"^https?://\S+$")]
    """Where to POST."""
    secret_env: str = "DESKFLEET_WEBHOOK_SECRET"
    """The variable that holds the signing secret."""


class UpstreamProxySettings(_Section):
    """A company's proxy, through which tasks, checks and the webhook reach sites."""

    url: str
    """The proxy's `http://` address."""
    credentials_env: str | None = None
    """The variable that holds `user:password`, not percent-encoded."""
    direct: tuple[str, ...] = ()
    """Hosts to reach directly, written like `egress.allow`."""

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


class TlsSettings(_Section):
    """TLS for the connection to Temporal."""

    ca: Path | None = None
    """By default, the system's authorities."""
    cert: Path | None = None
    """The client certificate."""
    key: Path | None = None
    """Its private key."""
    server_name: str | None = None
    """The certificate's name, if not that in `address`."""


class TemporalSettings(_Section):
    """How `submit` and `worker` reach Temporal."""

    address: str | None = None
    """`HOST:PORT`."""
    namespace: str = "default"
    """The namespace."""
    task_queue: Annotated[str, Field(min_length=1)] = "deskfleet"
    """Use a different one for each database."""
    tls: TlsSettings | None = None
    """Enables TLS, even if empty."""
    api_key_env: str | None = None
    """The variable that holds a Temporal Cloud key."""


class FleetSettings(_Section):
    """The times, in seconds, that keep a task from running on two workers at once."""

    cut_off: PositiveFloat = 75
    """Seconds until a worker that cannot reach both servers destroys its sandboxes."""
    lease: PositiveFloat = 120
    """Seconds until a silent worker's tasks move to others."""
    heartbeat: PositiveFloat = 120
    """Temporal's heartbeat timeout, in seconds."""
    window: Annotated[int, Field(ge=1, le=1000)] = 100
    """Maximum tasks of one batch at once, up to 1,000."""
    history_events: Annotated[int, Field(ge=10, le=30_000)] = 2_000
    """Events after which a workflow continues as new."""


class Settings(_Section):
    """This host's settings."""

    home: Path
    """The database, evidence, keys and `config.yaml`."""
    cache: Path
    """Images and snapshots. Homes can share it."""
    database_url: str | None = None
    """A PostgreSQL URL, or `sqlite:////path/file.db`."""
    firecracker_dir: Path | None = None
    """A folder with your own `firecracker` and `jailer`."""
    snapshots: bool = True
    """Restore microVMs from a snapshot, whose memory they share."""
    debian_mirror: str | None = None
    """The only package source for image builds: a URL, or `deb` lines."""
    ssh_config: Path | None = None
    """The SSH configuration for `hosts`, as with `ssh -F`."""
    upstream_proxy: UpstreamProxySettings | None = None
    """A company proxy for guests, checks and the webhook."""
    authorities: tuple[Path, ...] = ()
    """PEM files that the host and its guests trust."""
    timeouts: Timeouts = Timeouts()
    """Timeouts in seconds."""
    outage: OutageSettings = OutageSettings()
    """How long to wait for a site or vendor, in seconds."""
    admission: AdmissionSettings = AdmissionSettings()
    """When the host has room for another sandbox."""
    pool: PoolSettings = PoolSettings()
    """Sandboxes prepared for queued tasks."""
    anthropic_platform: Literal["api", "bedrock", "vertex"] = "api"
    """`api`, `bedrock` or `vertex`."""
    model_retries: NonNegativeInt = 5
    """Retries of a failed model request, excluding rate limits."""
    retention_days: Annotated[float, Field(ge=0, le=36500)] = 7
    """How long frames, prompts, rows, answers and remarks are kept."""
    webhook: WebhookSettings | None = None
    """Where approvals and batch events are announced."""
    temporal: TemporalSettings = TemporalSettings()
    """The fleet's Temporal server."""
    fleet: FleetSettings = FleetSettings()
    """Timing and limits for workers. Use the same on every host."""
    prices: dict[str, Price] = {}
    """US dollars per million tokens, by model name."""


def load_settings() -> Settings:
    """Read this host's settings. The environment wins over the file."""
    home = _folder("DESKFLEET_HOME") or _xdg("XDG_STATE_HOME", ".local/state")
    path = home / "config.yaml"
    values = _read(path)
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
    if "cache" not in values:
        values["cache"] = _xdg("XDG_CACHE_HOME", ".cache")
    try:
        return Settings.model_validate(values)
    except ValidationError as error:
        raise _to_input_error(path, error) from None


def session_key_path() -> Path:
    """The key for kept sessions, unless the environment has it. A copy of the home lacks it."""
    return _xdg("XDG_CONFIG_HOME", ".config") / "session-key"


def _folder(variable: str) -> Path | None:
    value = os.environ.get(variable)
    try:
        return Path(value).expanduser().absolute() if value else None
    except (OSError, RuntimeError):  # no such user, or the working folder is gone
        raise InputError(f"{variable}={value} leads nowhere.", "Give an absolute path.") from None


def _xdg(variable: str, default: str) -> Path:
    try:
        return (_folder(variable) or Path.home() / default) / "deskfleet"
    except RuntimeError:  # no HOME, and no account to look one up in
        cure = "Set HOME, or both DESKFLEET_HOME and DESKFLEET_CACHE."
        raise InputError("This user has no home folder.", cure) from None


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


def _to_input_error(path: Path, error: ValidationError) -> InputError:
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
