"""Secrets: the model and the guest get a placeholder, and the host injects the real value.

`Vault` injects a value into one field or header at one address, and scrubs it from what comes back.
Scrubbing is a best effort. It misses a guessable value on a later page, a value under four
characters outside its field, one that is split up, reordered or encoded in an unusual way, a part
such as a card's last digits, and anything in a screenshot.
"""

from deskfleet.secrets._encodings import encoded_forms
from deskfleet.secrets._errors import SecretError
from deskfleet.secrets._guessable import is_guessable
from deskfleet.secrets._injection import is_field_or_box
from deskfleet.secrets._mangling import Mangling
from deskfleet.secrets._sources import check_secrets
from deskfleet.secrets._vault import Vault

__all__ = [
    "Mangling",
    "SecretError",
    "Vault",
    "check_secrets",
    "encoded_forms",
    "is_field_or_box",
    "is_guessable",
]
