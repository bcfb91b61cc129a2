"""Text for an approver, in which nothing can hide."""

import re

_BLANK = re.compile(
    r"[\u034f\u115f\u1160\u17b4\u17b5\u180b-\u180f\u2800\u3164\ufe00-\ufe0f\uffa0"
    r"\U000e0100-\U000e01ef]"
)
"""Python calls these printable, and they print nothing."""
_ODD_SPACE = re.compile(r"(?<![^ ]) | (?![^ ])")


def visible(text: str) -> str:
    """One line that no other text gives. Only a lone space between characters stays as it is."""
    escaped = "".join(
        ascii(character)[1:-1]
        if character == "\\" or not character.isprintable() or _BLANK.match(character)
        else character
        for character in text
    )
    return _ODD_SPACE.sub(r"\\x20", escaped)
