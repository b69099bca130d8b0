"""What both ends of a gRPC connection must agree on."""

from typing import TypeVar

import grpc
from google.protobuf.message import DecodeError, Message

from veilmine_common import errors
from veilmine_common.progress import Stage
from veilmine_common.protocol.limits import MAX_CALL_SECONDS
from veilmine_common.wire import mining_pb2 as wire

PROTOCOL_VERSION = 2

# Trust comes from the provider's own CA, which signs nothing else. A fixed name in the certificate
# lets one provider answer under any address.
SERVER_NAME = "provider.veilmine.invalid"

TOKEN_HEADER = "authorization"
TOKEN_PREFIX = "Bearer "
# gRPC's own name for the time to wait before another try.
RETRY_HEADER = "grpc-retry-pushback-ms"
# With a refused token: the provider's public signing key, in hex.
SIGNER_HEADER = "veilmine-signing-key"

CHANNEL_OPTIONS = (
    # No compression: sealed bytes do not shrink, and a small message must not unpack to a huge one.
    ("grpc.compression_enabled_algorithms_bitset", 1),
    # Pings find a peer that vanished without closing the connection.
    ("grpc.keepalive_time_ms", 20_000),
    # A ping, a change of settings and their answers all queue behind a call's bytes, so each must
    # be given as long as a call. The client finds a silent provider sooner by its own means.
    ("grpc.http2.ping_timeout_ms", 1000 * MAX_CALL_SECONDS),
    ("grpc.http2.settings_timeout", 1000 * MAX_CALL_SECONDS),
    # On Linux this is also how long sent bytes may wait for room at a proxy (TCP_USER_TIMEOUT).
    ("grpc.keepalive_timeout_ms", 1000 * MAX_CALL_SECONDS),
    ("grpc.http2.max_pings_without_data", 0),
    ("grpc.http2.min_ping_interval_without_data_ms", 10_000),
)

STATUS_OF_ERROR: dict[type[errors.VeilmineError], grpc.StatusCode] = {
    errors.InputError: grpc.StatusCode.INVALID_ARGUMENT,
    errors.LimitError: grpc.StatusCode.OUT_OF_RANGE,
    errors.AccessDeniedError: grpc.StatusCode.UNAUTHENTICATED,
    errors.TamperingError: grpc.StatusCode.DATA_LOSS,
    errors.StaleKeyError: grpc.StatusCode.ABORTED,
    errors.NoSuchJobError: grpc.StatusCode.NOT_FOUND,
    errors.BusyError: grpc.StatusCode.RESOURCE_EXHAUSTED,
    errors.UnreachableError: grpc.StatusCode.UNAVAILABLE,
    errors.ProtocolError: grpc.StatusCode.FAILED_PRECONDITION,
}

WIRE_STAGES = {
    Stage.QUEUED: wire.Progress.STAGE_QUEUED,
    Stage.COMPILING: wire.Progress.STAGE_COMPILING,
    Stage.MINING: wire.Progress.STAGE_MINING,
    Stage.COUNTING: wire.Progress.STAGE_COUNTING,
    Stage.DERIVING_RULES: wire.Progress.STAGE_DERIVING_RULES,
}

_Message = TypeVar("_Message", bound=Message)


def parse(kind: type[_Message], part: bytes) -> _Message:
    """A message of this kind from the other party's bytes, or a `ProtocolError`."""
    try:
        return kind.FromString(part)
    except DecodeError:
        raise errors.malformed(f"a message is not a {kind.__name__}") from None
