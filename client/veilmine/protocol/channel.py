"""A pinned, authenticated gRPC channel to one provider, whose calls outlast an outage.

It also puts the provider's failures in the owner's terms.
"""

import math
import os
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext, suppress
from typing import Any, NamedTuple

import grpc
from google.protobuf.message import Message

from veilmine.protocol import embedded_messages
from veilmine.protocol.silence import SilenceLimit
from veilmine.protocol.tls_guard import TlsGuard, guarding
from veilmine_common import errors
from veilmine_common.command_line import inert
from veilmine_common.errors import BusyError, UnreachableError
from veilmine_common.progress import OnProgress, Stage
from veilmine_common.protocol import limits, transport
from veilmine_common.protocol.invite import Invite
from veilmine_common.protocol.keys import whose_clock
from veilmine_common.wire import mining_pb2 as wire

# How long a client keeps trying, once its job has begun.
PATIENCE_SECONDS = 120
MAX_REMOTE_MESSAGE_CHARACTERS = 300

_Status = grpc.StatusCode
_ERROR_OF_STATUS = {
    status: error
    for error, status in transport.STATUS_OF_ERROR.items()
    if not issubclass(error, UnreachableError)
}
_STATUS_OF_NUMBER = {status.value[0]: status for status in _Status}
# What gRPC reports of a server that is stopping, or a connection that is cut.
_BROKEN = (_Status.UNAVAILABLE, _Status.DEADLINE_EXCEEDED, _Status.CANCELLED, _Status.UNKNOWN)
_OUT_OF_DATE = ("certificate has expired", "certificate is not yet valid")
_UNTRUSTED = ("CERTIFICATE_VERIFY_FAILED", "Hostname Verification Check failed")
_DEFAULT_RETRY_SECONDS = 1

_SERVICE = wire.DESCRIPTOR.services_by_name["Mining"]
# The deadline with the embedded provider, where no link can be slow.
_LOCAL_CALL_SECONDS = 60
_BEST_EFFORT_SECONDS = 3
_CLOSING_SECONDS = 1
_PAUSE_SECONDS = 0.25


class _Attempt(NamedTuple):
    """One try of a call."""

    answer: "grpc.Future[bytes]"
    size: int
    sent_at: float


class Connection:
    """An open channel to a provider, which counts its traffic.

    A call's request names its method. The provider makes every call safe to repeat. Only a
    connection to the embedded provider has no guard.
    """

    def __init__(
        self,
        channel: grpc.Channel,
        guard: TlsGuard | None,
        invite: Invite,
        on_progress: OnProgress,
        patience: float,
    ) -> None:
        self.invite, self.on_progress = invite, on_progress
        self._channel, self._guard, self._patience = channel, guard, patience
        self.has_answered = False
        self._latest: grpc.Future[bytes] | None = None
        self._silence = SilenceLimit()
        self.bytes_sent = self.bytes_received = 0

    def call(self, request: Message) -> Any:
        return self.begin(request)()

    def begin(self, request: Message) -> Callable[[], Any]:
        """Send now. The function returned waits for the answer, and tries again as needed."""
        seconds = limits.MAX_CALL_SECONDS if self._guard else _LOCAL_CALL_SECONDS
        first_try = self._send(request, seconds)

        def answer() -> Any:
            attempt, give_up_at = first_try, None
            while True:
                try:
                    return self._receive(request, attempt)
                except UnreachableError as error:
                    give_up_at = give_up_at or time.monotonic() + self._patience
                    self._pause(error, give_up_at)
                attempt = self._send(request, seconds)

        return answer

    def call_best_effort(self, request: Message) -> None:
        """Try once, quickly, and ignore a failure. An earlier call must not overtake this one."""
        with suppress(grpc.FutureTimeoutError, grpc.FutureCancelledError):
            if self._latest:
                self._latest.exception(_BEST_EFFORT_SECONDS)
        # If Ctrl-C came while gRPC was starting a call, not even a deadline ends a later one.
        with suppress(grpc.FutureTimeoutError):
            self._send(request, _BEST_EFFORT_SECONDS).answer.exception(_BEST_EFFORT_SECONDS)

    def explain(self, failure: wire.Failure) -> errors.VeilmineError:
        """The error for a round that has failed here."""
        if self._guard:
            return explain_failure(failure, self.invite)
        status = _STATUS_OF_NUMBER.get(failure.status, _Status.UNKNOWN)
        return _explain_locally(status, failure.message)

    def _send(self, request: Message, seconds: float) -> _Attempt:
        content, token = request.SerializeToString(), transport.TOKEN_PREFIX + self.invite.token
        self.bytes_sent += len(content)
        method: grpc.UnaryUnaryMultiCallable[bytes, bytes] = self._channel.unary_unary(
            f"/{_SERVICE.full_name}/{_method_of(request)}"
        )
        self._latest = method.future(content, seconds, ((transport.TOKEN_HEADER, token),))
        return _Attempt(self._latest, len(content), time.monotonic())

    def _receive(self, request: Message, attempt: _Attempt) -> Any:
        if self._guard:
            self._wait(attempt, self._guard)
        try:
            content = attempt.answer.result()
        except grpc.RpcError as error:
            if not self._guard:
                raise _explain_locally(error.code(), error.details() or "") from None
            if self._guard.has_refused:
                raise _old_tls(self.invite) from None
            raise _explain_call(error, self.invite) from None
        self._silence.note_answer(attempt.size, attempt.sent_at)
        self.has_answered = True
        self.bytes_received += len(content)
        return transport.parse(getattr(wire, f"{_method_of(request)}Response"), content)

    def _wait(self, attempt: _Attempt, guard: TlsGuard) -> None:
        """Wait for the call to end, or drop a connection that has fallen silent and raise."""
        has_ended = threading.Event()
        attempt.answer.add_done_callback(lambda _: has_ended.set())
        while not has_ended.wait(_PAUSE_SECONDS):
            if self._silence.is_past(attempt.size, attempt.sent_at, guard.heard_at):
                attempt.answer.cancel()
                guard.hang_up()
                self._silence.forget_rate()
                raise UnreachableError(
                    f"The provider at {self.invite.address} cannot be reached: it does not "
                    "answer. Check the network, and that `veilmine-provider serve` runs there."
                )

    def _pause(self, error: UnreachableError, give_up_at: float) -> None:
        """Wait before another try, or raise the error if there is to be none."""
        is_busy = isinstance(error, BusyError)
        resume_at = time.monotonic() + max(getattr(error, "retry_seconds", 0), _PAUSE_SECONDS)
        # A provider that has never answered is more likely misnamed than restarting.
        if resume_at > give_up_at or not (self.has_answered or is_busy):
            raise error
        while (left := resume_at - time.monotonic()) > 0:
            self.on_progress(Stage.QUEUED if is_busy else Stage.RECONNECTING, 0, 0)
            time.sleep(min(left, _PAUSE_SECONDS))


@contextmanager
def connect(
    invite: Invite, on_progress: OnProgress, patient: bool = True, is_embedded: bool = False
) -> Iterator[Connection]:
    """A connection that trusts what the invite names. A patient one waits out an outage."""
    if is_embedded:
        on_progress = embedded_messages.local_progress(on_progress)
    on_progress(Stage.CONNECTING, 0, 0)
    options: list[tuple[str, int | str]] = [
        # The name that the certificate must have.
        (
            "grpc.default_authority",
            transport.SERVER_NAME if invite.ca_certificate else str(invite.address),
        ),
        # gRPC would send even loopback traffic to an https_proxy. The guard uses it instead.
        ("grpc.enable_http_proxy", 0),
        # A shared connection would remember that the provider was down a moment ago.
        ("grpc.use_local_subchannel_pool", 1),
        ("grpc.initial_reconnect_backoff_ms", 200),
        ("grpc.max_reconnect_backoff_ms", 2000),
        *transport.CHANNEL_OPTIONS,
    ]
    roots = invite.ca_certificate.encode() if invite.ca_certificate else None
    credentials = grpc.ssl_channel_credentials(roots)
    # The embedded provider's TLS key never leaves it, so no proxy can end its connection.
    with nullcontext() if is_embedded else guarding(invite.address) as guard:
        channel = grpc.secure_channel(f"ipv4:{(guard or invite).address}", credentials, options)
        try:
            yield Connection(channel, guard, invite, on_progress, _patience_seconds() * patient)
        finally:
            # If Ctrl-C came while gRPC was starting a call, closing would wait for it for ever.
            closing = threading.Thread(target=channel.close, daemon=True)
            closing.start()
            closing.join(_CLOSING_SECONDS)


def explain_failure(failure: wire.Failure, invite: Invite) -> errors.VeilmineError:
    """The error for a round that has failed, which no waiting can mend."""
    return _explain(_STATUS_OF_NUMBER.get(failure.status, _Status.UNKNOWN), failure.message, invite)


def _explain_call(error: grpc.RpcError, invite: Invite) -> errors.VeilmineError:
    status, details = error.code(), error.details() or ""
    provider = f"The provider at {invite.address}"
    if status == _Status.UNAVAILABLE and any(sign in details for sign in _OUT_OF_DATE):
        return errors.UntrustedProviderError(
            f"{provider} has a certificate that has expired or is not yet valid, so nothing was "
            f"sent. {whose_clock(time.time())}"
        )
    if _is_another_provider(error, invite):
        return errors.UntrustedProviderError(
            f"{provider} is not the one that wrote this invite, so no sales were sent. "
            "Ask its operator for a new invite, made with the `--state` that it serves."
        )
    if status == _Status.UNAVAILABLE and any(sign in details for sign in _UNTRUSTED):
        return errors.UntrustedProviderError(
            f"{provider} has a certificate that the invite does not vouch for, so nothing was "
            "sent. Check the invite's address, or ask the operator for a new invite."
        )
    if status == _Status.DEADLINE_EXCEEDED:
        return UnreachableError(
            f"{provider} did not finish a call in {limits.MAX_CALL_SECONDS} seconds: it is stuck, "
            "or the link is too slow even for one part of the job. Try again, or on a faster link."
        )
    if status in _BROKEN:
        return UnreachableError(
            f"{provider} cannot be reached, or the connection broke. "
            "Check that `veilmine-provider serve` runs there, then try again."
        )
    if status == _Status.RESOURCE_EXHAUSTED:
        seconds = _retry_seconds(error)
        return BusyError(
            f"{provider} cannot take the job now: {_quoted(details)} "
            f"Try again in {_duration(seconds)}.",
            seconds,
        )
    if status == _Status.UNIMPLEMENTED:
        return errors.ProtocolError(
            f"{provider} does not speak protocol version {transport.PROTOCOL_VERSION}. "
            "Check that client and provider run the same version of Veilmine."
        )
    return _explain(status, details, invite)


def _explain_locally(status: grpc.StatusCode, details: str) -> errors.VeilmineError:
    if status in _BROKEN:
        return embedded_messages.stopped()
    if status == _Status.RESOURCE_EXHAUSTED:
        return embedded_messages.local_refusal(_quoted(details), _DEFAULT_RETRY_SECONDS)
    kind = _ERROR_OF_STATUS.get(status, errors.ExchangeError)
    return embedded_messages.local_failure(kind, _quoted(details))


def _old_tls(invite: Invite) -> errors.UntrustedProviderError:
    return errors.UntrustedProviderError(
        f"The provider at {invite.address} answers without TLS 1.3, so nothing was sent over that "
        "connection. Ask its operator to turn TLS 1.3 on in the proxy that stands before it."
    )


def _explain(status: grpc.StatusCode, details: str, invite: Invite) -> errors.VeilmineError:
    provider = f"The provider at {invite.address}"
    if status == _Status.UNAUTHENTICATED:
        return errors.AccessDeniedError(
            f"{provider} does not accept the invite's token: it is wrong or revoked. "
            "Ask its operator for a new invite."
        )
    if status in _ERROR_OF_STATUS:
        return _ERROR_OF_STATUS[status](f"The provider says: {_quoted(details)}")
    return errors.ExchangeError(
        f"{provider} failed: {_quoted(details)} Try again, then tell its operator."
    )


def _is_another_provider(error: grpc.RpcError, invite: Invite) -> bool:
    """Whether it lacks the invite's CA or, where an invite pins none, names another signing key."""
    if error.code() == _Status.UNAVAILABLE:
        return bool(invite.ca_certificate) and _UNTRUSTED[0] in (error.details() or "")
    trailers: dict[str, object] = dict(error.trailing_metadata() or ())  # type: ignore[arg-type]
    return trailers.get(transport.SIGNER_HEADER) not in (None, invite.signing_key.hex())


def _quoted(details: str) -> str:
    """The provider's own words, bounded and unable to steer the terminal."""
    return inert(details[:MAX_REMOTE_MESSAGE_CHARACTERS]).rstrip(". ") + "."


def _retry_seconds(error: grpc.RpcError) -> float:
    for name, value in error.trailing_metadata() or ():  # type: ignore[misc]
        if name == transport.RETRY_HEADER and str(value).isdecimal():  # type: ignore[has-type]
            return int(str(value)[:12]) / 1000  # type: ignore[has-type]
    return _DEFAULT_RETRY_SECONDS


def _duration(seconds: float) -> str:
    for unit, length in (("hours", 3600), ("minutes", 60)):
        if seconds > 2 * length:
            return f"{math.ceil(seconds / length):,} {unit}"
    return f"{max(math.ceil(seconds), 2)} seconds"


def _patience_seconds() -> int:
    wanted = os.environ.get("VEILMINE_PATIENCE", "")
    return int(wanted) if wanted.isdecimal() else PATIENCE_SECONDS


def _method_of(request: Message) -> str:
    return type(request).__name__.removesuffix("Request")
