"""Sends mouse, keyboard and page input to the guest. Only the executor uses it."""

from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple, cast

from deskfleet.actions import (
    ButtonDown,
    ButtonUp,
    Click,
    Fill,
    Input,
    Key,
    Locator,
    Move,
    PageInput,
    Point,
    Type,
    text_typed_by,
)
from deskfleet.agent._secret_entry import SecretEntry, Spelling
from deskfleet.policy import Gate
from deskfleet.sandbox.desktop import ActionFailed, DesktopClient, TargetMoved
from deskfleet.screen import ScreenContext
from deskfleet.secrets import Vault


class Missed(NamedTuple):
    """Input whose element had moved. Nothing was pressed or changed."""

    error: TargetMoved


class Prepared(NamedTuple):
    """An input, and the same with the real values of the secrets that it may enter."""

    action: Input | PageInput
    with_secrets: Input | PageInput


class InputSender:
    """Fills in secrets, sends input, and tells the gate what was sent. It decides nothing.

    What the guest could not do raises ActionFailed, whose message may hold a secret.
    """

    def __init__(self, desktop: DesktopClient, gate: Gate, vault: Vault) -> None:
        self._desktop = desktop
        self._gate = gate
        self._vault = vault
        self._spelling = Spelling(vault)
        self._entry = SecretEntry(desktop, vault)
        self.pressed_at: Point | None = None
        """Where the model holds a mouse button down, if it does."""

    async def precheck(self, action: Input | PageInput) -> Missed | None:
        """Fails as the guest would for input on an element, without pressing or changing it."""
        try:
            match action:
                case Click(element=Locator(ref=str(ref)), at=Point() as at):
                    await self._desktop.pages.hover(ref, at)
                case Fill(element=Locator(ref=str(ref))) if self._entry.is_placeholder(
                    action.value
                ):
                    await self._desktop.pages.check_fill(ref, "")  # it is shaped to fit
                case Fill(element=Locator(ref=str(ref))):
                    await self._desktop.pages.check_fill(ref, action.value)
        except TargetMoved as error:
            return Missed(error)
        return None

    async def prepare(self, action: Input | PageInput, context: ScreenContext) -> list[Prepared]:
        """What to send for an action: nearly always itself, with the secrets that may go here."""
        if isinstance(action, Fill) and (ref := action.element.ref):
            # Asked separately, since the error of a secret's own fill is withheld.
            await self._desktop.pages.confirm_last_fill(ref)
        prepared = []
        for each in self._spelling.rewrite(action):
            with_secrets = await self._vault.inject_keystrokes(each, context)
            if with_secrets != each and isinstance(each, Type):
                await self._require_same_focus(context)
            prepared.append(Prepared(each, cast(Input | PageInput, with_secrets)))
        return prepared

    async def send(
        self, action: Input | PageInput, prepared: Sequence[Prepared], context: ScreenContext
    ) -> str | Missed:
        """Sends what `prepare` made of an action. Returns the guest's report, scrubbed."""
        self._gate.record_sent(action, context)
        report = ""
        try:
            for each in prepared:
                report = await self._send_one(each, context)
        except TargetMoved as error:
            return Missed(error)
        if isinstance(action, ButtonDown | ButtonUp):
            self.pressed_at = context.pointer if isinstance(action, ButtonDown) else None
        return report

    async def confirm_choice(self) -> str:
        """After the click on a fill's option: the guest's report of what the field shows."""
        return self._vault.scrub(await self._desktop.pages.confirm_choice())

    async def withdraw_choice(self) -> None:
        with suppress(ActionFailed):
            await self._desktop.pages.withdraw_choice()

    async def send_ungated(self, action: Input, context: ScreenContext) -> None:
        """Sends an operator's input. The gate is told, since Caps Lock or a menu outlasts them."""
        self._gate.record_sent(action, context)
        self._spelling.forget()
        if isinstance(action, Type) or (isinstance(action, Key) and text_typed_by(action.keys)):
            self._vault.placeholders.person_typed_last = True
            self._vault.placeholders.note_typing()
        await self._desktop.perform(action)

    async def release_at(self, point: Point) -> None:
        await self._desktop.perform(Move(to=point))
        await self.release_all()

    async def release_all(self) -> None:
        await self._desktop.release()
        self._gate.record_release()
        self.pressed_at = None

    async def _require_same_focus(self, before: ScreenContext) -> None:
        """Fetching a secret, or waiting for an unused code, can take many seconds."""
        now = await self._desktop.context()
        places = [(c.window and c.window.id, c.page and c.page.url, c.modal) for c in (before, now)]
        if places[0] != places[1]:
            raise ActionFailed("the screen changed while the secret was being fetched")

    async def _send_one(self, prepared: Prepared, context: ScreenContext) -> str:
        action, with_secrets = prepared
        if report := await self._entry.enter(action, with_secrets, context):
            return report
        if isinstance(with_secrets, Fill) and with_secrets != action:
            return await self._fill_secret(with_secrets)
        if not isinstance(with_secrets, Input):
            return self._vault.scrub(await self._desktop.pages.perform(with_secrets))
        await self._desktop.perform(with_secrets)
        return ""

    async def _fill_secret(self, action: Fill) -> str:
        """Drops the guest's report, which may quote the secret as the page has reformatted it."""
        try:
            await self._desktop.pages.perform(action.model_copy(update={"choose": False}))
        except ActionFailed:
            raise ActionFailed("the field did not take the secret as it is") from None
        return "Filled."
