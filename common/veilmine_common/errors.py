"""Every failure that a user can meet, split by who can fix it.

A message is one line: the cause, then the next step.
"""


class VeilmineError(Exception):
    """The base of all of Veilmine's errors."""


class InputError(VeilmineError):
    """A file, a threshold or an option cannot be used as given."""


class LimitError(VeilmineError):
    """The input or its result is past a stated limit. Nothing is ever cut short instead."""


class HidingError(VeilmineError):
    """The sanitised file did not pass its check, and was not kept."""


class AnonymityError(VeilmineError):
    """A table does not, or cannot, have the anonymity that was asked for."""


class ExchangeError(VeilmineError):
    """The exchange with the other party failed."""


class UnreachableError(ExchangeError):
    """The provider is down, or the connection broke. A later try may work."""


class BusyError(UnreachableError):
    """The provider's queue or disk is full, or the tenant's quota is spent."""

    def __init__(self, message: str, retry_seconds: float) -> None:
        super().__init__(message)
        self.retry_seconds = retry_seconds


class WaitingError(VeilmineError):
    """A group's run needs other members first. It goes on when the same call is made again."""

    def __init__(self, message: str, missing: tuple[str, ...]) -> None:
        super().__init__(message)
        self.missing = missing


class NoSuchJobError(ExchangeError):
    """The provider does not hold the job: it was cancelled, has expired or is another tenant's."""


class AccessDeniedError(ExchangeError):
    """The provider does not accept the invite's token."""


class UntrustedProviderError(ExchangeError):
    """Whoever answered does not hold the keys that the invite pins, or lacks TLS 1.3."""


class TamperingError(ExchangeError):
    """A sealed message was altered, cut, reordered or swapped on its way."""


class StaleKeyError(TamperingError):
    """The request is sealed to a key that the provider no longer takes."""


class ProtocolError(ExchangeError):
    """A message arrived intact, but its sender broke the protocol."""


class VerificationError(ExchangeError):
    """The provider's answer arrived intact, and is wrong. Do not try again automatically."""


def malformed(what: str) -> ProtocolError:
    """The error for a message of the other party's that breaks the protocol in this way."""
    return ProtocolError(
        f"The protocol was broken: {what}. "
        "Check that client and provider run the same version of Veilmine."
    )
