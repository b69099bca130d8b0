"""What every call passes first: TLS 1.3, a token, a deadline, and a share of the threads."""

import logging
import re
import threading
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

import grpc

from veilmine_common.errors import AccessDeniedError, BusyError, ProtocolError
from veilmine_common.protocol import limits, transport
from veilmine_common.wire import mining_pb2 as wire
from veilmine_provider.failures import FailureReport
from veilmine_provider.limits import MAX_OPEN_CALLS_PER_TENANT
from veilmine_provider.logs import log

# Gives the name of the tenant that holds a token, or None.
TenantLookup = Callable[[str], str | None]

_SERVICE = wire.DESCRIPTOR.services_by_name["Mining"]
# gRPC rounds a deadline up on its way.
_DEADLINE_ALLOWANCE_SECONDS = 10


class Gate:
    """The gate admits each call, hands it to the service, and turns errors into statuses.

    It names the `signer` to a caller whose token it refuses, who may hold another's invite.
    """

    def __init__(self, service: object, tenant_of: TenantLookup, signer: str = "") -> None:
        self._service, self._tenant_of, self._signer = service, tenant_of, signer
        self._lock = threading.Lock()
        self._open_calls: Counter[str] = Counter()
        self._answered: Counter[tuple[str, str]] = Counter()

    def answered(self) -> dict[tuple[str, str], int]:
        """Return the number of calls so far, by method and status."""
        with self._lock:
            return dict(self._answered)

    def handler(self) -> grpc.GenericRpcHandler:
        # To gRPC each takes a stream, or it would wait for the message before the token is seen.
        handlers: dict[str, Any] = {
            method.name: grpc.stream_unary_rpc_method_handler(
                partial(self._answer, method.name, getattr(wire, method.input_type.name))
            )
            for method in _SERVICE.methods
        }
        return grpc.method_handlers_generic_handler(_SERVICE.full_name, handlers)

    def _answer(
        self, method: str, kind: Any, messages: Iterator[bytes], context: grpc.ServicerContext
    ) -> bytes:
        tenant, status = None, grpc.StatusCode.OK
        try:
            tenant = self._admit(context)
            # Only now, as gRPC counts it by the machine's clock, which may be set during a call.
            _check_deadline(context)
            with self._call_slot(tenant):
                request = transport.parse(kind, next(messages, b""))
                # A message can be slow, and the token revoked meanwhile.
                self._admit(context)
                call = getattr(self._service, re.sub("(?<=.)([A-Z])", r"_\1", method).lower())
                return bytes(call(tenant, request).SerializeToString())
        except grpc.RpcError:
            status = grpc.StatusCode.CANCELLED
            context.abort(status, "The call was cancelled.")
        except Exception as error:
            failure = FailureReport.of(error)
            status = failure.status
            _log_refusal(method, tenant, failure)
            if failure.retry_seconds is not None:
                wait = str(int(1000 * failure.retry_seconds))
                context.set_trailing_metadata(((transport.RETRY_HEADER, wait),))
            elif status == grpc.StatusCode.UNAUTHENTICATED and self._signer:
                context.set_trailing_metadata(((transport.SIGNER_HEADER, self._signer),))
            context.abort(status, failure.message)
        finally:
            with self._lock:
                self._answered[method, status.name] += 1

    def _admit(self, context: grpc.ServicerContext) -> str:
        """Return the caller's tenant, or refuse the call."""
        # gRPC has no setting for the lowest TLS version.
        if b"TLSv1.3" not in context.auth_context().get("ssl_tls_version", ()):
            raise ProtocolError("The provider needs TLS 1.3. Remove whatever downgrades the link.")
        header = str(dict(context.invocation_metadata()).get(transport.TOKEN_HEADER, ""))
        if not (tenant := self._tenant_of(header.removeprefix(transport.TOKEN_PREFIX))):
            raise AccessDeniedError("The token is wrong or revoked.")
        return tenant

    @contextmanager
    def _call_slot(self, tenant: str) -> Iterator[None]:
        """Hold one of the tenant's open calls, so that no tenant can take every thread."""
        with self._lock:
            if self._open_calls[tenant] >= MAX_OPEN_CALLS_PER_TENANT:
                raise BusyError("Too many of your calls are open.", 0.5)
            self._open_calls[tenant] += 1
        try:
            yield
        finally:
            with self._lock:
                self._open_calls[tenant] -= 1


def _check_deadline(context: grpc.ServicerContext) -> None:
    if context.time_remaining() > limits.MAX_CALL_SECONDS + _DEADLINE_ALLOWANCE_SECONDS:
        raise ProtocolError(f"A call needs a deadline of at most {limits.MAX_CALL_SECONDS} s.")


def _log_refusal(method: str, tenant: str | None, failure: FailureReport) -> None:
    """Log a refusal, unless its caller has no token: anyone could fill the log that way."""
    if tenant or failure.cause:
        fields = {"tenant": tenant, "call": method, "status": failure.status.name}
        level = logging.ERROR if failure.cause else logging.WARNING
        log("refused", level, **fields, reason=failure.message, cause=failure.cause)
