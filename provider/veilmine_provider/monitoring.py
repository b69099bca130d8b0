"""What an operator watches: the gRPC health check, and Prometheus metrics."""

import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import grpc
from google.protobuf.message import DecodeError
from grpc_health.v1 import health_pb2
from prometheus_client import CollectorRegistry, ProcessCollector, start_http_server
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from veilmine_common.errors import InputError
from veilmine_common.protocol.invite import Address
from veilmine_provider.certificates import Certificates
from veilmine_provider.quotas import Quotas
from veilmine_provider.server import Provider

DEFAULT_ADDRESS = Address("127.0.0.1", 7444)

_HEALTH_SERVICES = ("", "veilmine.v1.Mining")
# Anyone can call, and then send nothing. Only this many threads ever wait for that.
_MOST_READERS = 8
_USAGE = {
    "rounds": ("accepted_rounds", "Rounds accepted"),
    "seconds": ("worker_seconds", "Time that rounds held a worker"),
    "request_bytes": ("request_bytes", "Size of accepted requests"),
    "reply_bytes": ("reply_bytes", "Size of finished replies"),
}


def health_handler(is_healthy: Callable[[], bool]) -> grpc.GenericRpcHandler:
    """Make the handler for `Check` of the standard health service, which needs no token."""
    readers = threading.Semaphore(_MOST_READERS)

    def check(messages: Iterator[bytes], context: grpc.ServicerContext) -> bytes:
        if readers.acquire(blocking=False):
            try:
                service = health_pb2.HealthCheckRequest.FromString(next(messages, b"")).service
            except (DecodeError, grpc.RpcError):
                service = None
            finally:
                readers.release()
            if service not in _HEALTH_SERVICES:
                context.abort(grpc.StatusCode.NOT_FOUND, "There is no such service.")
        status = "SERVING" if is_healthy() else "NOT_SERVING"
        return bytes(health_pb2.HealthCheckResponse(status=status).SerializeToString())

    handlers: dict[str, Any] = {"Check": grpc.stream_unary_rpc_method_handler(check)}
    return grpc.method_handlers_generic_handler("grpc.health.v1.Health", handlers)


@contextmanager
def publishing(
    provider: Provider, certificates: Certificates, address: Address | None
) -> Iterator[Address]:
    """Serve the metrics until the block ends, and yield their address.

    With none given it is the default one or, if that is taken, any port of loopback.
    """
    registry = CollectorRegistry()
    ProcessCollector(registry=registry)
    registry.register(_ProviderCollector(provider, certificates))
    for choice in [address] if address else [DEFAULT_ADDRESS, Address(DEFAULT_ADDRESS.host, 0)]:
        try:
            server, _ = start_http_server(choice.port, choice.host.strip("[]"), registry)
            break
        except OSError as error:
            reason = error.strerror
    else:
        raise InputError(f"Cannot publish metrics on {choice}: {reason}. Give another --metrics.")
    with server:
        try:
            yield Address(choice.host, server.server_port)
        finally:
            server.shutdown()


class _ProviderCollector(Collector):
    """A collector that reads the figures from the ledger each time that they are asked for."""

    def __init__(self, provider: Provider, certificates: Certificates) -> None:
        self._provider, self._certificates = provider, certificates

    def collect(self) -> Iterator[Metric]:
        provider, ledger = self._provider, self._provider.store.ledger
        calls = CounterMetricFamily("veilmine_calls", "Calls answered", labels=["method", "status"])
        for labels, count in provider.gate.answered().items():
            calls.add_metric(labels, count)
        yield calls
        totals = ledger.usage.totals()
        for field, (name, meaning) in _USAGE.items():
            values = {tenant: getattr(amounts, field) for tenant, amounts in totals.items()}
            yield _labelled("tenant", CounterMetricFamily, name, meaning, values)
        yield _labelled(
            "state", GaugeMetricFamily, "rounds", "Rounds on record", ledger.count_by_state()
        )
        stored = ledger.stored_bytes()
        yield _labelled("tenant", GaugeMetricFamily, "stored_bytes", "Sealed data on disk", stored)
        quotas = Quotas(provider.store, provider.limits)
        shares = {tenant: quotas.share_of(tenant).size() for tenant in stored}
        yield _labelled(
            "tenant", GaugeMetricFamily, "share_bytes", "Most that may be stored", shares
        )
        expiry = self._certificates.expires_at().timestamp()
        for name, meaning, value in (
            ("healthy", "1 while new rounds are taken", provider.is_healthy()),
            ("workers", "Rounds that can run at once", provider.limits.workers),
            ("free_disk_bytes", "Room for sealed data", provider.store.blobs.free_bytes()),
            ("certificate_expiry_timestamp_seconds", "When the first certificate ends", expiry),
        ):
            yield GaugeMetricFamily(f"veilmine_{name}", meaning, value=float(value))


def _labelled(
    label: str,
    kind: type[CounterMetricFamily | GaugeMetricFamily],
    name: str,
    meaning: str,
    values: Mapping[str, float],
) -> Metric:
    family = kind(f"veilmine_{name}", meaning, labels=[label])
    for key, value in values.items():
        family.add_metric([key], value)
    return family
