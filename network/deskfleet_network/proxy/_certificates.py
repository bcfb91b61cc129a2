"""Certificates with every extension that strict verifiers ask for (RFC 5280)."""

import secrets
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

from cryptography import x509
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.hashes import SHA256
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat
from cryptography.x509.oid import ExtendedKeyUsageOID

from deskfleet_network.allowlist import parse_address

_CLOCK_SKEW = timedelta(days=2)
_AUTHORITY_LIFE = timedelta(days=20 * 365)
_LEAF_LIFE = timedelta(days=90)


@dataclass(frozen=True)
class Identity:
    key: ec.EllipticCurvePrivateKey
    certificate: x509.Certificate

    def pem(self) -> bytes:
        key = self.key.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption())
        return self.certificate.public_bytes(Encoding.PEM) + key


def new_authority() -> Identity:
    key = ec.generate_private_key(ec.SECP256R1())
    name = _name(f"deskfleet local authority {secrets.token_hex(4)}")
    draft = _draft(key, name, _AUTHORITY_LIFE, is_authority=True).issuer_name(name)
    return Identity(key, draft.sign(key, SHA256()))


def new_leaf(issuer: Identity, host: str) -> Identity:
    """The host is only in the alternative name, as a common name holds just 64 characters."""
    key = ec.generate_private_key(ec.SECP256R1())
    address = parse_address(host)
    name = x509.DNSName(host) if address is None else x509.IPAddress(address)
    signer = x509.AuthorityKeyIdentifier.from_issuer_public_key(issuer.key.public_key())
    draft = (
        _draft(key, _name("inspected by deskfleet"), _LEAF_LIFE, is_authority=False)
        .issuer_name(issuer.certificate.subject)
        .add_extension(signer, critical=False)
        .add_extension(x509.SubjectAlternativeName([name]), critical=False)
        .add_extension(x509.ExtendedKeyUsage([ExtendedKeyUsageOID.SERVER_AUTH]), False)
    )
    return Identity(key, draft.sign(issuer.key, SHA256()))


def _draft(
    key: ec.EllipticCurvePrivateKey, subject: x509.Name, life: timedelta, *, is_authority: bool
) -> x509.CertificateBuilder:
    now = datetime.now(UTC)
    usage = x509.KeyUsage(
        digital_signature=not is_authority,
        key_cert_sign=is_authority,
        crl_sign=is_authority,
        content_commitment=False,
        key_encipherment=False,
        data_encipherment=False,
        key_agreement=False,
        encipher_only=False,
        decipher_only=False,
    )
    return (
        x509.CertificateBuilder()
        .subject_name(subject)
        .public_key(key.public_key())
        .serial_number(x509.random_serial_number())
        .not_valid_before(now - _CLOCK_SKEW)
        .not_valid_after(now + life)
        .add_extension(x509.BasicConstraints(is_authority, 0 if is_authority else None), True)
        .add_extension(usage, critical=True)
        .add_extension(x509.SubjectKeyIdentifier.from_public_key(key.public_key()), False)
    )


def _name(common: str) -> x509.Name:
    return x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, common)])
