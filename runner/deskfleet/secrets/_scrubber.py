"""Scrubs secrets from text that the host has read: a page's outline, or a result's details."""

import json
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import NamedTuple

from deskfleet.secrets._fuzzy import ELLIPSIS, MIN_PREFIX_LENGTH, FuzzyMatcher
from deskfleet.secrets._guessable import GuessableSecret, is_guessable

_FIELD_VALUE = re.compile(r'(?<=value=")(?:[^"\\]|\\.)*')
_ELEMENT_NAME = re.compile(r'[^"=]*"((?:[^"\\]|\\.)+)"')
"""An element's name, in its line of an outline."""


class TypedSecret(NamedTuple):
    """A secret whose real value was typed into the guest."""

    value: str
    placeholder: str
    label: str = ""
    """The name of the field that it was typed into, if that has one."""


class SecretScrubber:
    """A callable that replaces secrets with their placeholders. Build one for many texts.

    An unguessable value is found anywhere, whatever its case, accents and punctuation. A guessable
    one is found only where it is labelled, and in the field that it was typed into.
    """

    def __init__(
        self,
        redactions: Mapping[bytes, bytes],
        typed: Iterable[TypedSecret],
        used: Mapping[str, str],
        guessable: Sequence[GuessableSecret] = (),
        first: Iterable[Callable[[str], str]] = (),
    ) -> None:
        """`redactions` are replaced exactly, and `used` values fuzzily, by what they map to.

        The scrubbers in `first` see each text before this one does.
        """
        self._first = tuple(first)
        self._guessable = guessable
        self._typed = [(each, FuzzyMatcher(each.value, each.placeholder)) for each in typed]
        unguessable = {t.value: t.placeholder for t, _ in self._typed if not is_guessable(t.value)}
        longest_first = sorted({**used, **unguessable}.items(), key=lambda each: -len(each[0]))
        self._fuzzy = {value: FuzzyMatcher(value, new) for value, new in longest_first}
        self._typed_fuzzy = [self._fuzzy[value] for value in unguessable]
        self._typed_forms = {
            form: new for value, new in unguessable.items() for form in _rendered_forms(value)
        }
        exact = {old.decode(errors="replace"): new.decode() for old, new in redactions.items()}
        exact |= {
            old: new for old, new in self._typed_forms.items() if len(old) >= MIN_PREFIX_LENGTH
        }
        self._exact = exact
        self._any_exact = re.compile("|".join(map(re.escape, sorted(exact, key=len, reverse=True))))

    def __call__(self, text: str, name: str = "") -> str:
        """`name` is that of the element which the text describes, if the text leaves it out."""
        for scrub in self._first:
            text = scrub(text)
        if self._exact:
            text = self._any_exact.sub(lambda found: self._exact[found[0]], text)
        for matcher in self._fuzzy.values():
            text = matcher.scrub(text)
        if self._typed:
            text = "\n".join(self._scrub_field_values(line, name) for line in text.split("\n"))
        for value, placeholder in self._typed_forms.items():
            text = _scrub_truncated(text, value, placeholder)
        for matcher in self._typed_fuzzy:
            text = matcher.scrub_truncated(text)
        for secret in self._guessable:
            text = secret.scrub_labelled(text)
        return text

    def _scrub_field_values(self, line: str, name: str) -> str:
        """Replaces a typed value in a field, or as much of it as the field had room for."""
        name = name or (found[1] if (found := _ELEMENT_NAME.match(line)) else "")

        def replacement(found: re.Match[str]) -> str:
            shown = found[0]
            for typed, matcher in self._typed:
                is_typed = _starts_with(typed.value, shown) or matcher.is_prefix(shown)
                if is_typed and (_may_be_same_field(typed.label, name) or not is_guessable(shown)):
                    return typed.placeholder
            return shown

        return _FIELD_VALUE.sub(replacement, line)


def _rendered_forms(value: str) -> set[str]:
    """A value as a page renders it, and as an outline quotes it."""
    texts = value, " ".join(value.split())
    return {each for t in texts for each in (t, json.dumps(t, ensure_ascii=False)[1:-1]) if each}


def _starts_with(value: str, prefix: str) -> bool:
    return any(
        text.startswith(prefix) and len(prefix) >= min(MIN_PREFIX_LENGTH, len(text))
        for text in _rendered_forms(value)
    )


def _may_be_same_field(label: str, name: str) -> bool:
    """A field without a name may be any, and a page may add "required" to a name."""
    one, other = (re.sub(r"\W", "", text).casefold() for text in (label, name))
    return one in other or other in one


def _scrub_truncated(text: str, value: str, placeholder: str) -> str:
    """Replaces the exact start of a value where a long text was cut off with an ellipsis."""
    pieces = ELLIPSIS.split(text)  # the ellipses are at the odd indexes
    for index in range(0, len(pieces) - 1, 2):
        lengths = range(min(len(value), len(pieces[index])), MIN_PREFIX_LENGTH - 1, -1)
        if length := next((n for n in lengths if pieces[index].endswith(value[:n])), 0):
            pieces[index] = pieces[index][:-length] + placeholder
    return "".join(pieces)
