"""A provider for one client on the same machine, with keys that never touch the disk.

It prints its invite on one line, and serves until its standard input closes. The system
closes that pipe however the client ends, so no provider is left behind.
"""

import gc
import os
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from veilmine_common.errors import InputError
from veilmine_common.processes import take_pipes

if TYPE_CHECKING:
    from veilmine_common.protocol.invite import Invite
    from veilmine_provider.engines.spark.driver import LazyDriver

_UNLIMITED = 10**12


@contextmanager
def serving_one_owner(
    spark: "LazyDriver | None" = None, is_loaded: threading.Event | None = None
) -> Iterator["Invite"]:
    """Serve on loopback in this process, under no quota, and yield the invite.

    The imports are here, so that `main` can prepare for them.
    """
    import grpc

    from veilmine_common.protocol.invite import Address
    from veilmine_common.spark.master import DEFAULT_MASTER, Master
    from veilmine_provider.engines.spark.driver import LazyDriver
    from veilmine_provider.identity import Identity
    from veilmine_provider.limits import ProviderLimits
    from veilmine_provider.scheduling.runner import InProcessRunner
    from veilmine_provider.server import Provider, listening
    from veilmine_provider.storage.store import Store

    identity, lazy_driver = Identity.generate(), spark or LazyDriver(Master(DEFAULT_MASTER))
    store, pem = Store.in_memory(identity), identity.issue_server_certificate()
    limits = ProviderLimits(
        workers=2,
        upload_mb=_UNLIMITED,
        result_mb=_UNLIMITED,
        storage_mb_per_tenant=_UNLIMITED,
        disk_share_percent=100,
        spare_disk_mb=0,
        rounds_per_day=_UNLIMITED,
        worker_seconds_per_day=_UNLIMITED,
    )
    runner = InProcessRunner(lazy_driver, is_loaded)
    provider = Provider(store, limits, lambda: runner)
    credentials = grpc.ssl_server_credentials([(pem, pem)])
    try:
        with (
            provider.working(stop_seconds=0),
            listening([provider.gate.handler()], credentials, Address("127.0.0.1", 0)) as address,
        ):
            yield identity.invite(address, store.tenants.add("owner"))
    finally:
        lazy_driver.stop()


def main() -> None:
    """Serve the parent. Given the argument `native`, load that engine while the client reads."""
    from_parent, to_parent = take_pipes()
    is_for_native = sys.argv[1:] == ["native"]
    # The owner waits for every import, and collecting among them takes a tenth of that time.
    gc.disable()
    if is_for_native:
        # numba would load SciPy's linear algebra, which no miner uses.
        sys.modules["scipy"] = None  # type: ignore[assignment]

    # The invite goes out first, so that the upload overlaps the loading. A round must wait: numba
    # imports modules under its compiler lock, and a second thread could lock the two in reverse.
    is_loaded = threading.Event()
    with serving_one_owner(is_loaded=is_loaded) as invite:
        to_parent.write(f"\n{invite.to_json(indent=None)}\n".encode())
        to_parent.flush()
        if is_for_native:
            from veilmine_provider.engines.symbols import preload_kernels

            preload_kernels()
        is_loaded.set()
        gc.freeze()
        gc.enable()
        from_parent.read()
    # An orderly exit would wait for a running job, whose result nobody wants now.
    os._exit(0)


if __name__ == "__main__":
    try:
        main()
    except InputError:
        # The server's own words would ask for another address, which the owner cannot give.
        sys.exit("this machine does not let it open a local port")
