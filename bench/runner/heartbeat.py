"""A few bytes of shared memory in which a worker says what it is doing.

They can still be read when the worker hangs or is dead, and writing them costs no system call. So
a batch can be timed and blamed job by job.
"""

import ctypes
import mmap
from math import inf

NO_JOB = -1


class Heartbeat(ctypes.Structure):
    """Its times are those of `perf_counter`, which processes share."""

    _fields_ = [
        ("job", ctypes.c_int64),
        ("deadline", ctypes.c_double),
        ("last_start", ctypes.c_double),
    ]
    job: int
    """The position in its batch of the job under way."""
    deadline: float
    """When the model's present call times out."""
    last_start: float
    """The time after which no other job of the batch will be started."""

    @classmethod
    def in_file(cls, descriptor: int) -> "Heartbeat":
        """The heartbeat that lies in the first `SIZE` bytes of an open file."""
        return cls.from_buffer(mmap.mmap(descriptor, SIZE))

    def clear(self) -> None:
        self.deadline, self.last_start, self.job = inf, inf, NO_JOB


SIZE = ctypes.sizeof(Heartbeat)
