"""A pinned, authenticated gRPC channel to one provider, and its failures in the owner's terms."""

from collections.abc import Iterator
from contextlib import contextmanager

import grpc

from veilmine_common import errors, transport
from veilmine_common.command_line import inert
from veilmine_common.invite import Invite
from veilmine_common.limits import MAX_REMOTE_MESSAGE_CHARACTERS
from veilmine_common.wire.mining_pb2_grpc import MiningStub

_LOOPBACK_HOSTS = ("127.", "localhost", "[::1]")
_ERROR_OF_STATUS = {status: error for error, status in transport.STATUS_OF_ERROR.items()}


@contextmanager
def connect(invite: Invite) -> Iterator[MiningStub]:
    credentials = grpc.composite_channel_credentials(
        grpc.ssl_channel_credentials(root_certificates=invite.ca_certificate.encode()),
        grpc.access_token_call_credentials(invite.token),
    )
    options = [
        ("grpc.default_authority", transport.SERVER_NAME),
        # gRPC would send even loopback traffic to an https_proxy.
        ("grpc.enable_http_proxy", int(not invite.address.host.startswith(_LOOPBACK_HOSTS))),
        # A shared connection would remember that the provider was down a moment ago.
        ("grpc.use_local_subchannel_pool", 1),
        *transport.KEEPALIVE_OPTIONS,
    ]
    # Without the scheme, a host called "unix" would name a local socket.
    with grpc.secure_channel(f"dns:///{invite.address}", credentials, options) as channel:
        try:
            yield MiningStub(channel)
        except grpc.RpcError as error:
            raise _explain(error.code(), error.details() or "", invite) from None


def _explain(status: grpc.StatusCode, details: str, invite: Invite) -> errors.VeilmineError:
    provider = f"The provider at {invite.address}"
    # The provider chose these words, so they are bounded and cannot steer the terminal.
    said = inert(details[:MAX_REMOTE_MESSAGE_CHARACTERS])
    if status == grpc.StatusCode.UNAUTHENTICATED:
        return errors.AccessDeniedError(
            f"{provider} does not accept the invite's token: it is wrong or revoked. "
            "Ask its operator for a new invite."
        )
    if status in _ERROR_OF_STATUS:
        return _ERROR_OF_STATUS[status](f"The provider says: {said}")
    if status == grpc.StatusCode.UNAVAILABLE and "CERTIFICATE_VERIFY_FAILED" in details:
        return errors.UntrustedProviderError(
            f"{provider} has a certificate that the invite does not vouch for, so nothing was "
            "sent. Check this machine's clock, or ask the operator for a new invite."
        )
    if status in (grpc.StatusCode.UNAVAILABLE, grpc.StatusCode.DEADLINE_EXCEEDED):
        return errors.UnreachableError(
            f"{provider} cannot be reached, or the connection broke. "
            "Check that `veilmine-provider serve` runs there, then try again."
        )
    if status == grpc.StatusCode.RESOURCE_EXHAUSTED:
        return errors.UnreachableError(f"{provider} cannot take the job ({said}). Try again later.")
    return errors.ExchangeError(
        f"{provider} failed ({status.name}: {said}). Try again, then tell its operator."
    )
