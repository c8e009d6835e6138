"""A few bytes of shared memory in which a worker says what it is doing.

They can still be read when the worker hangs or is dead, and writing them costs no system call. So
a batch can be timed and blamed fit by fit. Times are `perf_counter`'s, which processes share.
"""

import mmap
from math import inf

FIT, DEADLINE, LAST_CALL = range(3)
"""The fit under way, when it times out, and the time after which no other will be started."""
SIZE = 3 * 8
NO_FIT = -1


def map_marker(descriptor: int) -> "memoryview[float]":
    return memoryview(mmap.mmap(descriptor, SIZE)).cast("d")


def clear(marker: "memoryview[float]") -> None:
    marker[DEADLINE], marker[LAST_CALL], marker[FIT] = inf, inf, NO_FIT
