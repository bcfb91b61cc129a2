"""A secret's place in a request: its header, its field, or one field for each of its characters."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

from deskfleet.http import AmbiguousRequest, replace_fields, request_fields
from deskfleet.manifest import Secret, placeholder
from deskfleet.secrets._injection import edit_header, header_texts, is_field_or_box
from deskfleet.secrets._mangling import Mangling
from deskfleet.secrets._placeholders import Placeholders
from deskfleet_network.proxy import Request

_MIN_BOXES = 4


@dataclass(frozen=True)
class Place:
    """One secret's place in a request to its own address."""

    name: str
    secret: Secret
    request: Request
    charset: str
    placeholders: Placeholders

    @property
    def is_filled(self) -> bool:
        """Whether it holds the placeholder, intact, where a value can be put."""
        if self._has_filled_boxes:
            return True
        return any(map(self._holds, self._texts)) and self._put({self.name: "x0"}) != self.request

    @property
    def mangling(self) -> Mangling | None:
        """How the placeholder has been changed, if it has."""
        name, placeholders, texts = self.name, self.placeholders, self._texts
        words = [text if self.secret.field else text.rpartition(" ")[2] or text for text in texts]
        found = [placeholders.mangling(name, text) for text in (*words, self._joined_boxes)]
        if not self.is_filled:
            found += [placeholders.mangling_elsewhere(name, text) for _, text in self._fields]
            if self.secret.field and any(placeholders.may_be_hash(name, text) for text in texts):
                found.append("hashed")
        return next(filter(None, found), None)

    def put(self, values: Mapping[str, str]) -> Request:
        """The request with the values of the secrets that share this place, by their names.

        Raises ValueError if a value cannot go there.
        """
        if not self._has_filled_boxes:
            return self._put(values)
        if len(value := values[self.name]) != len(self._boxes):
            raise ValueError(f"it does not have one character for each of {len(self._boxes)} boxes")
        return self._put(values, dict(zip(self._boxes, value, strict=True)))

    def with_placeholder(self) -> Request:
        """The request with the placeholder as the manifest has it, and not as it was shaped."""
        whole, boxes = placeholder(self.name), self._boxes if self._has_filled_boxes else ()
        return self._put({self.name: whole}, dict.fromkeys(boxes, whole))

    def _put(self, values: Mapping[str, str], boxes: dict[int, str] | None = None) -> Request:
        def edit(text: str) -> str:
            return self.placeholders.substitute(text, values)

        if self.secret.header:
            return edit_header(self.request, self.secret.header, edit)
        edited = {n: edit(text) for n, text in self._own_fields.items() if self._holds(text)}
        return replace_fields(self.request, edited | (boxes or {}), self.charset)

    def _holds(self, text: str) -> bool:
        return self.placeholders.is_in(self.name, text)

    @cached_property
    def _fields(self) -> Sequence[tuple[str, str]]:
        try:
            return request_fields(self.request, self.charset) if self.secret.field else ()
        except AmbiguousRequest:
            return ()

    @cached_property
    def _own_fields(self) -> dict[int, str]:
        named = (
            (n, text) for n, (key, text) in enumerate(self._fields) if key == self.secret.field
        )
        return {n: text for n, text in named if n not in self._boxes}

    @cached_property
    def _texts(self) -> list[str]:
        header = self.secret.header
        return header_texts(self.request, header) if header else [*self._own_fields.values()]

    @cached_property
    def _boxes(self) -> dict[int, str]:
        """The characters of a code that is sent one to a field, by the position of each field."""
        boxes = {
            n: text
            for n, (key, text) in enumerate(self._fields)
            if len(text) <= 1 and is_field_or_box(key, self.secret.field or "")
        }
        return {n: text for n, text in boxes.items() if text} if len(boxes) >= _MIN_BOXES else {}

    @property
    def _joined_boxes(self) -> str:
        return "".join(self._boxes.values())

    @property
    def _has_filled_boxes(self) -> bool:
        return self._holds(self._joined_boxes)
