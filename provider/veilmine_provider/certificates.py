"""The TLS certificates: one from the provider's own CA, and perhaps one from a public CA.

Both are read from their files at a handshake, so neither needs a restart when it is renewed.
"""

import logging
import threading
from datetime import UTC, datetime
from pathlib import Path

import grpc
from cryptography import x509
from cryptography.exceptions import UnsupportedAlgorithm
from cryptography.hazmat.primitives import serialization

from veilmine_common.errors import InputError, VeilmineError
from veilmine_common.files import read_input, staged
from veilmine_provider.identity import CERTIFICATE_LIFETIME, Identity
from veilmine_provider.logs import log

MAX_CERTIFICATE_BYTES = 2**20

# A private key and its chain of certificates, as PEM.
KeyAndChain = tuple[bytes, bytes]


class Certificates:
    """These are the certificates that a server presents. `public` is a key's and a chain's file."""

    def __init__(self, identity: Identity, folder: Path, public: tuple[Path, Path] | None = None):
        self._identity, self._own, self._public = identity, folder / "tls.pem", public
        self._lock = threading.Lock()
        self._pairs: list[KeyAndChain] = []
        self._last_error = ""

    def renew(self) -> datetime:
        """Issue a new certificate from the provider's own CA, and return when it expires."""
        pem = self._identity.issue_server_certificate()
        with staged(self._own, private=True) as draft:
            draft.write_bytes(pem)
        return _expiry(pem)

    def expires_at(self) -> datetime:
        """Return when the first of the certificates in use expires."""
        return min(_expiry(chain) for _, chain in self._pairs)

    def credentials(self) -> grpc.ServerCredentials:
        self._pairs = self._read()
        first = grpc.ssl_server_certificate_configuration(self._pairs)
        return grpc.dynamic_ssl_server_credentials(first, self._if_changed)  # type: ignore[arg-type]

    def _if_changed(self) -> grpc.ServerCertificateConfiguration | None:
        """Give gRPC the new certificates, or None to keep those that it has."""
        with self._lock:
            try:
                pairs = self._read()
            except VeilmineError as error:
                # A renewal writes two files, and may be between them.
                if str(error) != self._last_error:
                    log("kept the old certificate", logging.ERROR, reason=str(error))
                self._last_error = str(error)
                return None
            if pairs == self._pairs:
                return None
            self._pairs, self._last_error = pairs, ""
            log("loaded a new certificate")
            return grpc.ssl_server_certificate_configuration(pairs)

    def _read(self) -> list[KeyAndChain]:
        """Read the certificates, and renew the provider's own at half its life.

        gRPC picks by the name that a client asks for, and otherwise takes the first.
        """
        if not self._own.exists():
            self.renew()
        own = self._checked(self._own, self._own)
        if _expiry(own[1]) - datetime.now(UTC) < CERTIFICATE_LIFETIME / 2:
            self.renew()
            own = self._checked(self._own, self._own)
        return [self._checked(*self._public), own] if self._public else [own]

    def _checked(self, key_file: Path, chain_file: Path) -> KeyAndChain:
        """Read a key and a chain, and refuse them unless they belong together."""
        key, chain = (read_input(path, MAX_CERTIFICATE_BYTES) for path in (key_file, chain_file))
        if (key, chain) in self._pairs:
            return key, chain
        try:
            public_key = serialization.load_pem_private_key(key, password=None).public_key()
            if public_key == x509.load_pem_x509_certificates(chain)[0].public_key():
                return key, chain
        except (ValueError, TypeError, UnsupportedAlgorithm):
            pass
        remedy = (
            "Run `veilmine-provider renew-certificate`."
            if chain_file == self._own
            else "Give both as PEM, the key without a password."
        )
        raise InputError(f"{key_file} is not the key of a certificate in {chain_file}. {remedy}")


def _expiry(chain: bytes) -> datetime:
    return x509.load_pem_x509_certificates(chain)[0].not_valid_after_utc
