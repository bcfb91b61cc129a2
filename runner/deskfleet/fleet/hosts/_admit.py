"""Looking at a new host, and putting it on the register."""

import json
import re
from dataclasses import dataclass

from deskfleet.errors import HostError, InputError
from deskfleet.fleet.hosts._remote import Remote, connect
from deskfleet.fleet.hosts._service import PLAIN
from deskfleet.fleet.hosts._site import Site
from deskfleet.settings import Settings
from deskfleet.store import Host, Store

_PROBE = """\
import json, os, pwd, sys
if sys.version_info < (3, 11):
    sys.exit("It is Python " + sys.version.split()[0] + ".")
home = os.path.expanduser("~")
folder = os.path.normpath(os.path.join(home, os.path.expanduser(sys.argv[1])))
print(json.dumps([folder, pwd.getpwuid(os.getuid()).pw_name, os.path.isdir("/run/systemd/system")]))
"""


@dataclass(frozen=True)
class Application:
    destination: str
    name: str | None
    backend: str
    slots: int | None
    metrics: str | None
    folder: str
    python: str
    systemd: bool
    """Use it if the host has it."""


def register(store: Store, settings: Settings, asked: Application) -> Host:
    """Asked again for the same host, it takes the new options."""
    with connect(asked.destination, settings) as remote:
        host = _probe(remote, asked)
        _refuse_clash(store, host)
        Site(host, remote).ask("claim")
    store.hosts.put(host)
    return host


def _probe(remote: Remote, asked: Application) -> Host:
    cure = "It needs Python 3.11 or newer. Install that, or name it with --python."
    answer = remote.run(asked.python, [asked.python, "-c", _PROBE, asked.folder], cure=cure)
    try:
        folder, account, has_systemd = json.loads(answer)
    except ValueError:
        raise HostError(
            f"The shell on {asked.destination} prints a greeting: {answer[:200]!r}",
            "Have its start-up files print nothing for a command.",
        ) from None
    name = asked.name or re.sub(r".*@|:\d+$|[\[\]]", "", asked.destination)
    for what, word in {"name": name, "folder": folder, "user": account}.items():
        _require_plain(what, word)
    if asked.metrics:
        _require_plain("metrics address", asked.metrics)
    return Host(
        name=name,
        destination=asked.destination,
        account=account,
        folder=folder,
        python=asked.python,
        backend=asked.backend,
        slots=asked.slots,
        metrics=asked.metrics,
        systemd=asked.systemd and has_systemd,
    )


def _require_plain(what: str, word: str) -> None:
    if not PLAIN.fullmatch(word):
        cure = "Use letters, digits and . _ - / : only."
        raise InputError(f"The {what} {word!r} cannot be used for a worker.", cure)


def _refuse_clash(store: Store, host: Host) -> None:
    """Each of these would leave a worker running that nothing knows how to stop."""

    def place(each: Host) -> tuple[object, ...]:
        return each.name, each.destination, each.folder, each.systemd

    for known in store.hosts.listed():
        same = known.name == host.name or known.destination == host.destination
        if same and place(known) != place(host):
            raise InputError(
                f"{known.name} is already registered, at {known.destination}:{known.folder}.",
                f"To move it or change how it starts, first: deskfleet hosts remove {known.name}",
            )
    worker = store.workers.get(host.name)
    if worker and worker.alive and not store.hosts.named(host.name):
        raise InputError(
            f"A worker named {host.name} was started by hand, and is running.",
            "Drain it, or choose another name with --name.",
        )
