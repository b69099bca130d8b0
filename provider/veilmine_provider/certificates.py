"""The TLS certificates: one from the provider's own CA, and perhaps one from a public CA.

Both are read from their files by housekeeping and at a handshake, so neither needs a restart when
it is renewed, and an idle server renews its own too.
"""

import logging
import threading
from collections.abc import Callable
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from pathlib import Path

import grpc
from cryptography import x509
from cryptography.exceptions import UnsupportedAlgorithm
from cryptography.hazmat.primitives import serialization

from veilmine_common.errors import InputError, VeilmineError
from veilmine_common.files import read_input, staged
from veilmine_provider.identity import Identity
from veilmine_provider.logs import log

MAX_CERTIFICATE_BYTES = 2**20
LIFETIME = timedelta(days=30)
# One that ends later than a new one would, by more than this, was made under a wrong clock.
_SLACK = timedelta(days=1)

# A private key and its chain of certificates, as PEM.
KeyAndChain = tuple[bytes, bytes]


class Certificates:
    """The certificates that a server presents. `public` is a key's and a chain's file."""

    def __init__(
        self,
        identity: Identity,
        folder: Path,
        date: Callable[[], float],
        public: tuple[Path, Path] | None = None,
    ) -> None:
        self._identity, self._date = identity, date
        self._own = folder / "tls.pem"
        # gRPC picks by the name that a client asks for, and otherwise takes the first.
        self._readers: list[Callable[[], KeyAndChain]] = [self._read_own]
        if public:
            self._readers.insert(0, lambda: self._checked(*public))
        self._lock = threading.RLock()
        self._pairs: list[KeyAndChain] = []
        self._served: list[KeyAndChain] = []
        self._errors: dict[int, str] = {}

    def renew(self) -> datetime:
        """Issue a new certificate from the provider's own CA, and return when it expires."""
        pem = self._identity.issue_server_certificate(self._now() + LIFETIME)
        with staged(self._own, private=True) as draft:
            draft.write_bytes(pem)
        return _first_of(pem).not_valid_after_utc

    def expires_at(self) -> datetime:
        """Return when the first of the certificates in use expires."""
        return min(_first_of(chain).not_valid_after_utc for _, chain in self._pairs)

    def credentials(self) -> grpc.ServerCredentials:
        self._pairs = [read() for read in self._readers]
        self._served = list(self._pairs)
        first = grpc.ssl_server_certificate_configuration(self._served)
        return grpc.dynamic_ssl_server_credentials(first, self._if_changed)  # type: ignore[arg-type]

    def refresh(self) -> None:
        """Follow the files, and renew what is due. One that fails does not hold up the other."""
        with self._lock:
            for place, read in enumerate(self._readers):
                try:
                    pair = read()
                except VeilmineError as error:
                    # A renewal writes two files, and may be between them.
                    if str(error) != self._errors.get(place):
                        log("kept the old certificate", logging.ERROR, reason=str(error))
                    self._errors[place] = str(error)
                    continue
                self._errors.pop(place, None)
                if pair != self._pairs[place]:
                    self._pairs[place] = pair
                    log("loaded a new certificate")

    def _if_changed(self) -> grpc.ServerCertificateConfiguration | None:
        """Give gRPC the new certificates, or None to keep those that it has."""
        with self._lock:
            self.refresh()
            if self._served == self._pairs:
                return None
            self._served = list(self._pairs)
            return grpc.ssl_server_certificate_configuration(self._served)

    def _read_own(self) -> KeyAndChain:
        """Read the provider's own certificate, and replace one that is unusable or due."""
        with suppress(VeilmineError):
            pair = self._checked(self._own, self._own)
            if self._is_current(_first_of(pair[1])):
                return pair
        self.renew()
        return self._checked(self._own, self._own)

    def _is_current(self, certificate: x509.Certificate) -> bool:
        now = self._now()
        return (
            certificate.issuer == self._identity.ca_certificate.subject
            and certificate.not_valid_before_utc <= now
            and LIFETIME / 2 <= certificate.not_valid_after_utc - now <= LIFETIME + _SLACK
        )

    def _now(self) -> datetime:
        return datetime.fromtimestamp(self._date(), UTC)

    def _checked(self, key_file: Path, chain_file: Path) -> KeyAndChain:
        """Read a key and a chain, and refuse them unless they belong together."""
        key, chain = (read_input(path, MAX_CERTIFICATE_BYTES) for path in (key_file, chain_file))
        if (key, chain) in self._pairs:
            return key, chain
        try:
            public_key = serialization.load_pem_private_key(key, password=None).public_key()
            if public_key == _first_of(chain).public_key():
                return key, chain
        except (ValueError, TypeError, UnsupportedAlgorithm):
            pass
        raise InputError(
            f"{key_file} is not the key of a certificate in {chain_file}. "
            "Give both as PEM, the key without a password."
        )


def _first_of(chain: bytes) -> x509.Certificate:
    return x509.load_pem_x509_certificates(chain)[0]
