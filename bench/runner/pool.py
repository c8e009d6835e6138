"""What the driver needs of a pool of workers, and the pool on this machine."""

import threading
from collections.abc import Callable, Mapping
from functools import cached_property
from queue import SimpleQueue
from typing import Protocol

from bench.runner.batch import Batch, Outcomes
from bench.runner.child import Child

Report = Callable[[Outcomes | BaseException | int], None]
"""Called from any thread with a batch's end, and perhaps before that with a Release's position."""


class Pool(Protocol):
    def grow(self, wanted: int) -> int:
        """Have up to this many workers, and say how many there are."""

    def submit(self, batch: Batch, models: Mapping[int, bytes], report: Report) -> None: ...

    def close(self) -> None:
        """End every worker now, in mid-fit too."""


class LocalPool:
    """A thread for each worker process. The first that is free takes the next batch."""

    def __init__(self, jobs: int | None, first: Child | None = None) -> None:
        self._jobs, self._first = jobs, first
        self._children: list[Child] = []
        self._waiting: SimpleQueue[tuple[Batch, Mapping[int, bytes], Report] | None] = SimpleQueue()

    def grow(self, wanted: int) -> int:
        while len(self._children) < (min(wanted, self._most) if wanted > 1 else wanted):
            child, self._first = self._first or Child(), None
            self._children.append(child)
            threading.Thread(target=self._serve, args=(child,), daemon=True).start()
        return len(self._children)

    def submit(self, batch: Batch, models: Mapping[int, bytes], report: Report) -> None:
        self._waiting.put((batch, models, report))

    def close(self) -> None:
        for child in self._children:
            child.close()
            self._waiting.put(None)
        for child in self._children:
            child.join()

    @cached_property
    def _most(self) -> int:
        if self._jobs:
            return self._jobs
        from loky import cpu_count  # It knows affinity masks and cgroup quotas.

        return int(cpu_count())

    def _serve(self, child: Child) -> None:
        while waiting := self._waiting.get():
            batch, models, report = waiting
            try:
                report(child.run(batch, models, report))
            except Exception as error:
                report(error)
