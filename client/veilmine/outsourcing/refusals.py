"""A provider's failures, in the owner's terms."""

import math

import grpc

from veilmine_common import errors, transport
from veilmine_common.command_line import inert
from veilmine_common.invite import Invite
from veilmine_common.limits import MAX_REMOTE_MESSAGE_CHARACTERS
from veilmine_common.wire import mining_pb2 as wire

_Status = grpc.StatusCode
_ERROR_OF_STATUS = {
    status: error
    for error, status in transport.STATUS_OF_ERROR.items()
    if not issubclass(error, errors.UnreachableError)
}
_STATUS_OF_NUMBER = {status.value[0]: status for status in _Status}
# What gRPC reports of a server that is stopping, or a connection that is cut.
_BROKEN = (_Status.UNAVAILABLE, _Status.DEADLINE_EXCEEDED, _Status.CANCELLED, _Status.UNKNOWN)
_UNTRUSTED = ("CERTIFICATE_VERIFY_FAILED", "Hostname Verification Check failed")
_DEFAULT_RETRY_SECONDS = 1


def explain_call(error: grpc.RpcError, invite: Invite) -> errors.VeilmineError:
    status, details = error.code(), error.details() or ""
    provider = f"The provider at {invite.address}"
    if status == _Status.UNAVAILABLE and any(sign in details for sign in _UNTRUSTED):
        return errors.UntrustedProviderError(
            f"{provider} has a certificate that the invite does not vouch for, so nothing was "
            "sent. Check this machine's clock, or ask the operator for a new invite."
        )
    if status in _BROKEN:
        return errors.UnreachableError(
            f"{provider} cannot be reached, or the connection broke. "
            "Check that `veilmine-provider serve` runs there, then try again."
        )
    if status == _Status.RESOURCE_EXHAUSTED:
        seconds = _retry_seconds(error)
        return errors.BusyError(
            f"{provider} cannot take the job now: {_said(details)} Try again in {_span(seconds)}.",
            seconds,
        )
    if status == _Status.UNIMPLEMENTED:
        return errors.ProtocolError(
            f"{provider} does not speak protocol version {transport.PROTOCOL_VERSION}. "
            "Check that client and provider run the same version of Veilmine."
        )
    return _explain(status, details, invite)


def old_tls(invite: Invite) -> errors.UntrustedProviderError:
    return errors.UntrustedProviderError(
        f"The provider at {invite.address} answers without TLS 1.3, so nothing was sent over that "
        "connection. Ask its operator to turn TLS 1.3 on in the proxy that stands before it."
    )


def explain_failure(failure: wire.Failure, invite: Invite) -> errors.VeilmineError:
    """Of a round that has ended, which no waiting can mend."""
    return _explain(_STATUS_OF_NUMBER.get(failure.status, _Status.UNKNOWN), failure.message, invite)


def _explain(status: grpc.StatusCode, details: str, invite: Invite) -> errors.VeilmineError:
    provider = f"The provider at {invite.address}"
    if status == _Status.UNAUTHENTICATED:
        return errors.AccessDeniedError(
            f"{provider} does not accept the invite's token: it is wrong or revoked. "
            "Ask its operator for a new invite."
        )
    if status in _ERROR_OF_STATUS:
        return _ERROR_OF_STATUS[status](f"The provider says: {_said(details)}")
    return errors.ExchangeError(
        f"{provider} failed: {_said(details)} Try again, then tell its operator."
    )


def _said(details: str) -> str:
    """The provider chose these words, so they are bounded and cannot steer the terminal."""
    return inert(details[:MAX_REMOTE_MESSAGE_CHARACTERS]).rstrip(". ") + "."


def _retry_seconds(error: grpc.RpcError) -> float:
    for name, value in error.trailing_metadata() or ():  # type: ignore[misc]
        if name == transport.RETRY_HEADER and str(value).isdecimal():  # type: ignore[has-type]
            return int(str(value)[:12]) / 1000  # type: ignore[has-type]
    return _DEFAULT_RETRY_SECONDS


def _span(seconds: float) -> str:
    for unit, length in (("hours", 3600), ("minutes", 60)):
        if seconds > 2 * length:
            return f"{math.ceil(seconds / length):,} {unit}"
    return f"{max(math.ceil(seconds), 2)} seconds"
