"""The sealing keys. Only the newest takes new rounds; any other lasts while a round needs it."""

import json
import threading
from collections.abc import Callable, Container
from pathlib import Path

from cryptography.hazmat.primitives.asymmetric import ed25519

from veilmine_common.errors import InputError, StaleKeyError
from veilmine_common.files import staged, sync_folder
from veilmine_common.protocol.envelope import JobKey
from veilmine_common.protocol.keys import SealingKeyPair
from veilmine_common.wire import mining_pb2 as wire

LIFETIME_SECONDS = 24 * 3600
_VERSION = 1
# A key that ends later than a new one would, by more than this, was made under a wrong clock.
_SLACK_SECONDS = 3600


class Keyring:
    """A keyring holds the sealing keys in a folder, or without one in memory.

    The folder is read at each use, as another process may add a key to it.
    """

    def __init__(
        self,
        signing_key: ed25519.Ed25519PrivateKey,
        folder: Path | None,
        date: Callable[[], float],
    ) -> None:
        self._signing_key, self._folder, self._date = signing_key, folder, date
        self.signer_hex = signing_key.public_key().public_bytes_raw().hex()
        self._lock = threading.RLock()
        self._keys: dict[int, SealingKeyPair] = {}

    def newest(self) -> SealingKeyPair:
        """Return the key for new rounds, after replacing it if it is too old or misdated."""
        with self._lock:
            self._read_folder()
            # A key is handed out for half its life, which leaves room for a client's fast clock.
            left = self._keys[max(self._keys)].expires_at - self._date() if self._keys else 0
            if not LIFETIME_SECONDS / 2 <= left <= LIFETIME_SECONDS + _SLACK_SECONDS:
                self.rotate()
            return self._keys[max(self._keys)]

    def rotate(self) -> None:
        seed, expires_at = SealingKeyPair.new_seed(), int(self._date()) + LIFETIME_SECONDS
        with self._lock:
            self._read_folder()
            number = max(self._keys, default=0) + 1
            if self._folder:
                fields = {"version": _VERSION, "expires_at": expires_at, "seed": seed.hex()}
                with staged(self._folder / _file_name(number), private=True) as draft:
                    draft.write_bytes(json.dumps(fields).encode())
                sync_folder(self._folder)
            self._keys[number] = SealingKeyPair.of_seed(seed, self._signing_key, expires_at)

    def unwrap(self, header: wire.RoundHeader, is_new_round: bool = False) -> JobKey:
        """Return a round's job key. A new round must have sealed it to the newest key."""
        with self._lock:
            self._read_folder()
            keys = [self.newest()] if is_new_round else list(self._keys.values())
        for key in keys:
            if key.key_id == header.sealing_key_id:
                return JobKey.unwrap(header.name.job_id, header.wrapped_job_key, key.private_key)
        raise StaleKeyError("The request names a sealing key that is not in use. Send it again.")

    def destroy_all_but(self, needed_ids: Container[bytes]) -> int:
        """Destroy every key but the needed ones and the newest, and return how many went."""
        with self._lock:
            kept = self.newest()
            unneeded = [
                number
                for number, key in self._keys.items()
                if key is not kept and key.key_id not in needed_ids
            ]
            for number in unneeded:
                if self._folder:
                    (self._folder / _file_name(number)).unlink(missing_ok=True)
                del self._keys[number]
            return len(unneeded)

    def _read_folder(self) -> None:
        for path in self._folder.glob("sealing-key-*.json") if self._folder else ():
            digits = path.stem.rpartition("-")[2]
            if digits.isdecimal() and int(digits) not in self._keys:
                self._keys[int(digits)] = self._load(path)

    def _load(self, path: Path) -> SealingKeyPair:
        try:
            match json.loads(path.read_bytes()):
                case {"version": version, "expires_at": int(expires_at), "seed": str(seed)}:
                    if version == _VERSION:
                        key = bytes.fromhex(seed)
                        return SealingKeyPair.of_seed(key, self._signing_key, expires_at)
        except ValueError:
            pass
        raise InputError(
            f"{path.name} is damaged or from a newer Veilmine. Upgrade, or delete it: "
            "that fails only the unfinished jobs that were sealed to it."
        )


def _file_name(number: int) -> str:
    return f"sealing-key-{number}.json"
