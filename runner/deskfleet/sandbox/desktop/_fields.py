"""The client of the agent's operations for entering a secret's placeholder into a field."""

from typing import Annotated

from pydantic import Field, RootModel

from deskfleet.sandbox.desktop._channel import GuestChannel, GuestRequest
from deskfleet.sandbox.desktop._replies import ReportReply, _Strict, _Text
from deskfleet.screen import FieldKind, FieldRules
from deskfleet.settings import Timeouts

_Length = Annotated[int, Field(ge=0, lt=2**31)]


class _Rules(_Strict):
    kind: FieldKind
    min_length: _Length
    max_length: _Length | None
    pattern: _Text
    boxes: Annotated[int, Field(ge=0, le=12)]


class RulesReply(RootModel[_Rules | None]):
    """What a field takes."""


class FieldClient:
    """Works on the field with a reference, or else on the one in focus. May raise ActionFailed."""

    def __init__(self, channel: GuestChannel, timeouts: Timeouts) -> None:
        self._channel = channel
        self._seconds = 8 * timeouts.settle

    async def rules(self, ref: str | None) -> FieldRules | None:
        """What the field takes. None if it is no text field, or typing would add to its text.

        This is input: it empties the field, and tries two letters to see what a script keeps.
        """
        request = GuestRequest("field_rules", {"ref": ref}, self._seconds, may_fail=True)
        rules = (await self._channel.call(request, RulesReply)).value.root
        return FieldRules(**rules.model_dump()) if rules else None

    async def type_into(self, ref: str | None, text: str) -> str:
        """After `rules`: types the text, one character to a box. Returns what the field holds."""
        arguments = {"ref": ref, "text": text}
        request = GuestRequest("type_into", arguments, self._seconds, may_fail=True)
        return (await self._channel.call(request, ReportReply)).value.root
