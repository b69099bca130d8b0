"""Compiling kernels, and the pieces that they share."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, TypeVar, cast

import numba
import numpy as np
from numba.core import event
from numba.extending import intrinsic
from numpy.typing import NDArray

from veilmine_common.progress import OnProgress, Stage

Words = NDArray[np.uint64]
_Function = TypeVar("_Function", bound=Callable[..., Any])


def kernel(function: _Function) -> _Function:
    """Compile on first use, cache on disk, and release the GIL so that a server keeps answering."""
    return cast(_Function, numba.njit(cache=True, nogil=True)(function))


def inner_kernel(function: _Function) -> _Function:
    """A kernel that makes no array. It counts no references, which would cost more than it does."""
    options = {"error_model": "numpy", "forceinline": True, "_nrt": False}
    return cast(_Function, numba.njit(cache=True, nogil=True, **options)(function))


def _popcount_instruction(typing_context: Any, word: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.ctpop(arguments[0])

    return numba.int64(numba.uint64), emit


popcount: Callable[[np.uint64], int] = intrinsic(_popcount_instruction)


@kernel
def intersect(left: Words, right: Words, both: Words) -> int:
    """Write the common bits into `both`, and count them."""
    count = 0
    for word in range(len(both)):
        common = left[word] & right[word]
        both[word] = common
        count += popcount(common)
    return count


class _CompileListener(event.Listener):  # type: ignore[misc]
    def __init__(self, on_progress: OnProgress) -> None:
        self._on_progress = on_progress
        self._thread = threading.current_thread()

    def on_start(self, compile_event: object) -> None:
        # Listeners are global, and a cancelled job's callback must not raise in another job.
        if threading.current_thread() is self._thread:
            self._on_progress(Stage.COMPILING, 0, 0)

    def on_end(self, compile_event: object) -> None:
        """The work's next report replaces the stage."""


@contextmanager
def announcing_compilation(on_progress: OnProgress) -> Iterator[None]:
    """Report when numba compiles. Loading from its cache is not reported."""
    with event.install_listener("numba:compile", _CompileListener(on_progress)):
        yield
