"""Which jobs go out next, and how many of them, from what each model has cost so far."""

from collections.abc import Sequence
from math import ceil
from typing import NamedTuple

import numpy as np

from bench.core.arrays import Ints
from bench.core.forecasts import Forecasts
from bench.models.model import Model
from bench.runner.backlog import STOPPED, Backlog, Group, OpenBlock
from bench.runner.jobs import PENDING, shares_tasks

LONGEST_BATCH = 0.25
"""Seconds. Long enough to hide the driver's costs, short enough to lose little to a kill."""
LONGEST_BATCH_ON_MANY = 2.0
BATCHES_A_SECOND = 50
"""With many workers, batches grow so that the driver handles no more than this."""
SHORTEST_BATCH = 0.02
WORTH_A_WORKER = 1.0
"""Seconds of fitting that repay a worker's start."""
RESTART_SECONDS = 0.25
HARNESS_SECONDS = 2e-6
"""What a fit costs a worker, beside the model's own time."""
DISCOUNT = 0.7
"""The weight that a model's earlier timings keep at each new batch."""


class NextBatch(NamedTuple):
    block: OpenBlock
    group: Group
    jobs: int
    budget: float
    """The seconds after which the worker should hand back the jobs that it has not started."""


class Schedule:
    """Keeps a running estimate of the seconds that each model takes for a fit."""

    def __init__(self, models: Sequence[Model], backlogs: Sequence[Backlog]) -> None:
        self._backlogs = backlogs
        self._cost = np.array([_first_guess(model) for model in models])
        self._seconds, self._fits = np.zeros(len(models)), np.zeros(len(models))

    def observe(self, numbers: Ints, forecasts: Forecasts) -> None:
        """Update the estimates from a batch's timings. `numbers` has the model of each fit."""
        done = forecasts.status != PENDING
        restarts = RESTART_SECONDS * np.isin(forecasts.status, STOPPED)
        seconds = forecasts.seconds + HARNESS_SECONDS + restarts
        fits = np.bincount(numbers[done], minlength=len(self._cost))
        spent = np.bincount(numbers[done], seconds[done], minlength=len(self._cost))
        seen = fits > 0
        self._fits[seen] = DISCOUNT * self._fits[seen] + fits[seen]
        self._seconds[seen] = DISCOUNT * self._seconds[seen] + spent[seen]
        self._cost[seen] = self._seconds[seen] / self._fits[seen]

    def fits_left(self) -> int:
        return sum(int(backlog.remaining.sum()) for backlog in self._backlogs)

    def seconds_left(self) -> float:
        """How long the remaining fits would take on one core."""
        return sum(float(each.remaining @ self._cost[each.numbers]) for each in self._backlogs)

    def measured(self) -> bool:
        """Whether `seconds_left` rests on no guess about a model that may be slow."""
        guessed = (self._fits == 0) & (self._cost >= WORTH_A_WORKER)
        return not any(each.remaining[guessed[each.numbers]].any() for each in self._backlogs)

    def workers_wanted(self, blocks: Sequence[OpenBlock]) -> int:
        # A plugin's jobs so far say little of its next, which may take minutes.
        unpredictable = sum(
            len(queue)
            for block in blocks
            for group, queue in block.queues.items()
            if not _is_shared(block, group)
        )
        by_time = ceil(self.seconds_left() / WORTH_A_WORKER)
        return min(self.fits_left(), max(by_time, unpredictable))

    def choose(
        self, blocks: Sequence[OpenBlock], workers: int, quick_only: bool
    ) -> NextBatch | None:
        """The earliest folds first, so that blocks finish in order and a hopeless model shows soon.

        But near the end the slowest jobs go first, so that quick ones can fill the gaps after them.
        """
        left = self.seconds_left()
        longest = min(max(workers / BATCHES_A_SECOND, LONGEST_BATCH), LONGEST_BATCH_ON_MANY)
        best: tuple[tuple[float, int, int], OpenBlock, Group, float] | None = None
        for position, block in enumerate(blocks):
            for group, queue in block.queues.items():
                cost, measured = self._job_seconds(block, group), self._is_measured(block, group)
                if quick_only and (cost > longest or not measured):
                    continue
                urgent = measured and cost > LONGEST_BATCH and 4 * workers * cost > left
                # Not a model that times out, which would hold back the folds that can abandon it.
                urgent = urgent and not block.backlog.stopped[list(group)].any()
                rank = (-cost if urgent else 0.0, position, int(queue[0]))
                if best is None or rank < best[0]:
                    best = rank, block, group, cost
        if best is None:
            return None
        _, block, group, cost = best
        # Batches shrink with the work that is left, so that the workers finish together.
        seconds = min(max(left / (3 * workers), SHORTEST_BATCH), longest)
        is_quick = cost < seconds and (_is_shared(block, group) or self._is_measured(block, group))
        jobs = ceil(seconds / cost / len(group)) * len(group) if is_quick else 1
        return NextBatch(block, group, jobs, 2 * seconds)

    def _job_seconds(self, block: OpenBlock, group: Group) -> float:
        """The mean cost of a job, over the group's models that have fits left."""
        columns = [column for column in group if block.backlog.remaining[column]] or list(group)
        return float(self._cost[block.backlog.numbers[columns]].mean()) * block.fits_a_job

    def _is_measured(self, block: OpenBlock, group: Group) -> bool:
        return bool(self._fits[block.backlog.numbers[list(group)]].any())


def _is_shared(block: OpenBlock, group: Group) -> bool:
    return shares_tasks(block.backlog.workload.models[group[0]])


def _first_guess(model: Model) -> float:
    """Seconds a fit. A plugin or a panel model starts with one job a batch."""
    if not shares_tasks(model):
        return WORTH_A_WORKER
    return 3e-6 if model.takes_stacks else 1e-3
