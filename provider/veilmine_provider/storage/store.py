"""The open parts of a provider's state, and the deletion of what has expired."""

import time
from dataclasses import dataclass
from typing import Self

from veilmine_provider.identity import Identity
from veilmine_provider.limits import ProviderLimits
from veilmine_provider.logs import log
from veilmine_provider.storage.blobs import BlobStore, TemporaryBlobs
from veilmine_provider.storage.database import StateDatabase
from veilmine_provider.storage.groups import GroupTables
from veilmine_provider.storage.keyring import Keyring
from veilmine_provider.storage.ledger import STORED, UNFINISHED, Ledger
from veilmine_provider.storage.tenants import Tenants


@dataclass(frozen=True)
class Store:
    """A store is all that a server reads and writes."""

    tenants: Tenants
    ledger: Ledger
    blobs: BlobStore
    keyring: Keyring
    groups: GroupTables

    @classmethod
    def in_memory(cls, identity: Identity) -> Self:
        """Make a store that leaves nothing behind, for an embedded provider."""
        database, keyring = StateDatabase(None), Keyring(identity.signing_key, None)
        return cls(
            Tenants(database), Ledger(database), TemporaryBlobs(), keyring, GroupTables(database)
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
        now = time.time()
        for each in self.ledger.in_state("uploading", "ready"):
            if each.kept_until(limits) < now and self.ledger.move(each, "expired"):
                log("expired", **each.label)
        self.ledger.forget_ended_before(now - limits.retention_seconds)
        if count := self.groups.delete_unused_since(now - limits.retention_seconds):
            log("groups expired", count=count)
        # In a transaction, so that no round begins under a key that is about to go.
        with self.ledger.transaction():
            needed = {each.sealing_key_id for each in self.ledger.in_state(*UNFINISHED)}
            if destroyed := self.keyring.destroy_all_but(needed):
                log("destroyed sealing keys", count=destroyed)
