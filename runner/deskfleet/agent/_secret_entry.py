"""Enters a secret's placeholder into a page in a shape that its field accepts."""

import re
from contextlib import suppress

from deskfleet.actions import Action, Fill, Input, Key, PageInput, Type, text_typed_by
from deskfleet.manifest import placeholder
from deskfleet.sandbox.desktop import ActionFailed, DesktopClient
from deskfleet.screen import FieldRules, ScreenContext
from deskfleet.secrets import Vault

_SHAPED = "Entered. The field shows other characters, which stand for the secret."
_MAY_BE_ORDINARY = len("Secret")


class Spelling:
    """Puts together a placeholder that is typed key by key, or in pieces.

    Its first letters may be ordinary text, so they are sent, and deleted once it is complete. The
    rest is held back, since a page may submit a code as soon as it has enough digits.
    """

    def __init__(self, vault: Vault) -> None:
        self._placeholders = [*map(placeholder, vault.secrets)]
        self._spelt = ""

    def rewrite(self, action: Input | PageInput) -> list[Input | PageInput]:
        """The input to send in this one's place."""
        if not self._placeholders:
            return [action]
        text, before, self._spelt = _text_of(action), self._spelt, ""
        sent, held = before[:_MAY_BE_ORDINARY], before[_MAY_BE_ORDINARY:]
        if before and (before + text).startswith(tuple(self._placeholders)):
            return [Key(keys="BackSpace", repeat=len(sent)), Type(text=before + text)]
        if text and self._is_start(before + text):
            self._spelt = before + text
            more = self._spelt[len(sent) : _MAY_BE_ORDINARY]
            return [action] if more == text else [Type(text=more)] if more else []
        if len(text) <= _MAY_BE_ORDINARY and self._is_start(text):  # it starts again
            self._spelt = text
        return [Type(text=held), action] if held else [action]

    def forget(self) -> None:
        self._spelt = ""

    def _is_start(self, text: str) -> bool:
        return any(each.startswith(text) and each != text for each in self._placeholders)


def _text_of(action: Action) -> str:
    match action:
        case Type():
            return action.text
        case Key():
            return text_typed_by(action.keys) * action.repeat
    return ""


class SecretEntry:
    """Takes over a fill, or typing, that puts nothing but one placeholder into a field."""

    def __init__(self, desktop: DesktopClient, vault: Vault) -> None:
        self._desktop = desktop
        self._vault = vault
        self._names = {placeholder(name): name for name in vault.secrets}

    def is_placeholder(self, text: object) -> bool:
        return text in self._names

    async def enter(
        self, action: Action, with_secrets: Action, context: ScreenContext
    ) -> str | None:
        """Sends the input and returns a report. None if it is to be sent as it stands."""
        if not self._names:
            return None
        if _text_of(action).strip("\t\n"):
            self._vault.placeholders.note_typing()
        if not isinstance(action, Type | Fill):
            return None
        (text, rest), ref = _split(action), action.element.ref if isinstance(action, Fill) else None
        for each, name in self._names.items():
            if each in text + rest:
                self._vault.placeholders.note_entered(name, each)
        if text not in self._names or context.page is None or context.modal:
            return None
        if not (rules := await self._rules(ref)):
            return None
        name = self._names[text]
        if self._vault.secrets[name].into == "keyboard":
            if not rules.boxes or (value := _split(with_secrets)[0]) == text:
                return None
            if len(value) != rules.boxes:
                raise ActionFailed("the secret does not have one character for each box")
            await self._desktop.fields.type_into(ref, value)
        elif (shaped := await self._vault.shape(name, rules)) == text:
            if not rest.strip("\t\n"):
                self._vault.placeholders.note_alone(name)
            return None
        else:
            self._vault.placeholders.note_entered(name, shaped)
            kept = await self._desktop.fields.type_into(ref, shaped)
            self._vault.placeholders.note_kept(name, shaped, kept)
        if rest:
            await self._desktop.perform(Type(text=rest))
        return _SHAPED

    async def _rules(self, ref: str | None) -> FieldRules | None:
        with suppress(ActionFailed):
            return await self._desktop.fields.rules(ref)
        return None


def _split(action: Action) -> tuple[str, str]:
    """The text that goes into one field, and what is typed from the first Tab or Return on."""
    if isinstance(action, Fill):
        return str(action.value), ""
    text = _text_of(action)
    first = re.split("[\t\n]", text)[0]
    return first, text[len(first) :]
