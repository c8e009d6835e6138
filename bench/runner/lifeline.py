"""Has the operating system kill a worker when the driver ends, however it ends.

This needs no help from the worker, which may be stuck in native code. macOS has no such means, so
there the worker watches for the driver's end itself.
"""

import ctypes
import os
import signal
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import NamedTuple


class Lifeline(NamedTuple):
    descriptors: tuple[int, ...]
    """What the worker has to inherit."""
    attach: Callable[[int], None]
    """To be called with the worker's process id, once it has started."""


@contextmanager
def tie_to_driver(stack: ExitStack) -> Iterator[Lifeline]:
    """Start a worker inside this block. It and all that it starts then end when `stack` closes."""
    if sys.platform == "linux":
        import fcntl

        reads, drivers_end = os.pipe()
        stack.callback(os.close, drivers_end)
        try:  # Where the driver has closed 0, 1 or 2, a worker's own stream would replace it there.
            workers_end = fcntl.fcntl(reads, fcntl.F_DUPFD_CLOEXEC, 3)
        finally:
            os.close(reads)
        try:
            yield Lifeline((workers_end,), partial(_kill_on_hangup, workers_end))
        finally:
            os.close(workers_end)
    else:
        yield Lifeline((), partial(_kill_with_job_object, stack))


def _kill_on_hangup(pipe: int, process_group: int) -> None:
    """On Linux, make the signal that a pipe's other end has closed a SIGKILL to the group."""
    if sys.platform == "linux":
        import fcntl

        fcntl.fcntl(pipe, fcntl.F_SETOWN, -process_group)
        fcntl.fcntl(pipe, fcntl.F_SETSIG, signal.SIGKILL)
        fcntl.fcntl(pipe, fcntl.F_SETFL, os.O_ASYNC)


class _JobLimits(ctypes.Structure):
    """Windows' JOBOBJECT_EXTENDED_LIMIT_INFORMATION. Only its flags are set."""

    _fields_ = [
        ("time_limits", ctypes.c_int64 * 2),
        ("flags", ctypes.c_uint32),
        ("working_set_sizes", ctypes.c_size_t * 2),
        ("active_process_limit", ctypes.c_uint32),
        ("affinity", ctypes.c_size_t),
        ("priority_and_scheduling_classes", ctypes.c_uint32 * 2),
        ("io_counters", ctypes.c_uint64 * 6),
        ("memory_limits", ctypes.c_size_t * 4),
    ]


_EXTENDED_LIMIT_INFORMATION = 9
_KILL_ON_JOB_CLOSE = 0x2000
_SET_QUOTA_AND_TERMINATE = 0x0101


def _kill_with_job_object(stack: ExitStack, pid: int) -> None:
    """On Windows, put the process in a job object that kills its members when our handle closes."""
    if sys.platform == "win32":
        kernel, handle = ctypes.WinDLL("kernel32", use_last_error=True), ctypes.c_void_p
        kernel.CreateJobObjectW.restype = kernel.OpenProcess.restype = handle
        job = handle(kernel.CreateJobObjectW(None, None))
        process = handle(kernel.OpenProcess(_SET_QUOTA_AND_TERMINATE, False, pid))
        stack.callback(kernel.CloseHandle, job)
        stack.callback(kernel.CloseHandle, process)
        limits = _JobLimits(flags=_KILL_ON_JOB_CLOSE)
        is_tied = kernel.SetInformationJobObject(
            job, _EXTENDED_LIMIT_INFORMATION, ctypes.byref(limits), ctypes.sizeof(limits)
        ) and kernel.AssignProcessToJobObject(job, process)
        if not is_tied:
            raise ctypes.WinError(ctypes.get_last_error())
