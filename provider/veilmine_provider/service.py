"""Step 5 of the exchange: admit the caller, open its request, mine, and seal the reply."""

import logging
import time
import traceback
from collections.abc import Callable, Iterator
from concurrent import futures
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass

import grpc

from veilmine_common import transport
from veilmine_common.envelope import Direction, JobKey, Opener, Sealer, tampered
from veilmine_common.errors import (
    AccessDeniedError,
    ExchangeError,
    LimitError,
    ProtocolError,
    VeilmineError,
)
from veilmine_common.wire import mining_pb2 as wire
from veilmine_common.wire.mining_pb2_grpc import MiningServicer
from veilmine_provider.engines.blind.workers import Workers
from veilmine_provider.engines.spark.host import SparkHost
from veilmine_provider.jobs import Job
from veilmine_provider.keyring import Keyring
from veilmine_provider.rounds import read_request

log = logging.getLogger(__name__)

# Gives the name of the tenant that holds a token, or None.
TenantLookup = Callable[[str], str | None]


class MiningService(MiningServicer):
    def __init__(
        self,
        keyring: Keyring,
        tenant_of: TenantLookup,
        pool: futures.Executor,
        workers: Workers,
        spark: SparkHost,
    ) -> None:
        self._keyring = keyring
        self._tenant_of = tenant_of
        self._pool = pool
        self._workers = workers
        self._spark = spark

    def GetSealingKey(  # noqa: N802
        self, request: wire.GetSealingKeyRequest, context: grpc.ServicerContext
    ) -> wire.GetSealingKeyResponse:
        with _reported(_Call(context.peer()), context):
            self._admit(context)
            if request.protocol_version != transport.PROTOCOL_VERSION:
                raise ProtocolError(
                    f"The client speaks protocol version {request.protocol_version}, and the "
                    f"provider version {transport.PROTOCOL_VERSION}. Upgrade the older one."
                )
            return self._keyring.announcement()

    def RunRound(  # noqa: N802
        self, request_iterator: Iterator[wire.RunRoundRequest], context: grpc.ServicerContext
    ) -> Iterator[wire.RunRoundResponse]:
        call = _Call(context.peer())
        with _reported(call, context), ExitStack() as cleanup:
            tenant = self._admit(context)
            started = time.monotonic()
            first = next(request_iterator, wire.RunRoundRequest())
            if not first.HasField("header"):
                raise tampered(Direction.REQUEST, "does not begin with its header")
            key, round_number = self._keyring.unwrap(first.header), first.header.round
            call.name = f"job {key.job_id.hex()} of {tenant}, round {round_number}"

            request = Opener(key, Direction.REQUEST, round_number)
            parts = self._opened_parts(request, request_iterator, context)
            work = read_request(
                parts, self._workers, self._spark, cleanup, lambda: self._check_caller(context)
            )
            request.require_complete()
            log.info("%s: accepted", call.name)

            job = Job(self._pool, work)
            if not context.add_callback(job.cancel):
                job.cancel()
            yield from self._answer(job, key, round_number, request.digest, context)
            elapsed = time.monotonic() - started
            log.info("%s: answered in %.2f s", call.name, elapsed)

    def _opened_parts(
        self,
        request: Opener,
        messages: Iterator[wire.RunRoundRequest],
        context: grpc.ServicerContext,
    ) -> Iterator[wire.RequestPart]:
        for message in messages:
            # An upload can be slow, and the token revoked meanwhile.
            self._admit(context)
            part = request.open(message.batch)
            if part is not None:
                yield transport.parse(wire.RequestPart, part)
        request.require_complete()

    def _answer(
        self, job: Job, key: JobKey, round_number: int, digest: bytes, context: grpc.ServicerContext
    ) -> Iterator[wire.RunRoundResponse]:
        progress = Sealer(key, Direction.PROGRESS, round_number, digest)
        for report in job.watch():
            # A token that is revoked while its job runs ends the job.
            self._admit(context)
            yield wire.RunRoundResponse(progress=progress.seal(report.SerializeToString()))
        reply = Sealer(key, Direction.REPLY, round_number, digest)
        for part in job.reply():
            yield wire.RunRoundResponse(batch=reply.seal(part.SerializeToString()))
        yield wire.RunRoundResponse(batch=reply.close())

    def _check_caller(self, context: grpc.ServicerContext) -> None:
        if not context.is_active():
            raise futures.CancelledError
        self._admit(context)

    def _admit(self, context: grpc.ServicerContext) -> str:
        # gRPC has no setting for the lowest TLS version.
        if b"TLSv1.3" not in context.auth_context().get("ssl_tls_version", ()):
            raise ProtocolError("The provider needs TLS 1.3. Remove whatever downgrades the link.")
        header = str(dict(context.invocation_metadata()).get(transport.TOKEN_HEADER, ""))
        try:
            tenant = self._tenant_of(header.removeprefix(transport.TOKEN_PREFIX))
        except VeilmineError as error:
            # The message names the provider's files, which are no business of the caller's.
            log.error("%s", error)
            raise ExchangeError("The provider cannot read its list of tenants.") from None
        if tenant is None:
            raise AccessDeniedError("The token is wrong or revoked.")
        return tenant


@dataclass
class _Call:
    # The caller's address, until its job is known.
    name: str


@contextmanager
def _reported(call: _Call, context: grpc.ServicerContext) -> Iterator[None]:
    """Log how a call failed, and give the caller the matching status."""
    try:
        yield
    except GeneratorExit:
        log.info("%s: the caller left", call.name)
        raise
    except (grpc.RpcError, futures.CancelledError):
        log.info("%s: the caller left", call.name)
        context.abort(grpc.StatusCode.CANCELLED, "The call was cancelled.")
    except VeilmineError as error:
        log.warning("%s: refused: %s", call.name, error)
        status = transport.STATUS_OF_ERROR.get(type(error), grpc.StatusCode.INTERNAL)
        context.abort(status, str(error))
    except MemoryError:
        log.error("%s: out of memory", call.name)
        message = "It ran out of memory. Raise the threshold, or give it more memory."
        context.abort(transport.STATUS_OF_ERROR[LimitError], message)
    except OSError as error:
        log.error("%s: %s. Check the temporary folder and its space.", call.name, error)
        context.abort(grpc.StatusCode.INTERNAL, f"Its system says: {error.strerror}")
    except Exception as error:
        # An exception's text may quote the data, so only its type and place are logged.
        place = "".join(traceback.format_tb(error.__traceback__))
        log.error("%s: internal error: %s\n%s", call.name, type(error).__name__, place)
        context.abort(grpc.StatusCode.INTERNAL, "Internal error.")
