"""`Check` of the standard gRPC health service. It needs no token."""

import threading
from collections.abc import Callable, Iterator
from typing import Any

import grpc
from google.protobuf.message import DecodeError
from grpc_health.v1 import health_pb2

_SERVICES = ("", "veilmine.v1.Mining")
# Anyone can call, and then send nothing. Only this many threads ever wait for that.
_MOST_READERS = 8


def health_handler(is_healthy: Callable[[], bool]) -> grpc.GenericRpcHandler:
    readers = threading.Semaphore(_MOST_READERS)

    def check(messages: Iterator[bytes], context: grpc.ServicerContext) -> bytes:
        if readers.acquire(blocking=False):
            try:
                service = health_pb2.HealthCheckRequest.FromString(next(messages, b"")).service
            except (DecodeError, grpc.RpcError):
                service = None
            finally:
                readers.release()
            if service not in _SERVICES:
                context.abort(grpc.StatusCode.NOT_FOUND, "There is no such service.")
        status = "SERVING" if is_healthy() else "NOT_SERVING"
        return bytes(health_pb2.HealthCheckResponse(status=status).SerializeToString())

    handlers: dict[str, Any] = {"Check": grpc.stream_unary_rpc_method_handler(check)}
    return grpc.method_handlers_generic_handler("grpc.health.v1.Health", handlers)
