"""Time-based one-time codes (TOTP): reading a seed, and making a code that nobody has used.

No message here quotes a seed, or any part of an address that holds one.
"""

import asyncio
import base64
import hashlib
import re
import time
from dataclasses import dataclass, field
from typing import Self
from urllib.parse import parse_qsl, urlsplit

import pyotp

from deskfleet.secrets._errors import SecretError
from deskfleet.settings import Settings
from deskfleet.store import Store

_MIN_SEED_LENGTH = 16
"""In Base32 characters. These 80 bits are the least that sites hand out."""
_MAX_PERIOD = 300
_LAST_PART = 1 / 6
"""In this much of the end of its period, a code could expire on its way, so the next is awaited."""
_ALGORITHMS = {"SHA1": hashlib.sha1, "SHA256": hashlib.sha256, "SHA512": hashlib.sha512}
_CURE = (
    "Give the key that the site shows beside its QR code, or the `otpauth://totp/` address that "
    "the QR code holds."
)


@dataclass(frozen=True)
class Seed:
    """A TOTP key, with the parameters of its codes."""

    key: str = field(repr=False)
    """Base32 in upper case, without spaces or padding."""
    digits: int = 6
    period: int = 30
    algorithm: str = "SHA1"

    @classmethod
    def parse(cls, name: str, text: str) -> Self:
        """Reads the seed of the secret `name`: Base32 as people paste it, or an address."""
        try:
            text = text.strip()
            return cls._from_address(text) if ":" in text else cls(_parse_key(text))
        except _BadSeed as problem:
            raise SecretError(f"The seed of the secret `{name}` {problem}.", _CURE) from None

    @classmethod
    def _from_address(cls, text: str) -> Self:
        try:
            address = urlsplit(text.replace("#", "%23"))  # a label is often left unescaped
        except ValueError:
            raise _BadSeed("is not a valid address") from None
        if address.scheme == "otpauth-migration":
            raise _BadSeed("is an authenticator's export, which may hold many accounts")
        if address.scheme != "otpauth":
            raise _BadSeed("is neither Base32 nor an `otpauth://` address")
        if address.netloc.lower() == "hotp":
            raise _BadSeed("is for codes that follow a counter (HOTP), and not the time")
        pairs = [(key.lower(), value) for key, value in parse_qsl(address.query)]
        given = dict(pairs)
        if address.netloc.lower() != "totp" or "encoder" in given:
            raise _BadSeed("is for another kind of code than TOTP")
        if len({value for key, value in pairs if key == "secret"}) != 1:
            raise _BadSeed("does not have exactly one `secret`")
        algorithm = given.get("algorithm", "SHA1").upper().replace("-", "")
        if algorithm not in _ALGORITHMS:
            raise _BadSeed("has an `algorithm` other than SHA1, SHA256 or SHA512")
        digits = _parse_number("digits", given.get("digits", "6"), 6, 10)
        period = _parse_number("period", given.get("period", "30"), 1, _MAX_PERIOD)
        return cls(_parse_key(given["secret"]), digits, period, algorithm)

    @property
    def digest(self) -> str:
        """Names the seed in the database, however it was spelt."""
        return hashlib.sha256(b"deskfleet totp %d " % self.period + self._bytes).hexdigest()

    def code(self, step: int) -> str:
        key = base64.b32encode(self._bytes).decode()
        return pyotp.HOTP(key, digits=self.digits, digest=_ALGORITHMS[self.algorithm]).at(step)

    @property
    def _bytes(self) -> bytes:
        """Padded with zeros as HMAC pads it, or pyotp would warn of a key that the site chose."""
        return base64.b32decode(self.key + "=" * (-len(self.key) % 8)).ljust(20, b"\0")


class _BadSeed(Exception):
    """What is wrong with a seed, as the end of a sentence."""


def _parse_key(text: str) -> str:
    key = re.sub(r"[\s-]", "", text).rstrip("=")
    if key.isdigit() and len(key) <= 10:
        raise _BadSeed("looks like one code, and not like the key from which codes are made")
    if not re.fullmatch("[A-Za-z2-7]*", key):
        raise _BadSeed("is not Base32, which has only the letters A to Z and the digits 2 to 7")
    if len(key) < _MIN_SEED_LENGTH or len(key) % 8 in (1, 3, 6):
        raise _BadSeed("has a character too few or too many, or is only a part of the key")
    return key.upper()


def _parse_number(name: str, text: str, least: int, most: int) -> int:
    if not (re.fullmatch("[0-9]{1,3}", text) and least <= int(text) <= most):
        raise _BadSeed(f"has a value for `{name}` that is not from {least} to {most}")
    return int(text)


async def unused_code(seed: Seed, settings: Settings) -> str:
    """A code that no run has had, with time left to arrive. It waits for one if need be.

    The time is the database's, so all of a fleet's hosts agree on which code is current.
    """
    while True:
        step, wait = await asyncio.to_thread(_claim_step, seed, settings)
        if step is not None:
            return seed.code(step)
        await asyncio.sleep(wait)


def _claim_step(seed: Seed, settings: Settings) -> tuple[int | None, float]:
    """The current step, if it was free and has time left, and the seconds until the next."""
    with Store(settings) as store:  # its own, since a check outside a run may have none
        now, asked = store.now(), time.monotonic()
        step, margin = int(now // seed.period), seed.period * _LAST_PART
        ends = asked + (step + 1) * seed.period - now
        claimed = ends - asked > margin and store.totp_steps.claim(seed.digest, step)
    left = ends - time.monotonic()
    return step if claimed and left > margin / 2 else None, left
