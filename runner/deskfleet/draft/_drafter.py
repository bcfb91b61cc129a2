"""A draft from start to end: sign in, enter the row, infer and try the manifest, and write it."""

import asyncio
import hashlib
import json
import os
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from os.path import lexists
from pathlib import Path
from urllib.parse import parse_qsl, urlsplit

from deskfleet.checks import CheckContext, contains_word
from deskfleet.draft._cells import Cells
from deskfleet.draft._inference import infer, with_model_doubt
from deskfleet.draft._login import (
    DraftedLogin,
    SecretPlacer,
    may_sign_in,
    read_sign_in,
    session_values,
)
from deskfleet.draft._manifest import DraftManifest
from deskfleet.draft._options import DraftOptions
from deskfleet.draft._replay import Replayer, names_a_column
from deskfleet.draft._routine import WatchedSteps, with_routines
from deskfleet.draft._runs import DraftSession, PersonTurns, Runs
from deskfleet.draft._sample import read_sample
from deskfleet.draft._traffic import Exchange, Traffic
from deskfleet.draft._trials import Trials
from deskfleet.draft._words import is_credential
from deskfleet.draft._write import find_write
from deskfleet.errors import DeskfleetError, InputError
from deskfleet.manifest import Task, load_manifest
from deskfleet.scheduler.results import RunOutcome
from deskfleet.secrets import Vault
from deskfleet.status import SUCCESS_STATUSES
from deskfleet.store import Store
from deskfleet.util.aio import finish_in_thread
from deskfleet.util.files import atomic_write
from deskfleet.writes import identity_of
from deskfleet_network.proxy import RequestRefused

ROW_TASK = "draft:row"


@dataclass(frozen=True)
class Draft:
    """A manifest that has been written."""

    manifest: Path
    routines: list[Path]
    tried: list[str]
    unsure: list[str]
    refused_hosts: list[str]
    has_receipt: bool
    runs: list[str]


class Drafter:
    """Drafts one manifest. Making it checks the options and the rows, and boots nothing."""

    def __init__(self, options: DraftOptions) -> None:
        """Raises InputError."""
        self.options = options
        self.sample = read_sample(options)
        self.request = ""
        """What the person is asked to do now."""
        _check_free(options)
        _check_addresses(options)
        login = DraftedLogin(user=options.user) if options.signs_in else None
        self._draft = DraftManifest(options, Cells(self.sample, [options.user or ""]), login)
        try:
            self._draft.load()
        except InputError as error:
            cause = f"The options would make a manifest that is not valid:\n{error.cause}"
            raise InputError(cause, error.cure) from None
        self._placer = SecretPlacer(options)
        self._sign_in, self._row = Traffic(self._before_signing_in), Traffic()
        self._sign_in_steps = WatchedSteps(self._sign_in, by_hand=options.by_hand)
        self._row_steps = WatchedSteps(self._row, by_hand=options.by_hand)
        self._session: DraftSession | None = None
        self._runs: list[RunOutcome] = []

    @property
    def refused_hosts(self) -> list[str]:
        return list(self._sign_in.refused_hosts | self._row.refused_hosts)

    async def draft(self, runs: Runs) -> Draft:
        """Raises DeskfleetError, and then writes nothing."""
        await asyncio.to_thread(self._check_not_entered, runs.store, runs.settings.home)
        if self.options.signs_in:
            await self._watch_sign_in(runs)
        try:
            run = await self._watch_row(runs)
        finally:
            await finish_in_thread(self._note_if_entered, runs.settings.home)
        draft = self._with_login(self._draft)
        if run.status not in SUCCESS_STATUSES:
            doubt = f"The watched run ended {run.status}, so a part of the work may be missing."
            draft = draft.doubting("write", f"{doubt} See `deskfleet show {run.id}`.")
        if not (write := await asyncio.to_thread(find_write, self._row.exchanges, draft.cells)):
            raise self._no_write(run)
        trials = Trials(runs.settings, self._session, await self._replayer(draft, runs))
        runs.notify("Trying the draft against the site.")
        draft = await infer(draft, write, self._sign_in.exchanges, self._row.exchanges, trials)
        steps = self._sign_in_steps, self._row_steps
        draft = await asyncio.to_thread(with_routines, draft, *steps, trials.replayer)
        draft = with_model_doubt(draft)
        if hosts := ", ".join(self.refused_hosts):
            doubt = f"The pages also asked for {hosts}, which was refused. Add what they need."
            draft = draft.doubting("allow", doubt)
        return await asyncio.to_thread(self._finish, draft, runs)

    def _check_not_entered(self, store: Store, home: Path) -> None:
        """Refuses a row that a draft has entered, or a run of the manifest that is to go."""
        if (marker := self._marker(home)).exists():
            raise InputError(
                f"Row {self.options.row} has been entered already, by an earlier draft.",
                f"Give another --row. If the site has been reset since, delete {marker}.",
            )
        try:
            tasks = load_manifest(self.options.out).tasks
        except InputError:
            return
        key = "-".join(self.sample.row[column] for column in self.sample.key)
        for task, write in ((t, w) for t in tasks if t.id == key for w in t.writes):
            entry = store.writes.get(identity_of(write, task))
            if entry and entry.state != "freed" and task.start_url == self.options.url:
                raise InputError(
                    f"Row {self.options.row} has been entered already, as write {entry.id}.",
                    "Give another --row, so that the site does not get it twice.",
                )

    def _marker(self, home: Path) -> Path:
        """The file that says that this row has been entered at this site."""
        key = [self.sample.row[column] for column in self.sample.key]
        place = [self.options.url, self.options.resolve, key]
        return home / "drafted" / hashlib.sha256(json.dumps(place).encode()).hexdigest()

    def _note_if_entered(self, home: Path) -> None:
        if find_write(self._row.exchanges, Cells(self.sample)):
            (marker := self._marker(home)).parent.mkdir(0o700, exist_ok=True)
            marker.touch()

    # The watched runs

    async def _watch_sign_in(self, runs: Runs) -> None:
        manifest = self._draft.load(self.sample.lines)
        login = manifest.logins[self.options.site].model_copy(update={"by": "model"})
        self._session = session = DraftSession(login)
        run = await runs.run(
            manifest,
            login.accounts[0].task.model_copy(update={"id": "draft:sign-in"}),
            lambda context: replace(
                context, sign_in=session.sign_in, watcher=self._sign_in, tracer=self._sign_in_steps
            ),
            self._person(iter(["Take over, sign in, and hand back. Do not enter the row yet."])),
        )
        self._runs.append(run)
        if self._placer.refusal and "password" not in self._placer.places:
            why = f"The password was not sent, since {self._placer.refusal}."
        elif run.status != "verified":
            why = f"{run.reason}."
        elif not self.options.by_hand and "password" not in self._placer.places:
            why = "The password was not seen in a form or in JSON. Sign in --by-hand."
        elif session.sign_in.was_refused:
            why = "The site refused the password. Check it, and --user."
        else:
            return
        raise DeskfleetError(
            "Nobody signed in, so no row was entered.", f"{why} {self._where_to_look(run)}"
        )

    def _before_signing_in(self, exchange: Exchange, vault: Vault) -> None:
        """A row that is saved before its own run would be entered twice."""
        self._placer(exchange, vault)
        write = find_write([exchange], self._draft.cells)
        is_row = write and not all(map(self._draft.cells.is_common, write.fields.values()))
        if is_row and not read_sign_in([exchange], [], self.options).places:
            raise RequestRefused(
                "this step is only for signing in. Hand back, and then enter the row"
            )

    async def _watch_row(self, runs: Runs) -> RunOutcome:
        key = " and ".join(f"${{{column}}}" for column in self.sample.key)
        look_up = f"When it is saved, search the site for {key} and see that it is listed."
        prompt = [*self._draft.prompt(), look_up]
        manifest = self._draft.load(self.sample.lines, id=ROW_TASK, prompt=prompt)
        task = manifest.tasks[0]
        run = await runs.run(
            manifest,
            task,
            lambda context: replace(
                context, login=self._session, watcher=self._row, tracer=self._row_steps
            ),
            self._person(self._requests_for_row(task)),
        )
        self._runs.append(run)
        return run

    def _requests_for_row(self, task: Task) -> Iterator[str]:
        """The row, and then one reminder of each thing that the traffic still lacks."""
        yield f"Take over. {task.prompt}\nThen hand back."
        key = " and ".join(self.sample.row[column] for column in self.sample.key)
        if not find_write(self._row.exchanges, Cells(self.sample)):
            yield f"No request has saved {key} yet. If it is not saved, take over and save it."
        replayer = Replayer(self.sample, lambda text: False)
        reads = (each for exchange in self._row.exchanges for each in replayer.requests(exchange))
        if find_write(self._row.exchanges, Cells(self.sample)) and not any(
            map(names_a_column, reads)
        ):
            yield f"It is saved. Take over again, search for the whole of {key}, and hand back."

    def _person(self, requests: Iterator[str]) -> PersonTurns | None:
        def ask() -> str:
            self.request = next(requests, "")
            return self.request

        return PersonTurns(ask) if self.options.by_hand else None

    # From the traffic to the files

    def _with_login(self, draft: DraftManifest) -> DraftManifest:
        if not any(map(may_sign_in, self._sign_in.exchanges)):
            self._session = None
            return replace(draft, login=None, cells=Cells(self.sample))
        entered = [
            each.value for each in self._sign_in_steps.actions if isinstance(each.value, str)
        ]
        login = read_sign_in(self._sign_in.exchanges, entered, self.options)
        if not self.options.by_hand:
            login = DraftedLogin(self._placer.places, login.user)
        sources = {name: s for name, s in self.options.secrets.items() if name in login.places}
        options, cells = (
            replace(self.options, secrets=sources),
            Cells(self.sample, [login.user or ""]),
        )
        return replace(draft, options=options, login=login, cells=cells)

    async def _replayer(self, draft: DraftManifest, runs: Runs) -> Replayer:
        typed = [*draft.login.typed.values()] if draft.login else []
        cookies = session_values([*self._sign_in.exchanges, *self._row.exchanges])
        scrubs: list[Callable[[str], str]] = []
        if self._session:
            vault = CheckContext.from_settings(
                self._session.sign_in.account.task, runs.settings
            ).vault
            scrubs = [(await self._session.signed_in()).scrub]
            scrubs += [] if self.options.by_hand else [vault.scrub]

        def is_private(text: str) -> bool:
            return (
                any(value in text for value in cookies)
                or any(contains_word(text, value) for value in typed)
                or any(scrub(text) != text for scrub in scrubs)
            )

        return Replayer(self.sample, is_private, self.options.url)

    def _no_write(self, run: RunOutcome) -> DeskfleetError:
        key = " and ".join(f"`{column}`" for column in self.sample.key)
        ended = (
            "" if run.status in SUCCESS_STATUSES else f" The run ended {run.status}: {run.reason}."
        )
        return DeskfleetError(
            f"Nothing was drafted: no request that the site accepted had the row's {key}.{ended}",
            "Look at the site before you try again, since the row may be there. If it saves "
            "another column as it stands, name that with --key. A save in XML or over a WebSocket "
            f"cannot be drafted. {self._where_to_look(run)}",
        )

    def _where_to_look(self, run: RunOutcome) -> str:
        hosts = ", ".join(self.refused_hosts)
        refused = f"These hosts were refused, and --allow admits one: {hosts}. " if hosts else ""
        return f"{refused}See `deskfleet show {run.id}`."

    def _finish(self, draft: DraftManifest, runs: Runs) -> Draft:
        """Writes the files, and tells the ledger of the row, so that no run enters it again."""
        options = self.options
        task = draft.load(self.sample.lines).tasks[0]
        write = task.writes[0]
        runs.store.writes.record_watched(
            identity_of(write, task), self._runs[-1].id, is_update=write.effective_kind == "update"
        )
        try:
            count = len(draft.load().tasks)
            draft = draft.having_tried(f"It loads, with {count:,} task{'s' * (count != 1)}.")
        except InputError:  # whose message may quote a row
            doubt = "Some rows do not fit the draft. `deskfleet validate` lists them."
            draft = draft.doubting("for_each", doubt)
        routines = {options.routine_files[name]: text for name, text in draft.routines.items()}
        for path, text in {**routines, options.out: draft.text()}.items():
            _write_file(path, text, options.overwrite)
        return Draft(
            options.out,
            list(routines),
            list(draft.tried),
            [doubt for _, doubt in draft.doubts],
            self.refused_hosts,
            has_receipt=bool(draft.receipt),
            runs=[run.id for run in self._runs],
        )


def _check_free(options: DraftOptions) -> None:
    """Refuses now what could not be written at the end, so that no row is entered for nothing."""
    out = options.out
    if out.is_dir() or not (out.parent.is_dir() and os.access(out.parent, os.W_OK)):
        raise InputError(f"{out} cannot be written.", "Give --out a file in a folder of yours.")
    if out.resolve() in [each.resolve() for each in (options.rows, *options.authorities)]:
        raise InputError(f"{out} is one of the draft's own inputs.", "Give another --out.")
    taken = [each for each in (out, *options.routine_files.values()) if lexists(each)]
    if taken and not options.overwrite:
        raise InputError(
            f"{taken[0]} exists already.",
            "Give another --out, or pass --force. Use a --row that has not been entered.",
        )


def _check_addresses(options: DraftOptions) -> None:
    for parts in map(urlsplit, filter(None, (options.url, options.login_url))):
        pairs = parse_qsl("&".join([parts.query, *parts.path.split(";")[1:]]))
        if name := next((name for name, value in pairs if is_credential(name, value)), None):
            cure = "Remove it, since the manifest would hold it."
            raise InputError(f"An address has what looks like a token, in {name!r}.", cure)


def _write_file(path: Path, text: str, overwrite: bool) -> None:
    if overwrite:
        with atomic_write(path, mode=0o644) as file:
            file.write(text.encode())
    else:
        with path.open("x", encoding="utf-8") as new:
            new.write(text)
