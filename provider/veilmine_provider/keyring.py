"""The sealing keys in use. They live in memory only."""

import threading
import time
from collections.abc import Callable

from cryptography.hazmat.primitives.asymmetric import ed25519

from veilmine_common.envelope import Direction, JobKey, tampered
from veilmine_common.sealing_key import SealingKeyPair
from veilmine_common.wire import mining_pb2 as wire

LIFETIME_SECONDS = 24 * 3600


class Keyring:
    def __init__(
        self, signing_key: ed25519.Ed25519PrivateKey, clock: Callable[[], float] = time.time
    ) -> None:
        self._signing_key = signing_key
        self._clock = clock
        self._lock = threading.Lock()
        self._keys: list[SealingKeyPair] = []

    def announcement(self) -> wire.GetSealingKeyResponse:
        return self._live_keys()[-1].announcement

    def unwrap(self, header: wire.RoundHeader) -> JobKey:
        for key in self._live_keys():
            if key.key_id == header.sealing_key_id:
                return JobKey.unwrap(header.job_id, header.wrapped_job_key, key.private_key)
        raise tampered(Direction.REQUEST, "names a sealing key that this provider does not hold")

    def _live_keys(self) -> list[SealingKeyPair]:
        now = self._clock()
        with self._lock:
            self._keys = [key for key in self._keys if key.expires_at > now]
            # A key is handed out for half its life, which leaves room for a client's fast clock.
            if not self._keys or self._keys[-1].expires_at - now < LIFETIME_SECONDS / 2:
                expires_at = int(now) + LIFETIME_SECONDS
                self._keys.append(SealingKeyPair.generate(self._signing_key, expires_at))
            return list(self._keys)
