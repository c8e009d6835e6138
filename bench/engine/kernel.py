"""The one way in which the engine compiles a function."""

import sys
from collections.abc import Callable
from functools import partial
from typing import Any, TypeVar, cast

import numba
import numpy as np
from numba.core.runtime import rtsys

from bench.core.arrays import Floats
from bench.engine.compiled import cache_folder

Function = TypeVar("Function", bound=Callable[..., Any])


def kernel(function: Function, **options: Any) -> Function:
    """Compile on first use, and keep the machine code on disk.

    There is no fastmath. It would hide a diverged fit, and the last digits would depend on the
    processor and on whether the code came from the cache.
    """
    users_folder = numba.config.CACHE_DIR
    package = sys.modules[function.__module__].__package__ or ""
    numba.config.CACHE_DIR = str(cache_folder(package))
    try:
        options = {"cache": True, "error_model": "numpy", "no_cfunc_wrapper": True, **options}
        compiled = numba.njit(**options)(function)
    finally:
        numba.config.CACHE_DIR = users_folder
    # Otherwise a kernel is compiled again for each constant that another passes to it.
    template = compiled.get_call_template
    compiled.get_call_template = lambda positional, named: template(
        tuple(map(numba.types.unliteral, positional)), named
    )
    if options["cache"]:
        compiled._cache.load_overload = partial(_load_cached, compiled._cache)
    return cast(Function, compiled)


def _load_cached(cache: Any, signature: Any, context: Any) -> Any:
    """The cached machine code, or None.

    numba's own loader first imports the whole compiler, which adds a quarter to a worker's start.
    Cached code needs only the runtime, and a compile imports the rest for itself.
    """
    rtsys.initialize(context)
    with cache._guard_against_spurious_io_errors():
        return cache._load_overload(signature, context)


def inner_kernel(function: Function, **options: Any) -> Function:
    """A kernel that only other kernels call. It has no Python wrapper, and is cached in them."""
    return kernel(function, no_cpython_wrapper=True, cache=False, **options)


def lean_kernel(function: Function) -> Function:
    """An inner kernel that allocates nothing, and so need not count references to its arrays."""
    return inner_kernel(function, _nrt=False)


def inlined_kernel(function: Function) -> Function:
    """An inner kernel whose source becomes part of its caller, and counts references if that does.

    numba optimises each kernel again with all that it calls, so a level less compiles faster.
    """
    return inner_kernel(function, inline="always")


def specialised_kernel(function: Function) -> Function:
    """A lean kernel that is copied into each call, without the branches that constants rule out."""
    return inner_kernel(function, _nrt=False, forceinline=True)


def read_only(values: Floats) -> Floats:
    """A contiguous, read-only view. numba compiles a kernel again for each kind of array."""
    view = np.ascontiguousarray(values, np.float64).view()
    view.setflags(write=False)
    return view
