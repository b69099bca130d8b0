"""The bounds that a provider puts on its tenants. docs/limits.md lists them."""

from dataclasses import asdict, dataclass

from veilmine_common.errors import InputError

MAX_OPEN_CALLS = 256
MAX_OPEN_CALLS_PER_TENANT = 32
MAX_SEATS_PER_TENANT = 256


@dataclass(frozen=True)
class ProviderLimits:
    """What an operator can change with `serve --limit NAME=VALUE`. All count rounds.

    `veilmine-provider limit` changes those in `TENANT_LIMITS` for one tenant.
    """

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
    # Of the room that a tenant's own data and the free space make together.
    disk_share_percent: int = 50
    # Left free for the database, so that jobs can still end and be deleted.
    spare_disk_mb: int = 100
    rounds_per_day: int = 10_000
    worker_seconds_per_day: int = 12 * 3600
    retention_seconds: int = 7 * 24 * 3600
    # For an unfinished upload, or a result whose client was waiting and did not take it.
    abandon_seconds: int = 24 * 3600
    drain_seconds: int = 30


_DEFAULTS = asdict(ProviderLimits())
_SERVER_ONLY = ("workers", "queue", "spare_disk_mb", "drain_seconds")
TENANT_LIMITS = tuple(name for name in _DEFAULTS if name not in _SERVER_ONLY)
_MAY_BE_ZERO = ("round_memory_mb", "spare_disk_mb", "drain_seconds")
_MOST = {"workers": 1024, "disk_share_percent": 100}


def parse_limit(setting: str) -> tuple[str, int]:
    """Read a NAME=VALUE for the whole server."""
    name, value = _split(setting, tuple(_DEFAULTS))
    return name, _number(name, value)


def parse_tenant_limit(setting: str) -> tuple[str, int | None]:
    """Read a NAME=VALUE for one tenant. The value `default`, which is the server's, gives None."""
    name, value = _split(setting, TENANT_LIMITS)
    return name, None if value.lower() == "default" else _number(name, value)


def _split(setting: str, names: tuple[str, ...]) -> tuple[str, str]:
    name, _, value = setting.partition("=")
    name = name.strip().lower().replace("-", "_")
    if name not in names:
        is_known = name in _DEFAULTS
        fault = f"{name} is for the whole server" if is_known else f"There is no limit {name!r}"
        raise InputError(f"{fault}. Choose from: {', '.join(names)}.")
    return name, value.strip()


def _number(name: str, value: str) -> int:
    least, most = int(name not in _MAY_BE_ZERO), _MOST.get(name, 10**12)
    if not (value.isdecimal() and len(value) < 20 and least <= int(value) <= most):
        raise InputError(
            f"The limit {name} needs a whole number from {least} to {most:,}, "
            f"like {name}={_DEFAULTS[name]}."
        )
    return int(value)
