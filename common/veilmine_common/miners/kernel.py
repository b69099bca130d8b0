"""Compiling kernels with numba, and the small operations that many kernels share."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, TypeVar, cast

import numba
import numpy as np
from llvmlite import ir
from numba.core import cgutils, event
from numba.core.compiler_lock import global_compiler_lock
from numba.core.registry import cpu_target
from numba.extending import intrinsic
from numpy.typing import NDArray

from veilmine_common.miners.compiler import Kernel
from veilmine_common.progress import OnProgress, Stage

_Function = TypeVar("_Function", bound=Callable[..., Any])

# Casts for kernels, in which a variable that is given both kinds of integer becomes a float.
signed = cast(Callable[[Any], int], np.int64)
# An unsigned index is not tested for being negative.
unsigned = cast(Callable[[Any], int], np.uint64)


def kernel(function: _Function, **options: object) -> _Function:
    """Make a kernel: compiled on first use, cached on disk, and run without the GIL."""
    return cast(_Function, Kernel(function, {"nogil": True, "error_model": "numpy", **options}))


def inner_kernel(function: _Function) -> _Function:
    """Make a kernel that allocates no array, and so is spared numba's counting of references."""
    return kernel(function, forceinline=True, _nrt=False)


def prepare_to_load() -> None:
    """Do now what numba does before it loads its first kernel, which takes far longer than that."""
    # Making the context takes its own lock and then the compiler's, so it must come first.
    context = cpu_target.target_context
    with global_compiler_lock:
        context.refresh()


@contextmanager
def announcing_compilation(on_progress: OnProgress) -> Iterator[None]:
    """Report when numba compiles. Loading from its cache is not reported."""
    with event.install_listener("numba:compile", _CompileListener(on_progress)):
        yield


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


def _popcount_instruction(typing_context: Any, word: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.ctpop(arguments[0])

    return numba.int64(numba.uint64), emit


popcount: Callable[[np.uint64], int] = intrinsic(_popcount_instruction)


def _prefetch_instruction(typing_context: Any, array: Any, position: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        data = context.make_array(array)(context, builder, arguments[0]).data
        address = builder.gep(data, [context.cast(builder, arguments[1], position, numba.intp)])
        address, number = builder.bitcast(address, cgutils.voidptr_t), cgutils.int32_t
        kind = ir.FunctionType(ir.VoidType(), [address.type, number, number, number])
        function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        # For reading, into every level of the cache, as data.
        builder.call(function, [address, number(0), number(3), number(1)])

    return numba.void(array, position), emit


prefetch: Callable[[NDArray[Any], Any], None] = intrinsic(_prefetch_instruction)


@inner_kernel
def sort_first(numbers: NDArray[Any], count: int) -> None:
    """Sort the first `count` numbers in place, by Shell's method.

    numba's own sort takes seconds to compile.
    """
    gap = 1
    while 9 * gap < count:
        gap = 3 * gap + 1
    while gap:
        for start in range(gap, count):
            moving, place = numbers[start], start
            while place >= gap and numbers[unsigned(place - gap)] > moving:
                numbers[unsigned(place)] = numbers[unsigned(place - gap)]
                place -= gap
            numbers[unsigned(place)] = moving
        gap //= 3
