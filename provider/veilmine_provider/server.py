"""The gRPC server: TLS only, with its certificate renewed from the provider's own CA."""

import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import grpc

from veilmine_common import limits
from veilmine_common.address import Address
from veilmine_common.errors import InputError
from veilmine_common.machine import usable_cores
from veilmine_common.spark.master import DEFAULT_MASTER, Master
from veilmine_common.transport import KEEPALIVE_OPTIONS
from veilmine_common.wire.mining_pb2_grpc import MiningServicer, add_MiningServicer_to_server
from veilmine_provider.engines.blind.workers import Workers
from veilmine_provider.engines.spark.host import SparkHost
from veilmine_provider.identity import CERTIFICATE_LIFETIME, Identity
from veilmine_provider.keyring import Keyring
from veilmine_provider.service import MiningService, TenantLookup


@contextmanager
def serving(
    identity: Identity, tenant_of: TenantLookup, listen: Address, spark: SparkHost | None = None
) -> Iterator[Address]:
    """Serve until the block ends. Yields the address, with the port that was really bound."""
    cores = usable_cores()
    miners, workers = ThreadPoolExecutor(cores, thread_name_prefix="miner"), Workers(cores)
    spark = spark or SparkHost(Master(DEFAULT_MASTER))
    service = MiningService(Keyring(identity.signing_key), tenant_of, miners, workers, spark)
    try:
        with listening(service, identity, listen) as address:
            yield address
    finally:
        miners.shutdown(wait=False, cancel_futures=True)
        workers.stop()
        spark.stop()


@contextmanager
def listening(service: MiningServicer, identity: Identity, listen: Address) -> Iterator[Address]:
    server = grpc.server(
        ThreadPoolExecutor(limits.MAX_OPEN_CALLS, thread_name_prefix="call"),
        maximum_concurrent_rpcs=limits.MAX_OPEN_CALLS,
        # By default a second server would silently share the port.
        options=[("grpc.so_reuseport", 0), *KEEPALIVE_OPTIONS],
    )
    add_MiningServicer_to_server(service, server)
    try:
        port = server.add_secure_port(str(listen), _renewing_credentials(identity))
    except RuntimeError:
        raise InputError(
            f"Cannot listen on {listen}: it is in use, or not an address of this machine. "
            "Give another with --listen."
        ) from None
    server.start()
    try:
        yield Address(listen.host, port)
    finally:
        server.stop(grace=None).wait()


def _renewing_credentials(identity: Identity) -> grpc.ServerCredentials:
    issued_at = 0.0

    def issue() -> grpc.ServerCertificateConfiguration:
        nonlocal issued_at
        issued_at = time.time()
        return grpc.ssl_server_certificate_configuration([identity.issue_server_certificate()])

    def renew_if_due() -> grpc.ServerCertificateConfiguration | None:
        is_due = time.time() - issued_at > CERTIFICATE_LIFETIME.total_seconds() / 2
        return issue() if is_due else None

    return grpc.dynamic_ssl_server_credentials(issue(), renew_if_due)  # type: ignore[arg-type]
