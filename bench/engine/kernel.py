"""The one way in which the engine compiles a function."""

import sys
from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba

from bench.engine.compiled import cache_folder

Function = TypeVar("Function", bound=Callable[..., Any])

# Reordering sums lets loops vectorise. The flags that assume no NaN or infinity stay off: a
# diverged fit must remain visible.
_SAFE_FASTMATH = {"reassoc", "contract", "nsz", "arcp"}


def kernel(function: Function, **options: Any) -> Function:
    """Compile on first use, and keep the machine code on disk."""
    users_folder = numba.config.CACHE_DIR
    package = sys.modules[function.__module__].__package__ or ""
    numba.config.CACHE_DIR = str(cache_folder(package))
    try:
        options = {"fastmath": _SAFE_FASTMATH, "error_model": "numpy", **options}
        compiler = numba.njit(cache=True, no_cfunc_wrapper=True, **options)
        return cast(Function, compiler(function))
    finally:
        numba.config.CACHE_DIR = users_folder


def inner_kernel(function: Function) -> Function:
    """A kernel that only other kernels call. Without a Python wrapper it compiles faster."""
    return kernel(function, no_cpython_wrapper=True)


def lean_kernel(function: Function) -> Function:
    """An inner kernel that allocates nothing, so counts no references, and rounds as written."""
    return kernel(function, no_cpython_wrapper=True, _nrt=False, fastmath=False)
