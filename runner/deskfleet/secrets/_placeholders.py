"""A run's placeholders, in each form in which they have been entered into a page."""

import json
import re
from collections.abc import Mapping
from functools import cached_property
from itertools import islice

from deskfleet.manifest import Task, placeholder
from deskfleet.manifest.spec.secrets import PLACEHOLDER
from deskfleet.screen import FieldRules
from deskfleet.secrets._mangling import (
    Mangling,
    Suspicion,
    find_encoding,
    find_mangling,
    looks_hashed,
)
from deskfleet.secrets._shaping import shape_placeholder

_SEPARATORS = re.compile("[ -]")
"""What an input mask puts between the groups of a code."""
_MAX_STRAY = 2
"""More text than this around a placeholder is meant, as in `Bearer ...` or a GraphQL query."""
_MIN_LENGTH_INSIDE_TEXT = 6
_MAX_SHAPES = 8
_MAX_IN_ONE_TEXT = 8
_MAX_WRAPPED = 32
_MAX_WRITTEN_LENGTH = 1000


class Placeholders:
    """Finds a secret's placeholder in the text of its own field, and tells if it is mangled."""

    def __init__(self, task: Task) -> None:
        self._task = task
        self._shapes: dict[str, list[str]] = {name: [] for name in task.secrets}
        self._unsent: set[str] = set()
        self._sent: set[str] = set()
        self.resent: set[str] = set()
        """The secrets that have been sent more than once since they were last entered."""
        self._alone: set[str] = set()
        """The secrets that went into an empty field, with nothing typed since."""
        self._wrapped: set[str] = set()
        """Texts in which the page itself has put something around a placeholder."""
        self.entries = 0
        """How many times a placeholder has been entered."""
        self.person_typed_last = False

    def shape(self, name: str, rules: FieldRules, digits: int | None) -> str:
        """The placeholder in a form that passes a field's rules, and is no value of the row."""
        for variant in range(_MAX_SHAPES):
            shaped = shape_placeholder(placeholder(name), rules, digits, variant)
            if shaped == placeholder(name) or shaped not in self._task_text:
                break
        return shaped

    def note_entered(self, name: str, text: str) -> None:
        """Remembers that this text has been entered for a secret."""
        self.entries += 1
        self.person_typed_last = False
        self._unsent.add(name)
        self.resent.discard(name)
        self._sent.discard(name)
        self._alone.discard(name)
        shape, shapes = _SEPARATORS.sub("", text), self._shapes[name]
        if shape and shape not in (placeholder(name), *shapes):
            self._shapes[name] = [shape, *shapes][:_MAX_SHAPES]

    def note_kept(self, name: str, text: str, kept: str) -> None:
        """Remembers the start of a shaped code, if the field's script had room for no more."""
        digits = re.sub("[^0-9]", "", kept)
        if len(digits) > _MAX_STRAY and text.startswith(digits) and text != digits:
            self._shapes[name] = [digits, *self._shapes[name]][:_MAX_SHAPES]

    def note_alone(self, name: str) -> None:
        """Remembers that the secret's field holds its placeholder and nothing else."""
        self._alone.add(name)

    def note_typing(self) -> None:
        """Other text has been typed, which may have gone into a secret's field."""
        self._alone.clear()

    def note_sent(self, name: str) -> None:
        (self.resent if name in self._sent else self._sent).add(name)
        self._unsent.discard(name)

    def substitute(self, text: str, values: Mapping[str, str]) -> str:
        """The text with each secret's value in place of its placeholder, if that is intact."""
        places = [(found, values[name]) for name in values for found in self._intact(name, text)]
        for found, value in sorted(places, key=lambda place: -place[0].start()):
            text = text[: found.start()] + _grouped_like(found[0], value) + text[found.end() :]
        return text

    def is_in(self, name: str, text: str) -> bool:
        return bool(self._intact(name, text))

    def mangling(self, name: str, text: str) -> Mangling | None:
        """How the text of a secret's own field is a changed placeholder, if it is one."""
        if self.is_in(name, text):
            return None
        for other in self._shapes.keys() - {name}:
            text = text.replace(placeholder(other), "")
        if placeholder(name) in text:
            return "doubled" if text.count(placeholder(name)) > 1 else "stray"
        suspicion = self._suspicion(name)
        found = (find_mangling(text, form, suspicion) for form in self._forms(name))
        return next(filter(None, found), None)

    def mangling_elsewhere(self, name: str, text: str) -> Mangling | None:
        """Whether another field has the placeholder's hash or encoding, or was just given it."""
        if self._suspicion(name) == "high" and text in self._forms(name):
            return "misplaced" if len(text) > _MAX_STRAY else None
        return next(filter(None, (find_encoding(text, form) for form in self._forms(name))), None)

    def may_be_hash(self, name: str, text: str) -> bool:
        """Whether a field that was given the placeholder is sent with something like a hash."""
        return self._suspicion(name) == "high" and looks_hashed(text)

    @cached_property
    def _task_text(self) -> str:
        return self._task.model_dump_json()

    def _suspicion(self, name: str) -> Suspicion:
        return "low" if self.person_typed_last else "high" if name in self._unsent else "usual"

    def _forms(self, name: str) -> list[str]:
        return [*self._shapes[name], placeholder(name)]

    def _pattern(self, name: str) -> re.Pattern[str]:
        shapes = sorted(self._shapes[name], key=len, reverse=True)
        spaced = (f"{_SEPARATORS.pattern}?".join(map(re.escape, shape)) for shape in shapes)
        return re.compile("|".join((placeholder(name), *spaced)))

    def _intact(self, name: str, text: str) -> list[re.Match[str]]:
        """Where the placeholder is. Nowhere, if it is doubled or has a stray character beside it.

        Another secret's may touch it, since some sites take the password and the code as one.
        """
        own = list(islice(self._pattern(name).finditer(text), _MAX_IN_ONE_TEXT + 1))
        if not 0 < len(own) <= _MAX_IN_ONE_TEXT:
            return []
        if self._is_wrapped_by_page(name, text):
            return own
        marked = re.sub("|".join(self._pattern(each).pattern for each in self._shapes), "\0", text)
        rest = marked.replace("\0", "")
        touches = bool(re.search(r"[^\W_]\0|\0[^\W_]", marked))
        if len(rest) <= _MAX_STRAY:
            is_intact = len(own) == 1 and not rest
        else:
            is_long = all(len(found[0]) >= _MIN_LENGTH_INSIDE_TEXT for found in own)
            is_doubled = any(text.startswith(found[0], found.end()) for found in own)
            is_intact = is_long and not (touches or is_doubled)
        return own if is_intact or (len(own) == 1 and self._is_as_written(text, touches)) else []

    def _is_wrapped_by_page(self, name: str, text: str) -> bool:
        """Whether what is around the placeholder is the page's, and would be around a value too."""
        if name in self._alone and text.count(placeholder(name)) == 1:
            if len(self._wrapped) < _MAX_WRAPPED and len(text) <= _MAX_WRITTEN_LENGTH:
                self._wrapped.add(text)
            return True
        return text in self._wrapped

    def _is_as_written(self, text: str, touches: bool) -> bool:
        """Whether the manifest itself has this text, as in `1234${secrets.code}`.

        Punctuation counts only in a text of its own, since a prompt's is not meant to be typed.
        """
        if len(text) > _MAX_WRITTEN_LENGTH or not PLACEHOLDER.search(text):
            return False
        written, edge = re.escape(json.dumps(text, ensure_ascii=False)[1:-1]), r'(?:"|\\[nt])'
        pattern = written if touches else edge + written + edge
        return bool(re.search(pattern, self._task_text))


def _grouped_like(shown: str, value: str) -> str:
    """The value with the separators that a mask gave its placeholder, if it is as long."""
    if not value.isalnum() or len(value) != len(_SEPARATORS.sub("", shown)):
        return value
    characters = iter(value)
    return "".join(each if _SEPARATORS.match(each) else next(characters) for each in shown)
