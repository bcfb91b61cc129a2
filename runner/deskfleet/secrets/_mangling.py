"""Recognises what is left of a placeholder that a page or a model has changed."""

import base64
import hashlib
import re
from difflib import SequenceMatcher
from functools import lru_cache
from typing import Literal

Mangling = Literal[
    "cut", "filtered", "recased", "doubled", "stray", "misplaced", "encoded", "hashed"
]

_HASHES = "md5", "sha1", "sha224", "sha256", "sha384", "sha512", "sha3_256", "sha3_512"
_LOOKS_HASHED = re.compile(r"[0-9a-fA-F]{32}|(?=[^ ]{0,64}\d)[\w+/.$:-]{43}", re.ASCII)
_UNMISTAKABLE = 12
"""No person and no data has this many of a placeholder's characters in a row by chance."""
_RECOGNISABLE = 4
_MIN_SIMILARITY = 0.8

Suspicion = Literal["low", "usual", "high"]
"""`high` while an entered placeholder has yet to be sent, and `low` once a person has typed."""


def find_mangling(text: str, placeholder: str, suspicion: Suspicion) -> Mangling | None:
    """How a text in the secret's own field came from the placeholder, if it did."""
    if found := find_encoding(text, placeholder):
        return found
    given, whole = text.lower(), placeholder.lower()
    if not (text and _resembles(text[: 4 * len(placeholder)], placeholder, suspicion)):
        return None
    if given == whole:
        return "recased"
    if given.count(whole[:_UNMISTAKABLE]) > 1:
        return "doubled"
    if given in whole:
        return "cut"
    return "filtered" if _is_subsequence(given, whole) else "stray"


def find_encoding(text: str, placeholder: str) -> Mangling | None:
    """Whether a text is the placeholder's hash or encoding, which any field can give away."""
    if len(placeholder) < _RECOGNISABLE:
        return None
    return _encodings(placeholder).get(text.rstrip("=").lower())


def looks_hashed(text: str) -> bool:
    """Whether a text is like a salted hash or a ciphertext, of which nothing more can be told."""
    return bool(_LOOKS_HASHED.search(text[:1000]))


def _resembles(text: str, placeholder: str, suspicion: Suspicion) -> bool:
    given, whole = text.lower(), placeholder.lower()
    matcher = SequenceMatcher(None, given, whole, autojunk=False)
    if matcher.find_longest_match().size >= _UNMISTAKABLE:
        return True
    if suspicion == "low":
        return False
    if suspicion == "usual":
        remains = placeholder, re.sub(r"\D", "", placeholder), re.sub(r"\d", "", placeholder)
        return len(text) >= len("Secret") and any(each.startswith(text) for each in remains)
    return (
        whole.startswith(given)
        or (whole in given and len(given) <= 2 * len(whole) + 1)
        or (len(given) >= _RECOGNISABLE - 1 and _is_subsequence(given, whole))
        or matcher.ratio() >= _MIN_SIMILARITY
    )


def _is_subsequence(part: str, whole: str) -> bool:
    rest = iter(whole)
    return all(character in rest for character in part)


@lru_cache(maxsize=256)
def _encodings(placeholder: str) -> dict[str, Mangling]:
    """In lower case and without padding."""
    data = placeholder.encode()
    sources: dict[bytes, Mangling] = {data: "encoded", placeholder.encode("utf-16-le"): "encoded"}
    sources |= {
        hashlib.new(name, data, usedforsecurity=False).digest(): "hashed" for name in _HASHES
    }
    encoders = base64.b16encode, base64.b32encode, base64.b64encode, base64.urlsafe_b64encode
    return {
        encode(source).decode().rstrip("=").lower(): kind
        for source, kind in sources.items()
        for encode in encoders
    }
