"""The limits on a tenant's rounds: by day, in the queue, by size and on disk."""

from dataclasses import dataclass

from veilmine_common.errors import BusyError, LimitError
from veilmine_provider.failures import disk_is_full
from veilmine_provider.limits import ProviderLimits
from veilmine_provider.storage.ledger import seconds_until_tomorrow
from veilmine_provider.storage.store import Store

MB = 10**6
_QUEUE_RETRY_SECONDS = 5
_STORAGE_RETRY_SECONDS = 600


@dataclass(frozen=True)
class Quotas:
    """The quotas refuse a round that does not fit. If it may fit later, the refusal says when."""

    store: Store
    limits: ProviderLimits

    def check_day(self, tenant: str) -> None:
        limits, used = self.limits, self.store.ledger.usage.today(tenant)
        for amount, limit, unit in (
            (used.begun, limits.rounds_per_day, "rounds"),
            (used.seconds, limits.worker_seconds_per_day, "seconds of work"),
        ):
            if amount >= limit:
                message = f"Your quota of {limit:,} {unit} a day is spent."
                raise BusyError(message, seconds_until_tomorrow())

    def check_queue(self, tenant: str) -> None:
        queued = [each.tenant for each in self.store.ledger.in_state("queued")]
        if queued.count(tenant) >= self.limits.queue_per_tenant:
            raise BusyError("Too many of your jobs are waiting.", _QUEUE_RETRY_SECONDS)
        if len(queued) >= self.limits.queue:
            raise BusyError("Its queue is full.", _QUEUE_RETRY_SECONDS)

    def check_sizes(self, request_bytes: int, reply_bytes: int = 0) -> None:
        """Refuse a request or a reply that could never fit."""
        upload_mb = min(self.limits.upload_mb, self.limits.storage_mb_per_tenant)
        if request_bytes > upload_mb * MB:
            raise too_large("upload", upload_mb)
        if reply_bytes > self.limits.result_mb * MB:
            raise too_large("result", self.limits.result_mb)

    def check_room(self, tenant: str, more_bytes: int) -> None:
        """Refuse bytes that do not fit now, in the tenant's storage or on the disk."""
        limit = self.limits.storage_mb_per_tenant
        if self.store.ledger.stored_bytes().get(tenant, 0) + more_bytes > limit * MB:
            message = f"Your jobs fill your {limit:,} MB there. Fetch or cancel some."
            raise BusyError(message, _STORAGE_RETRY_SECONDS)
        if self.store.blobs.free_bytes() - more_bytes < self.limits.spare_disk_mb * MB:
            raise disk_is_full()


def too_large(what: str, limit_mb: int) -> LimitError:
    return LimitError(
        f"The {what} is larger than this provider's limit of {limit_mb:,} MB. "
        "Raise the threshold, or ask its operator for more."
    )
