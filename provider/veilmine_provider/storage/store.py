"""The open parts of a provider's state, and the deletion of what has expired."""

import logging
from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

from veilmine_provider.identity import Identity
from veilmine_provider.limits import ProviderLimits
from veilmine_provider.logs import log
from veilmine_provider.storage.blobs import BlobStore, TemporaryBlobs
from veilmine_provider.storage.clock import Clock
from veilmine_provider.storage.database import StateDatabase
from veilmine_provider.storage.groups import GroupTables
from veilmine_provider.storage.keyring import Keyring
from veilmine_provider.storage.ledger import STORED, UNFINISHED, Ledger
from veilmine_provider.storage.tenants import Tenants

_LOST = "It has lost the data of this job, as when it is restored from a backup. Send it again."


@dataclass(frozen=True)
class Store:
    """A store is all that a server reads and writes."""

    tenants: Tenants
    ledger: Ledger
    blobs: BlobStore
    keyring: Keyring
    groups: GroupTables
    # Saves the clock, if the state is on disk and a checkpoint is due.
    checkpoint: Callable[[], None] = lambda: None

    @property
    def clock(self) -> Clock:
        return self.ledger.clock

    @classmethod
    def in_memory(cls, identity: Identity) -> Self:
        """Make a store that leaves nothing behind, for an embedded provider."""
        ledger = Ledger(database := StateDatabase(None))
        keyring = Keyring(identity.signing_key, None, ledger.clock.date)
        return cls(
            Tenants(database),
            ledger,
            TemporaryBlobs(),
            keyring,
            GroupTables(database, ledger.clock),
        )

    def delete_unused_files(self) -> None:
        # Listed first: a file is made only after its round's row says so.
        unused = self.blobs.names()
        for each in self.ledger.in_state(*STORED):
            unused.discard(each.reply_file if each.state == "ready" else each.request_file)
            if each.state == "running":
                unused.discard(each.reply_file)
        for name in unused:
            self.blobs.delete(name)

    def sweep(self, limits: ProviderLimits) -> None:
        """Expire old rounds, and delete the files and sealing keys that no round needs."""
        # First, since the rest needs room on the disk.
        self.delete_unused_files()
        fail_lost_rounds(self.ledger, self.blobs)
        for each in self.ledger.in_state("uploading", "queued", "ready"):
            if each.state == "queued" and not each.needed_bytes:
                continue
            until = each.kept_until(self.tenants.limits_of(each.tenant, limits))
            if until < self.clock.now() and self.ledger.move(each, "expired"):
                log("expired", **each.label)
        own = self.tenants.with_own_limit("retention_seconds")
        self.ledger.forget_ended(limits.retention_seconds, own)
        self.ledger.usage.redate_future()
        if count := self.groups.delete_unused_since(self.clock.now() - limits.retention_seconds):
            log("groups expired", count=count)
        # In a transaction, so that no round begins under a key that is about to go.
        with self.ledger.transaction():
            needed = {each.sealing_key_id for each in self.ledger.in_state(*UNFINISHED)}
            if destroyed := self.keyring.destroy_all_but(needed):
                log("destroyed sealing keys", count=destroyed)


def fail_lost_rounds(ledger: Ledger, blobs: BlobStore) -> int:
    """End the rounds whose file is gone or cut short, and return how many they were."""
    count = 0
    for each in ledger.in_state(*STORED):
        is_ready = each.state == "ready"
        name = each.reply_file if is_ready else each.request_file
        # A round that has moved meanwhile may rightly lack the file, and is then not moved here.
        if blobs.has_lost(name, each.reply_bytes if is_ready else each.request_bytes) and (
            ledger.move(each, "failed", failure_status="NOT_FOUND", failure=_LOST)
        ):
            log("lost", logging.ERROR, **each.label)
            count += 1
    return count
