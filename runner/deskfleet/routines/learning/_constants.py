"""Decides whether a text that every teaching run entered is meant for every row."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field

from deskfleet.manifest.parse.template import Template
from deskfleet.manifest.spec.secrets import PLACEHOLDER
from deskfleet.manifest.writing import REFERENCE
from deskfleet.routines.learning._elements import Seen
from deskfleet.routines.learning._origins import all_words, words

_RUNS_TO_TRUST = 3
_CONDITION = re.compile(r"\b(if|unless|otherwise|else|except|depending|whichever)\b", re.I)
_DATE = re.compile(r"\b\d{1,4}([-./])\d{1,2}\1\d{1,4}\b|\b(19|20)\d{2}(\d{4})?\b")


@dataclass
class Constants:
    """The judge of one routine's constants."""

    prompt: str | None
    """The words that every run was given. None if a script gave the values."""
    runs: int
    assumed: list[str] = field(default_factory=list)
    """Those that it has kept though the prompt does not have them."""

    def may_keep(self, template: str, seen: Sequence[Seen]) -> bool:
        """Whether all of a template but its columns can be entered for any row.

        It may instead be a date, a text of the row or the page, or one outcome of a rule.
        """
        fixed = PLACEHOLDER.sub(" ", " ".join(Template.parse(template).texts)).strip()
        if self.prompt is None or not (own := all_words(fixed)):
            return True
        if own <= all_words(" ".join(self._sentences)):
            return not self.is_conditional(fixed)
        is_of_the_row = words(fixed).intersection(*(each.origins.words for each in seen))
        held = (str(each.step.element.value or "") for each in seen if each.step.element)
        is_of_the_page = any(" " in text.strip() and text.strip() in fixed for text in held)
        if is_of_the_row or is_of_the_page or _DATE.search(fixed):
            return False
        if is_kept := self.runs >= _RUNS_TO_TRUST and len(seen) > 1:
            self.assumed.append(template)
        return is_kept

    def is_conditional(self, text: str) -> bool:
        """Whether the prompt has this text only in sentences with a condition."""
        plain = " ".join(each for each in self._sentences if not _CONDITION.search(each))
        own = all_words(text)
        return own <= all_words(" ".join(self._sentences)) and not own <= all_words(plain)

    @property
    def has_condition(self) -> bool:
        return any(map(_CONDITION.search, self._sentences))

    @property
    def _sentences(self) -> list[str]:
        return re.split(r"(?<=[.!?;])\s+|\n\s*[-*\n]", REFERENCE.sub(" ", self.prompt or ""))
