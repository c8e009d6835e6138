"""Which fits go out next, and how many of them, from what each model has cost so far."""

from collections.abc import Sequence
from math import ceil
from typing import NamedTuple

import numpy as np

from bench.core.arrays import Floats, Ints
from bench.core.results import Status
from bench.models.model import Model
from bench.runner.batch import PENDING, Outcomes
from bench.runner.ledger import Ledger
from bench.runner.sheet import Lane, Sheet

LONGEST_BATCH = 0.25
"""Seconds. Long enough to hide the driver's costs, short enough to lose little to a kill."""
LONGEST_BATCH_ON_MANY = 2.0
BATCHES_A_SECOND = 50
"""With many workers, batches grow so that the driver handles no more than this."""
SHORTEST_BATCH = 0.02
WORTH_A_WORKER = 1.0
"""Seconds of fitting that repay a worker's start."""
RESTART_SECONDS = 0.25
HARNESS_SECONDS = 5e-6
_MEMORY = 0.7
"""The weight that a model's past keeps at each new batch."""


class Choice(NamedTuple):
    sheet: Sheet
    lane: Lane
    fits: int
    budget: float


class Schedule:
    def __init__(self, models: Sequence[Model], ledgers: Sequence[Ledger]) -> None:
        self._ledgers = ledgers
        self._cost = np.array([_first_guess(model) for model in models])
        self._seconds, self._fits = np.zeros(len(models)), np.zeros(len(models))

    def observe(self, numbers: Ints, outcomes: Outcomes) -> None:
        done = outcomes.status != PENDING
        killed = (outcomes.status == Status.CRASH) | (outcomes.status == Status.TIMEOUT)
        seconds = outcomes.seconds + HARNESS_SECONDS + RESTART_SECONDS * killed
        fits = np.bincount(numbers[done], minlength=len(self._cost))
        spent = np.bincount(numbers[done], seconds[done], minlength=len(self._cost))
        seen = fits > 0
        self._fits[seen] = _MEMORY * self._fits[seen] + fits[seen]
        self._seconds[seen] = _MEMORY * self._seconds[seen] + spent[seen]
        self._cost[seen] = self._seconds[seen] / self._fits[seen]

    def fits_left(self) -> int:
        return sum(int(ledger.left.sum()) for ledger in self._ledgers)

    def seconds_left(self) -> float:
        """On one core."""
        return sum(float(ledger.left @ self._cost[ledger.numbers]) for ledger in self._ledgers)

    def measured(self) -> bool:
        """Whether `seconds_left` rests on no guess about a foreign model."""
        guessed = (self._fits == 0) & (self._cost >= WORTH_A_WORKER)
        return not any(ledger.left[guessed[ledger.numbers]].any() for ledger in self._ledgers)

    def workers_wanted(self, sheets: Sequence[Sheet]) -> int:
        # A foreign model's fits so far say little of its next, which may take minutes.
        foreign = sum(
            len(queue)
            for sheet in sheets
            for lane, queue in sheet.queues.items()
            if not sheet.ledger.job.models[lane[0]].builtin
        )
        return min(self.fits_left(), max(ceil(self.seconds_left() / WORTH_A_WORKER), foreign))

    def choose(self, sheets: Sequence[Sheet], workers: int, quick_only: bool) -> Choice | None:
        """The earliest folds first, so that blocks finish in order and a hopeless model shows soon.

        But near the end the slowest fits go first, so that quick ones can fill the gaps after them.
        """
        left = self.seconds_left()
        longest = min(max(workers / BATCHES_A_SECOND, LONGEST_BATCH), LONGEST_BATCH_ON_MANY)
        best: tuple[tuple[float, int, int], Sheet, Lane, float] | None = None
        for position, sheet in enumerate(sheets):
            for lane, queue in sheet.queues.items():
                cost = float(self._lane_costs(sheet, lane).mean())
                if quick_only and (cost > longest or not self._is_measured(sheet, lane)):
                    continue
                urgent = cost > LONGEST_BATCH and 4 * workers * cost > left
                # Not a model that times out, which would hold back the folds that can abandon it.
                urgent = urgent and self._is_measured(sheet, lane)
                urgent = urgent and not sheet.ledger.costly[list(lane)].any()
                rank = (-cost if urgent else 0.0, position, int(queue[0]))
                if best is None or rank < best[0]:
                    best = rank, sheet, lane, cost
        if best is None:
            return None
        _, sheet, lane, cost = best
        # Batches shrink with the work that is left, so that the workers finish together.
        seconds = min(max(left / (3 * workers), SHORTEST_BATCH), longest)
        is_built_in = sheet.ledger.job.models[lane[0]].builtin
        is_quick = cost < seconds and (is_built_in or self._is_measured(sheet, lane))
        fits = ceil(seconds / cost / len(lane)) * len(lane) if is_quick else 1
        return Choice(sheet, lane, fits, 2 * seconds)

    def _lane_costs(self, sheet: Sheet, lane: Lane) -> Floats:
        """Of the lane's models that have fits left."""
        columns = [column for column in lane if sheet.ledger.left[column]] or list(lane)
        return self._cost[sheet.ledger.numbers[columns]]

    def _is_measured(self, sheet: Sheet, lane: Lane) -> bool:
        return bool(self._fits[sheet.ledger.numbers[list(lane)]].any())


def _first_guess(model: Model) -> float:
    """Seconds a fit. A foreign model starts with one fit a batch."""
    if not model.builtin:
        return WORTH_A_WORKER
    return 1e-3 if model.engines else 1e-5
