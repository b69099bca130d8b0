"""How a run on the embedded provider words its stages and failures.

Its owner has no operator to tell, no address to check and no invite to renew.
"""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager

from veilmine_common import errors
from veilmine_common.progress import OnProgress, Stage

_NEXT_STEP = "Try again; if it repeats, check the install and the free memory."
_WAITS = (Stage.CONNECTING, Stage.RECONNECTING, Stage.QUEUED)
# What the client's own checks raise, with a next step that is meant for another party.
_FAILED_CHECKS = (
    errors.ProtocolError,
    errors.TamperingError,
    errors.UntrustedProviderError,
    errors.VerificationError,
)


def local_progress(on_progress: OnProgress) -> OnProgress:
    """A listener that passes every wait for the provider on as its start."""
    return lambda stage, *steps: on_progress(Stage.STARTING if stage in _WAITS else stage, *steps)


def stopped(cause: str = "it does not answer") -> errors.UnreachableError:
    return errors.UnreachableError(f"The embedded provider stopped: {cause}. {_NEXT_STEP}")


def local_failure(kind: type[errors.VeilmineError], said: str) -> errors.VeilmineError:
    """The error for what the embedded provider said, in whole sentences."""
    if kind in (errors.InputError, errors.LimitError):
        return kind(said)
    return kind(f"The embedded provider failed: {said} {_NEXT_STEP}")


def local_refusal(said: str, retry_seconds: float) -> errors.BusyError:
    """The error for a job that has no room. Under no quota, that is nearly always the disk."""
    return errors.BusyError(
        f"The embedded provider cannot take the job now: {said} It keeps its files in "
        f"{tempfile.gettempdir()}. Make room there or set TMPDIR, then try again.",
        retry_seconds,
    )


@contextmanager
def rewording_failed_checks() -> Iterator[None]:
    """Keep the cause of a failed check, which is its first sentence, and replace the next step."""
    try:
        yield
    except _FAILED_CHECKS as error:
        raise type(error)(f"{str(error).partition('. ')[0]}. {_NEXT_STEP}") from None
