"""The local authority that vouches, to guests alone, for the hosts that are inspected."""

import asyncio
import os
import ssl
import tempfile
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import Self

from cryptography import x509
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import ec

from deskfleet_network.proxy._certificates import Identity, new_authority, new_leaf

_FILE = "authority.pem"
_CACHED_HOSTS = 256


class Authority:
    def __init__(self, identity: Identity) -> None:
        self._identity = identity
        self._context = lru_cache(_CACHED_HOSTS)(self._new_context)

    @classmethod
    def load(cls, folder: Path) -> Self:
        """Made on first use. Raises OSError, or ValueError for a file that cannot be trusted."""
        path = folder / _FILE
        if not path.exists():
            _create(path)
        if path.stat().st_mode & 0o077:
            raise ValueError(f"other users have access to {_FILE}")
        pem = path.read_bytes()
        try:
            key = serialization.load_pem_private_key(pem, None)
            certificate = x509.load_pem_x509_certificate(pem)
        except (ValueError, TypeError):
            raise ValueError(f"{_FILE} does not hold a key and a certificate") from None
        paired = key.public_key() == certificate.public_key()
        if not (paired and isinstance(key, ec.EllipticCurvePrivateKey)):
            raise ValueError(f"the key in {_FILE} is not the one that was made for it")
        return cls(Identity(key, certificate))

    @property
    def certificate_pem(self) -> str:
        """The public half, which is all that a guest is given."""
        return self._identity.certificate.public_bytes(serialization.Encoding.PEM).decode()

    async def context_for(self, host: str) -> ssl.SSLContext:
        """For answering a guest as this host."""
        return await asyncio.to_thread(self._context, host)

    def _new_context(self, host: str) -> ssl.SSLContext:
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.set_alpn_protocols(["http/1.1"])
        context.options |= ssl.OP_NO_RENEGOTIATION
        # `ssl` loads keys only from a path. This one is in memory.
        with os.fdopen(os.memfd_create("leaf"), "wb", buffering=0) as file:
            file.write(new_leaf(self._identity, host).pem())
            context.load_cert_chain(f"/proc/self/fd/{file.fileno()}")
        return context


def _create(path: Path) -> None:
    """The file appears whole and owner-only, and of several runners that race, the first wins."""
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    with tempfile.NamedTemporaryFile(dir=path.parent, buffering=0) as draft:
        draft.write(new_authority().pem())
        os.fsync(draft.fileno())
        with suppress(FileExistsError):
            os.link(draft.name, path)
