"""The limits on a tenant's rounds: by day, in the queue, by size and on disk."""

from dataclasses import dataclass

from veilmine_common.errors import BusyError, LimitError
from veilmine_provider.failures import disk_is_full
from veilmine_provider.limits import ProviderLimits
from veilmine_provider.storage.blobs import BlobStore
from veilmine_provider.storage.ledger import Round
from veilmine_provider.storage.store import Store

MB = 10**6
_SOON_SECONDS = 5
_STORAGE_RETRY_SECONDS = 600


@dataclass(frozen=True)
class DiskAllowance:
    """A share is what one tenant may store, as one of its rounds sees it.

    It is a part of the room that the tenant's own data and the free space make together, so
    whatever a tenant holds, some is left for the others. The disk is read anew at each use.
    """

    limits: ProviderLimits
    blobs: BlobStore
    # What the tenant stores beside this round.
    other_bytes: int

    def largest_mb(self) -> int:
        """Return the share on a disk that holds nothing else."""
        of_disk = self.blobs.disk_bytes() * self.limits.disk_share_percent // 100
        return min(self.limits.storage_mb_per_tenant, of_disk // MB)

    def size(self, on_disk: int = 0) -> int:
        """Return the share in bytes, while the round's files take `on_disk` of them."""
        room = max(self._free_bytes() + self.other_bytes + on_disk, 0)
        of_room = room * self.limits.disk_share_percent // 100
        return min(self.limits.storage_mb_per_tenant * MB, of_room)

    def fits(self, kept: int, on_disk: int, to_write: int) -> bool:
        """Tell whether the round can write more, and in the end keep `kept` bytes."""
        has_space = not to_write or to_write <= self._free_bytes()
        return has_space and self.other_bytes + kept <= self.size(on_disk)

    def _free_bytes(self) -> int:
        return self.blobs.free_bytes() - self.limits.spare_disk_mb * MB


@dataclass(frozen=True)
class Quotas:
    """The quotas refuse a round that does not fit. If it may fit later, the refusal says when.

    `limits` are the server's. Each check applies the tenant's own in their place.
    """

    store: Store
    limits: ProviderLimits

    def limits_of(self, tenant: str) -> ProviderLimits:
        return self.store.tenants.limits_of(tenant, self.limits)

    def share_of(self, tenant: str, own_bytes: int = 0) -> DiskAllowance:
        """Return a tenant's share, for a round that has `own_bytes` of what the ledger counts."""
        stored = self.store.ledger.stored_bytes().get(tenant, 0)
        return DiskAllowance(self.limits_of(tenant), self.store.blobs, max(stored - own_bytes, 0))

    def check_day(self, tenant: str) -> None:
        limits, usage = self.limits_of(tenant), self.store.ledger.usage
        used = usage.today(tenant)
        for amount, limit, unit in (
            (used.begun, limits.rounds_per_day, "rounds"),
            (used.seconds, limits.worker_seconds_per_day, "seconds of work"),
        ):
            if amount >= limit:
                message = f"Your quota of {limit:,} {unit} a day is spent."
                raise BusyError(message, usage.seconds_until_tomorrow())

    def check_queue(self, tenant: str) -> None:
        queued = [each.tenant for each in self.store.ledger.in_state("queued")]
        if queued.count(tenant) >= self.limits_of(tenant).queue_per_tenant:
            raise BusyError("Too many of your jobs are waiting.", _SOON_SECONDS)
        if len(queued) >= self.limits.queue:
            raise BusyError("Its queue is full.", _SOON_SECONDS)

    def check_sizes(self, tenant: str, request_bytes: int, reply_bytes: int = 0) -> None:
        """Refuse a request or a reply that could never fit."""
        share = DiskAllowance(self.limits_of(tenant), self.store.blobs, 0)
        for what, size, limit_mb in (
            ("upload", request_bytes, min(share.limits.upload_mb, share.largest_mb())),
            ("result", reply_bytes, min(share.limits.result_mb, share.largest_mb())),
        ):
            if size > limit_mb * MB:
                raise too_large(what, limit_mb)

    def check_room(self, tenant: str, more_bytes: int, own_bytes: int = 0) -> None:
        """Refuse bytes that do not fit now, in the tenant's share or on the disk.

        `own_bytes` are those that the same round has stored already.
        """
        self._check_fit(tenant, own_bytes + more_bytes, own_bytes, more_bytes)

    def check_room_for_round(
        self, tenant: str, request_bytes: int, reply_bytes: int, scratch_bytes: int
    ) -> None:
        """Refuse a new round whose sizes are known.

        It holds its request and its temporary file, and then its reply, but writes all three.
        """
        running = request_bytes + scratch_bytes
        if running > (limit_mb := self.share_of(tenant).largest_mb()) * MB:
            raise too_large("upload with its result", limit_mb)
        self._check_fit(tenant, max(running, reply_bytes), 0, running + reply_bytes)

    def check_room_for_reply(self, round_: Round) -> None:
        """Refuse a queued round whose reply, as an earlier start measured it, does not fit yet."""
        needed = round_.needed_bytes
        # One that a lowered limit rules out for good starts, and fails with that limit's message.
        if needed and needed <= self.share_of(round_.tenant).largest_mb() * MB:
            self._check_fit(round_.tenant, needed, round_.request_bytes, needed)

    def _check_fit(self, tenant: str, kept: int, on_disk: int, to_write: int) -> None:
        share = self.share_of(tenant, on_disk)
        if share.fits(kept, on_disk, to_write):
            return
        size = share.size(on_disk)
        if not kept <= size < share.other_bytes + kept:
            # The tenant's other jobs are not what is in the way.
            raise disk_is_full()
        # A waiting client frees its room in a moment, while a detached job's lies until fetched.
        ready = self.store.ledger.in_state("ready")
        is_lasting = any(each.tenant == tenant and each.is_detached for each in ready)
        raise BusyError(
            f"Your jobs fill your {max(size // MB, 1):,} MB there. Fetch or cancel some.",
            _STORAGE_RETRY_SECONDS if is_lasting else _SOON_SECONDS,
        )


def too_large(what: str, limit_mb: int) -> LimitError:
    return LimitError(
        f"The {what} is larger than this provider's limit of {limit_mb:,} MB. "
        "Raise the threshold, or ask its operator for more."
    )
