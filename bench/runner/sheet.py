"""One block of a job while it is being filled, from the cache and from the workers."""

import numpy as np

from bench.core.arrays import Ints
from bench.core.results import Block, Fits, Status
from bench.runner import abandon
from bench.runner.batch import FIGURES, PENDING, Batch, Outcomes, cut_windows
from bench.runner.cache import NO_CHUNK
from bench.runner.keys import seeds
from bench.runner.ledger import Ledger

MOST_TRAINING_POINTS = 400_000
"""In one batch, summed over its fits. This bounds a message, and a worker's own memory."""
_UNTRIED = {
    Status.ABANDONED: abandon.MESSAGE,
    Status.NOT_APPLICABLE: "not applicable: the data has no season",
}

Lane = tuple[int, ...]
"""The columns of models that travel together."""


class Sheet:
    """A fit's number here is its fold's position in the block, times the models, plus its column.

    The built-in models form one lane, so that they share a task. Each foreign model has its own, so
    that it takes no other model's work with it when it crashes.
    """

    def __init__(self, ledger: Ledger, span: slice) -> None:
        job = ledger.job
        self.ledger, self.span, self.width = ledger, span, len(job.models)
        self._folds = job.folds[span]
        self._status = ledger.status[span].reshape(-1)
        fits, levels = len(self._status), len(ledger.settings.levels)
        self._outcomes = Outcomes.pending(fits, job.steps, levels)._replace(status=self._status)
        self._cached = np.zeros(fits, bool)
        for column in ledger.chunks:
            self._load(column)
        built_in = tuple(column for column, model in enumerate(job.models) if model.builtin)
        lanes = [built_in, *((column,) for column in range(self.width) if column not in built_in)]
        pending = np.flatnonzero(self._status == PENDING)
        self.queues: dict[Lane, Ints] = {}
        """The fits that no worker has, ascending. No queue is empty."""
        for lane in lanes:
            self.hand_back(lane, pending[np.isin(pending % self.width, lane)])

    @property
    def finished(self) -> bool:
        return not self.queues and not (self._status == PENDING).any()

    @property
    def nbytes(self) -> int:
        return sum(array.nbytes for array in self._outcomes)

    def take(self, lane: Lane, most: int) -> Ints:
        queue = self.queues.pop(lane)
        folds = queue[:most] // self.width
        points = np.cumsum(self._folds.end[folds] - self._folds.start[folds])
        count = max(int(np.searchsorted(points, MOST_TRAINING_POINTS)), 1)
        if count < len(queue):
            self.queues[lane] = queue[count:]
        return queue[:count]

    def hand_back(self, lane: Lane, fits: Ints) -> None:
        """Queue these fits, and drop from the lane's queue whatever needs no doing."""
        queue = np.sort(np.concatenate((fits, self.queues.pop(lane, fits[:0]))), kind="stable")
        queue = queue[self._status[queue] == PENDING]
        if len(queue):
            self.queues[lane] = queue

    def batch(self, lane: Lane, fits: Ints, budget: float) -> Batch:
        ledger, settings = self.ledger, self.ledger.settings
        folds, columns = np.divmod(fits, self.width)
        opens_window = np.diff(folds, prepend=-1) > 0
        seed = np.empty(len(fits), np.int64)
        for column in lane:
            own = columns == column
            seed[own] = seeds(ledger.keys(self.span, column)[folds[own]], settings.seed)
        return Batch(
            windows=cut_windows(ledger.job.dataset, self._folds[folds[opens_window]]),
            window=np.cumsum(opens_window) - 1,
            model=ledger.numbers[columns],
            seed=seed,
            levels=settings.levels,
            timeout=settings.timeout,
            budget=budget,
        )

    def record(self, lane: Lane, fits: Ints, outcomes: Outcomes) -> None:
        """Keep the outcomes that are news, and cache those that worked."""
        ledger = self.ledger
        news = np.flatnonzero((outcomes.status != PENDING) & (self._status[fits] == PENDING))
        if len(news) < len(fits):
            fits, outcomes = fits[news], outcomes.take(news)
        self._outcomes.put(fits, outcomes)
        folds, columns = np.divmod(fits, self.width)
        ledger.left -= np.bincount(columns, minlength=self.width)
        costly = np.isin(outcomes.status, abandon.COSTLY)
        ledger.costly += np.bincount(columns[costly], minlength=self.width)
        for column in lane:
            worked = np.flatnonzero((columns == column) & (outcomes.status == Status.OK))
            if ledger.cache and (shelf := ledger.shelves[column]) and len(worked):
                keys = ledger.keys(self.span, column)[folds[worked]]
                ledger.cache.store(shelf, keys, outcomes.take(worked))

    def results(self) -> tuple[Block, Fits]:
        job, outcomes, status = self.ledger.job, self._outcomes, self._status
        for untried, message in _UNTRIED.items():
            which = status == untried
            outcomes.message[which], outcomes.seconds[which] = message, 0.0
        failed = status != Status.OK
        outcomes.numbers[failed, FIGURES.index("seconds") + 1 :] = np.nan
        outcomes.spec[failed], self._cached[failed] = "", False
        shape = (len(self._folds), self.width)
        floor = 0.0 if job.dataset.nonnegative else -np.inf
        paths = (
            np.maximum(path[..., job.folds.gap :], floor).reshape(
                *shape, *path.shape[1:-1], job.folds.horizon
            )
            for path in outcomes.paths(job.steps)
        )
        fits = Fits(
            spec=outcomes.spec.reshape(shape),
            message=outcomes.message.reshape(shape),
            cached=self._cached.reshape(shape),
            **{name: outcomes.figure(name).reshape(shape).copy() for name in FIGURES},
        )
        return Block(self.span, status.reshape(shape).copy(), *paths), fits

    def _load(self, column: int) -> None:
        ledger = self.ledger
        cache, shelf, chunks = (
            ledger.cache,
            ledger.shelves[column],
            ledger.chunks[column][self.span],
        )
        assert cache and shelf
        own = self._status[column :: self.width]
        located = np.flatnonzero((chunks != NO_CHUNK) & (own == PENDING))
        located = located[np.argsort(chunks[located], kind="stable")]
        keys = ledger.keys(self.span, column)
        for folds in np.split(located, np.flatnonzero(np.diff(chunks[located])) + 1):
            if len(folds) and (found := cache.load(shelf, int(chunks[folds[0]]), keys[folds])):
                held, outcomes = found
                fits = folds[held] * self.width + column
                # Without the cache, this run's timeout would have stopped a slower fit.
                outcomes.status[outcomes.seconds > ledger.settings.timeout] = PENDING
                self._outcomes.put(fits, outcomes)
                self._cached[fits] = outcomes.status == Status.OK
        ledger.left[column] += np.count_nonzero(own[located] == PENDING)
