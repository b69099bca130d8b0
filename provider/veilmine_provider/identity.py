"""The provider's long-term keys, which every invite pins: its own CA and its signing key."""

import json
import secrets
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Self

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec, ed25519

from veilmine_common.protocol.invite import Address, Invite
from veilmine_common.protocol.transport import SERVER_NAME

_VERSION = 1
# Every certificate starts here, so none is "not yet valid", whichever party's clock is wrong.
_ALWAYS = datetime(1970, 1, 1, tzinfo=UTC)
# RFC 5280's date for a certificate that does not expire.
_FOR_GOOD = datetime(9999, 12, 31, 23, 59, 59, tzinfo=UTC)


@dataclass(frozen=True)
class Identity:
    """An identity is a CA, which vouches for TLS, and a key that signs the sealing keys."""

    # P-256, because gRPC fails the handshake on Ed25519 certificates.
    ca_key: ec.EllipticCurvePrivateKey
    ca_certificate: x509.Certificate
    signing_key: ed25519.Ed25519PrivateKey

    @classmethod
    def generate(cls) -> Self:
        ca_key = ec.generate_private_key(ec.SECP256R1())
        name = _name(f"Veilmine provider CA {secrets.token_hex(8)}")
        certificate = (
            _certificate_for(ca_key, name, issuer=name, until=_FOR_GOOD)
            .add_extension(x509.BasicConstraints(ca=True, path_length=0), critical=True)
            .sign(ca_key, hashes.SHA256())
        )
        return cls(ca_key, certificate, ed25519.Ed25519PrivateKey.generate())

    def public_hex(self) -> str:
        """Return the public signing key, which tells this provider from any other."""
        return self.signing_key.public_key().public_bytes_raw().hex()

    def issue_server_certificate(self, until: datetime = _FOR_GOOD) -> bytes:
        """Return a fresh TLS key and its certificate, as one PEM text.

        Only a key that stays in memory, and so ends with its process, needs no `until`.
        """
        key = ec.generate_private_key(ec.SECP256R1())
        issuer = self.ca_certificate.subject
        certificate = (
            _certificate_for(key, _name(SERVER_NAME), issuer, until)
            .add_extension(x509.SubjectAlternativeName([x509.DNSName(SERVER_NAME)]), critical=False)
            .add_extension(x509.ExtendedKeyUsage([x509.OID_SERVER_AUTH]), critical=False)
            .sign(self.ca_key, hashes.SHA256())
        )
        return _private_pem(key) + certificate.public_bytes(serialization.Encoding.PEM)

    def invite(self, address: Address, token: str, public_ca: bool = False) -> Invite:
        signing_key = self.signing_key.public_key().public_bytes_raw()
        return Invite(address, None if public_ca else self._ca_pem(), signing_key, token)

    def to_json(self) -> str:
        return json.dumps(
            {
                "version": _VERSION,
                "ca_key": _private_pem(self.ca_key).decode(),
                "ca_certificate": self._ca_pem(),
                "signing_key": self.signing_key.private_bytes_raw().hex(),
            },
            indent=2,
        )

    @classmethod
    def from_json(cls, document: bytes) -> Self:
        """Read keys.json. Raise ValueError unless it is whole and of this version."""
        match json.loads(document):
            case {
                "version": version,
                "ca_key": str(ca_key_pem),
                "ca_certificate": str(certificate_pem),
                "signing_key": str(signing_key),
            } if version == _VERSION:
                ca_key = serialization.load_pem_private_key(ca_key_pem.encode(), password=None)
                certificate = x509.load_pem_x509_certificate(certificate_pem.encode())
                belong_together = ca_key.public_key() == certificate.public_key()
                if belong_together and isinstance(ca_key, ec.EllipticCurvePrivateKey):
                    return cls(
                        ca_key,
                        certificate,
                        ed25519.Ed25519PrivateKey.from_private_bytes(bytes.fromhex(signing_key)),
                    )
        raise ValueError("not a provider identity")

    def _ca_pem(self) -> str:
        return self.ca_certificate.public_bytes(serialization.Encoding.PEM).decode()


def _name(common_name: str) -> x509.Name:
    return x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, common_name)])


def _certificate_for(
    key: ec.EllipticCurvePrivateKey, subject: x509.Name, issuer: x509.Name, until: datetime
) -> x509.CertificateBuilder:
    return x509.CertificateBuilder(
        issuer_name=issuer,
        subject_name=subject,
        public_key=key.public_key(),
        serial_number=x509.random_serial_number(),
        not_valid_before=_ALWAYS,
        not_valid_after=until,
    )


def _private_pem(key: ec.EllipticCurvePrivateKey) -> bytes:
    return key.private_bytes(
        serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    )
