"""How numba compiles a kernel, so that a first run waits less.

Left to itself, numba optimises each kernel, gives it two wrappers and makes machine code of all
three, and then does so again inside every kernel that calls it. Here a kernel has two forms. The
one that Python calls is compiled in full, and cached. The one that other kernels call stays
intermediate code, and is optimised only as a part of them.
"""

import functools
import gc
from collections.abc import Callable
from typing import Any

from numba.core import codegen, compiler, types
from numba.core.registry import CPUDispatcher

from veilmine_common.miners.kernel_cache import KernelCache


class Kernel(CPUDispatcher):  # type: ignore[misc]
    """A kernel as Python calls it."""

    def __init__(self, function: Callable[..., Any], options: dict[str, object]) -> None:
        options = {"nopython": True, "no_cfunc_wrapper": True, **options}
        # Inlined into its wrapper, it would be optimised twice.
        super().__init__(function, {}, options | {"forceinline": False}, _Pipeline)
        self._cache = KernelCache(function)
        self._callee = _Callee(function, {}, options | {"no_cpython_wrapper": True}, _ToLink)

    def __reduce__(self) -> str:
        """Pickle it by name, as Spark does a plain function."""
        return str(self.py_func.__qualname__)

    def compile(self, signature: Any) -> Any:
        # Collecting among the compiler's many objects would take a twentieth of its time.
        was_collecting = gc.isenabled()
        gc.disable()
        try:
            return super().compile(signature)
        finally:
            if was_collecting:
                gc.enable()

    @property
    def _numba_type_(self) -> Any:
        """What numba sees where one kernel names another."""
        return types.Dispatcher(self._callee)


class _Callee(CPUDispatcher):  # type: ignore[misc]
    """A kernel as other kernels call it."""

    def get_call_template(self, arguments: Any, keywords: Any) -> Any:
        # numba would compile it again for each constant that it is given.
        return super().get_call_template(tuple(map(types.unliteral, arguments)), keywords)

    def add_overload(self, compiled: Any) -> None:
        self.overloads[tuple(compiled.signature.args)] = compiled


class _Pipeline(compiler.Compiler):  # type: ignore[misc]
    """numba's pipeline, with one object for all equal flags."""

    def compile_extra(self, function: Callable[..., Any]) -> Any:
        self.state.flags = _shared(self.state.flags)
        return super().compile_extra(function)


class _ToLink(_Pipeline):
    """numba's pipeline, up to intermediate code that a caller can link."""

    def compile_extra(self, function: Callable[..., Any]) -> Any:
        context = self.state.targetctx
        self.state.library = _Unoptimised(context.codegen(), function.__qualname__)
        self.state.flags.no_compile = True
        compiled = super().compile_extra(function)
        # Callers look a kernel up by its entry point, which may be any key.
        context.insert_user_function(compiled.fndesc, compiled.fndesc, [compiled.library])
        return compiled._replace(entry_point=compiled.fndesc)


@functools.cache
def _shared(flags: Any) -> Any:
    """Return one object for all equal flags, which numba compares slowly and for every operator."""
    return flags


class _Unoptimised(codegen.JITCodeLibrary):  # type: ignore[misc]
    """A library that is only ever linked into others."""

    def _optimize_final_module(self) -> None:
        """The caller's passes do this, after inlining."""

    def _finalize_final_module(self) -> None:
        self._finalized = True
