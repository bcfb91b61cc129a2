"""Certificate authorities that the guest and its browser trust."""

import base64
import json
import re
import ssl
from collections.abc import Sequence
from pathlib import Path

from deskfleet.errors import InputError
from deskfleet.sandbox.image import _tree

_BEGIN = "-----BEGIN CERTIFICATE-----"
_BLOCK = re.compile(rf"{_BEGIN}([^-]*)-----END CERTIFICATE-----")
_BUNDLE = "etc/ssl/certs/ca-certificates.crt"
_CURE = (
    f"An authority is a PEM file that holds `{_BEGIN}`. "
    "To convert a binary one: openssl x509 -inform der -in FILE -out FILE.pem"
)


def read_authorities(paths: Sequence[Path]) -> list[bytes]:
    """Each certificate as DER. Nothing else in a file, such as a private key, is taken."""
    return [certificate for path in paths for certificate in _read(path)]


def add_authorities(layer: Path, below: Path, certificates: Sequence[bytes]) -> None:
    """Chromium ignores the system's bundle, so it is told by policy."""
    added = "".join(map(ssl.DER_cert_to_PEM_cert, certificates)).encode()
    _tree.write(layer, f"/{_BUNDLE}", (below / _BUNDLE).read_bytes() + added)
    policy = {"CACertificates": [base64.b64encode(der).decode() for der in certificates]}
    _tree.write(
        layer, "/etc/chromium/policies/managed/authorities.json", json.dumps(policy).encode()
    )


def link_run_authorities(layer: Path) -> None:
    """The agent writes this policy at boot. Its name sorts after the image's, so it prevails."""
    link = _tree.make_room(layer, "/etc/chromium/policies/managed/run-authorities.json")
    link.symlink_to("/run/trust/chromium.json")


def _read(path: Path) -> list[bytes]:
    try:
        text = path.read_text(encoding="latin-1")
    except OSError as error:
        raise InputError(
            f"{path} cannot be read: {error.strerror}.", "Check the image's `authorities`."
        ) from None
    if _BEGIN not in text:
        raise InputError(f"{path} holds no certificate.", _CURE)
    try:
        certificates = [base64.b64decode(block) for block in _BLOCK.findall(text)]
        for certificate in certificates:
            ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT).load_verify_locations(cadata=certificate)
    except (ValueError, ssl.SSLError):
        certificates = []
    if len(certificates) != text.count(_BEGIN):
        raise InputError(f"{path} holds a damaged certificate.", _CURE)
    return certificates
