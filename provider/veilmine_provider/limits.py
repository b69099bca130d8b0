"""The bounds that a provider puts on its tenants. docs/limits.md lists them."""

from dataclasses import dataclass

MAX_OPEN_CALLS = 256
MAX_OPEN_CALLS_PER_TENANT = 32
MAX_SEATS_PER_TENANT = 256


@dataclass(frozen=True)
class ProviderLimits:
    """What an operator can change with `serve --limit NAME=VALUE`. All count rounds."""

    workers: int = 3
    workers_per_tenant: int = 2
    round_seconds: int = 3600
    # 0 stands for a quarter of the machine's memory, and at least 2 GB.
    round_memory_mb: int = 0
    upload_mb: int = 8000
    result_mb: int = 8000
    queue: int = 256
    queue_per_tenant: int = 32
    storage_mb_per_tenant: int = 16_000
    # Left free for the database, so that jobs can still end and be deleted.
    spare_disk_mb: int = 100
    rounds_per_day: int = 10_000
    worker_seconds_per_day: int = 12 * 3600
    retention_seconds: int = 7 * 24 * 3600
    # For an unfinished upload, or a result whose client was waiting and did not take it.
    abandon_seconds: int = 24 * 3600
    drain_seconds: int = 30
