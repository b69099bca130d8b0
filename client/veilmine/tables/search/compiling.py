"""Kernels that make no array, in three kinds. Compiling them is most of a first run."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba

from veilmine_common.miners.kernel import kernel

_Function = TypeVar("_Function", bound=Callable[..., Any])

# What only kernels call is cached as part of them, and needs no wrapper to unpack its tuples.
_CALLED = {"_nrt": False, "no_cpython_wrapper": True, "no_cfunc_wrapper": True}


def entry(function: _Function) -> _Function:
    return kernel(function, _nrt=False, no_cfunc_wrapper=True)


def called(function: _Function) -> _Function:
    return cast(_Function, numba.njit(error_model="numpy", **_CALLED)(function))


def inlined(function: _Function) -> _Function:
    return cast(_Function, numba.njit(error_model="numpy", forceinline=True, **_CALLED)(function))
