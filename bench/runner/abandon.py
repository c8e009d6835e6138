"""When to stop fitting a model that keeps timing out or crashing.

The rule reads outcomes in the order of the folds, never in the order in which they arrived. So the
same fits are abandoned whatever the number of workers, and whatever the cache held.
"""

import numpy as np
from numpy.typing import NDArray

from bench.core.results import Status
from bench.runner.batch import PENDING

TOLERATED_PERCENT = 20
"""Failures may remove this much of the folds that any model completed."""
COSTLY = (Status.TIMEOUT, Status.CRASH)
MESSAGE = f"abandoned after it timed out or crashed on over {TOLERATED_PERCENT}% of the folds"


def tolerated(folds: int) -> int:
    return folds * TOLERATED_PERCENT // 100


def first_hopeless(status: NDArray[np.int8]) -> tuple[int, int] | None:
    """The earliest fold at which a model that is still going can no longer be ranked, and which.

    A failure counts only where another model completed the fold, as it does in the ranking.
    """
    unfinished = (status == PENDING).any(axis=1)
    finished = status[: unfinished.argmax()] if unfinished.any() else status
    lost = np.isin(finished, COSTLY) & (finished == Status.OK).any(axis=1, keepdims=True)
    lost[:, status[-1] == Status.ABANDONED] = False
    hopeless = np.argwhere(lost.cumsum(axis=0)[: len(status) - 1] > tolerated(len(status)))
    return (int(hopeless[0, 0]), int(hopeless[0, 1])) if len(hopeless) else None
