"""The driver's account of one job: which fits are done, cached or still to do."""

from collections.abc import Sequence

import numpy as np

from bench.core.arrays import Ints
from bench.core.results import Status, block_spans
from bench.runner import abandon
from bench.runner.batch import PENDING
from bench.runner.cache import NO_CHUNK, Cache
from bench.runner.jobs import Job, Settings
from bench.runner.keys import Keys, shelves, window_keys


class Ledger:
    """Holds a few bytes a fit. The forecasts themselves are in the open sheets alone."""

    def __init__(
        self, job: Job, numbers: Sequence[int], settings: Settings, cache: Cache | None
    ) -> None:
        self.job, self.settings, self.cache = job, settings, cache
        self.numbers = np.array(numbers, np.int64)
        """Each model's number in the whole run."""
        self.spans = block_spans(job.folds, len(job.models), len(settings.levels))
        self.status = np.full((len(job.folds), len(job.models)), PENDING, np.int8)
        self.shelves = shelves(job, settings)
        self.chunks: dict[int, Ints] = {}
        """For each model with a shelf in the cache, the chunk that holds each fold."""
        self._keys: dict[tuple[int, bool], Keys] = {}
        for column, model in enumerate(job.models):
            if model.needs_season and job.dataset.season == 1:
                self.status[:, column] = Status.NOT_APPLICABLE
            elif cache and self.spans and (name := self.shelves[column]) and cache.has(name):
                keys = np.concatenate([self.keys(span, column) for span in self.spans])
                self.chunks[column] = cache.locate(name, keys)
        self.left = np.count_nonzero(self.status == PENDING, axis=0)
        """How many fits each model has yet to do, if the cache holds what it seems to."""
        for column, chunks in self.chunks.items():
            self.left[column] = np.count_nonzero(chunks == NO_CHUNK)
        self.costly = np.zeros(len(job.models), np.int64)
        """How often each model has timed out or crashed."""

    def keys(self, span: slice, column: int) -> Keys:
        """The keys of a block's windows, as this model sees them."""
        job = self.job
        which = span.start, job.sees_regressors(job.models[column])
        if which not in self._keys:
            self._keys[which] = window_keys(job.dataset, job.folds[span], which[1])
        return self._keys[which]

    def abandon_hopeless(self) -> bool:
        """Whether any model was abandoned. Its later fits go even if they are already done."""
        changed = False
        while self._in_doubt() and (hopeless := abandon.first_hopeless(self.status)):
            fold, column = hopeless
            self.status[fold + 1 :, column] = Status.ABANDONED
            self.left[column], changed = 0, True
            name, dataset = self.job.models[column].name, self.job.dataset.name
            self.settings.say(f"{dataset}: {name} is {abandon.MESSAGE}.")
        return changed

    def _in_doubt(self) -> bool:
        if not self.settings.abandon or not self.costly.any():
            return False
        going = self.status[-1] != Status.ABANDONED
        return bool((self.costly[going] > abandon.tolerated(len(self.status))).any())
