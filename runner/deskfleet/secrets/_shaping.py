"""Shapes a placeholder to a field's length, pattern and kind of characters.

The result depends only on the placeholder and the field, so it tells nothing of the value.
"""

import random
import string
from collections.abc import Iterator
from contextlib import suppress

import regex

from deskfleet.screen import FieldRules
from deskfleet.util.patterns import TimedPattern

_USUAL_DIGITS = 6
_MAX_LENGTH = 256
_SEARCH_SECONDS = 1
_MAX_REPEATS = 10**6
"""Of a pattern's counts, multiplied. Compiling takes memory for each, and has no time limit."""
_SYMBOLS = "!@#$%*_.-+ " + string.punctuation
_CLASSES = {
    "digits": ("123456789",),  # a page that reads a number would drop a leading zero
    "upper": (string.ascii_uppercase, string.digits),
    "lower": (string.ascii_lowercase, string.digits),
}
_ALL_CLASSES = string.ascii_uppercase, string.ascii_lowercase, string.digits
_LOOKAHEAD = regex.compile(r"\(\?[=!]((?:\\.|\[(?:\\.|[^]\\])*+\]|[^()[\\]|\((?1)\))*+)\)")


def shape_placeholder(
    placeholder: str, rules: FieldRules, digits: int | None = None, variant: int = 0
) -> str:
    """Text that the field accepts: the placeholder itself if that will do, or if nothing does.

    `digits` is the length of a TOTP code. A page may ask for just that in a script of its own.
    """
    chance = random.Random(placeholder + "+" * variant)
    with suppress(TimeoutError):
        pattern = _compile(rules.pattern)
        for text in _candidates(placeholder, rules, digits, chance):
            if len(text) in _lengths(rules) and (not pattern or pattern.fullmatch(text)):
                return text
    return placeholder


def _lengths(rules: FieldRules) -> range:
    if rules.boxes:
        return range(rules.boxes, rules.boxes + 1)
    return range(max(1, rules.min_length), min(rules.max_length or _MAX_LENGTH, _MAX_LENGTH) + 1)


def _candidates(
    placeholder: str, rules: FieldRules, digits: int | None, chance: random.Random
) -> Iterator[str]:
    """Texts that may fit, the likeliest to pass a page's own script first."""
    allowed = _lengths(rules)
    is_code = rules.kind == "digits" or bool(digits or rules.boxes)
    is_short = len(placeholder) >= allowed.stop
    best = digits or (_USUAL_DIGITS if is_code and not is_short else len(placeholder))
    lengths = sorted(allowed, key=lambda length: abs(length - best))
    if rules.kind == "email":
        yield from (f"{placeholder.lower()[-length:]}@example.com" for length in range(20, 3, -1))
    elif rules.kind == "text" and not is_code:
        yield placeholder
    classes = _CLASSES.get("digits" if is_code else rules.kind, _ALL_CLASSES)
    for choices in (classes, (*classes, _SYMBOLS[0]), _CLASSES["digits"]):
        text = "".join(chance.choice(choices[n % len(choices)]) for n in range(_MAX_LENGTH))
        yield from (text[:length] for length in lengths)
    if pattern := _compile(_LOOKAHEAD.sub("", rules.pattern[:_MAX_LENGTH])):
        for _ in range(20):
            found = _matches(pattern, chance, min(allowed.stop - 1, 64))
            yield from sorted(found, key=lambda text: abs(len(text) - best))


def _matches(pattern: TimedPattern, chance: random.Random, longest: int) -> Iterator[str]:
    """Grows a text by characters that the pattern can go on from, and yields it when it matches.

    Each kind of character gets its turn, for the lookaheads that ask for one of each.
    """
    text, classes = "", [*_ALL_CLASSES, _SYMBOLS[:6]]
    while len(text) < longest:
        turn = len(text) % len(classes)
        order = [chance.sample(each, len(each)) for each in (*classes[turn:], *classes[:turn])]
        longer = (text + character for each in (*order, _SYMBOLS) for character in each)
        if not (text := next(filter(pattern.could_match, longer), "")):
            return
        if pattern.fullmatch(text):
            yield text


def _compile(pattern: str) -> TimedPattern | None:
    """None for no pattern, or one that cannot be used. A browser ignores an invalid one too."""
    repeats = 1
    for count in regex.findall(r"\{\s*(\d+)", pattern):
        repeats *= int(count) + 1
    if not pattern or repeats > _MAX_REPEATS or regex.search(r"\(\?[a-zA-Z]", pattern):
        return None
    try:
        return TimedPattern(pattern, _SEARCH_SECONDS, regex.ASCII)
    except (regex.error, RecursionError, OverflowError):
        return None
