"""Runs the sign-in of `deskfleet login`, with a console of its own for the person who helps.

It imports the whole scheduler, so the command imports it only once its arguments are checked.
"""

import asyncio
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext, suppress
from dataclasses import dataclass

import typer

from deskfleet.cli._approver import TerminalApprover
from deskfleet.cli._foreground import on_stop_signal, prepare_process
from deskfleet.cli._stderr import stderr_in_background
from deskfleet.cli.views.progress import LiveProgress
from deskfleet.console import ConsoleServer, open_console
from deskfleet.errors import DeskfleetError, HostError
from deskfleet.logins import SignedIn, keep_session
from deskfleet.manifest import NO_PROMPT, Account, Login, Manifest, ModelSpec, Task
from deskfleet.operations.identity import current_operator
from deskfleet.operations.retention import sweep
from deskfleet.providers import check_ready
from deskfleet.scheduler.breaker import CURES
from deskfleet.scheduler.standalone_logins import StandaloneLogins
from deskfleet.secrets import check_secrets
from deskfleet.sessions import SessionUnavailable
from deskfleet.settings import Settings
from deskfleet.status import ExitCode
from deskfleet.store import Run, Store
from deskfleet.store.kept_sessions import KeptHeader


@dataclass(frozen=True)
class SignInOptions:
    """The command-line options of `login`."""

    backend: str
    keep_seconds: float
    by_hand: bool
    unattended: bool
    port: int


def sign_in_and_keep(
    manifest: Manifest, login: Login, index: int, settings: Settings, options: SignInOptions
) -> KeptHeader:
    """Signs in to one of a login's accounts, and keeps the session. Raises DeskfleetError."""
    login = _as_asked(login, options)
    account = login.accounts[index]
    _check_means(account.task, settings)
    with Store(settings) as store, stderr_in_background():
        prepare_process()
        sweep(store, settings)
        serving = (
            nullcontext() if options.unattended else own_console(store, settings, options.port)
        )
        with serving as console, LiveProgress(0, settings.home) as progress:
            guide = _PersonGuide(console, progress)
            logins = StandaloneLogins(
                store,
                settings,
                options.backend,
                manifest=manifest.path,
                on_change=guide.update,
                notify=progress.notify,
            )

            async def ask_for_approvals() -> None:
                await guide.started.wait()
                approver = TerminalApprover(
                    store, guide.batch, settings.home, progress, takeovers=False
                )
                with suppress(HostError):  # the sign-in reports a lost store
                    await approver.run()

            async def sign_in() -> SignedIn:
                asking = asyncio.create_task(ask_for_approvals())
                try:
                    return await _sign_in_until_signalled(logins, login, account)
                finally:
                    asking.cancel()

            signed_in = asyncio.run(sign_in())
            return keep_session(
                settings,
                login,
                account,
                signed_in.session,
                run=signed_in.run,
                by=current_operator(),
                seconds=options.keep_seconds,
            )


def _as_asked(login: Login, options: SignInOptions) -> Login:
    """The login, in which a person finishes what the model leaves, unless it is unattended."""

    def adapted(account: Account) -> Account:
        task, policy = account.task, account.task.policy
        seconds = 0 if options.unattended else policy.wait_for_person or policy.approval_seconds
        changes: dict[str, object] = {
            "policy": policy.model_copy(update={"person_seconds": seconds})
        }
        if options.by_hand and login.by != "person":
            changes |= {"model": ModelSpec(provider="script"), "prompt": NO_PROMPT}
        if options.by_hand:
            changes["secrets"] = {}
        return account.model_copy(update={"task": task.model_copy(update=changes)})

    by = login.by if options.unattended else "person"
    return login.model_copy(update={"by": by, "accounts": tuple(map(adapted, login.accounts))})


def _check_means(task: Task, settings: Settings) -> None:
    """Raises if this host lacks the model's key or a secret, which a person can do without."""
    try:
        check_ready(task, settings)
        check_secrets(task)
    except DeskfleetError as error:
        cure = f"{error.cure or ''}\nOr pass --by-hand, to sign in without it."
        raise HostError(error.cause, cure.lstrip()) from None


@contextmanager
def own_console(store: Store, settings: Settings, port: int) -> Iterator[ConsoleServer]:
    """A console on loopback, for as long as one command needs it."""
    with (
        open_console(
            store, settings, host="127.0.0.1", port=port, allowed_hosts=(), metrics=None
        ) as console,
        console.in_background(),
    ):
        yield console


def takeover_link(console: ConsoleServer, run: Run) -> list[str]:
    """The lines that lead a person to a run in a command's own console."""
    port = console.listener.getsockname()[1]
    return [
        f"  {console.link_to(run.id, current_operator())}",
        f"From another machine, first run: ssh -L {port}:127.0.0.1:{port} HOST",
    ]


async def _sign_in_until_signalled(
    logins: StandaloneLogins, login: Login, account: Account
) -> SignedIn:
    async with logins:
        signing_in = asyncio.create_task(logins.sign_in(login, account))
        on_stop_signal(lambda _: signing_in.cancel())
        try:
            return await signing_in
        except asyncio.CancelledError:
            raise typer.Exit(ExitCode.INTERRUPTED) from None
        except SessionUnavailable as error:
            cure = CURES.get(error.code)
            raise error.fatal or DeskfleetError(f"{error.cause}.", cure and f"{cure}.") from None


class _PersonGuide:
    """Follows the login's run, and tells the person at the terminal when and where to sign in."""

    def __init__(self, console: ConsoleServer | None, progress: LiveProgress) -> None:
        self.started = asyncio.Event()
        self.batch = ""
        self._console = console
        self._progress = progress
        self._has_link = self._is_waiting = False

    def update(self, run: Run) -> None:
        self._progress.update(run)
        self.batch = run.batch
        self.started.set()
        was_waiting, self._is_waiting = self._is_waiting, run.waiting_on == "person"
        if self._console and self._is_waiting and not was_waiting:
            self._call(self._console, run)

    def _call(self, console: ConsoleServer, run: Run) -> None:
        if self._has_link:
            self._progress.notify("Not signed in yet. Take over again, on the same page.")
            return
        self._has_link = True
        for line in (
            f"Open this address to sign in to {run.login}. It works until this command ends.",
            *takeover_link(console, run),
        ):
            self._progress.notify(line)
