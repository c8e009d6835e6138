"""Which fits are done, cached or still to do, and the blocks that are being filled."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from bench.core.arrays import Ints, offsets_of, ranges
from bench.core.forecasts import (
    TOLERATED_PERCENT,
    Block,
    Forecasts,
    Status,
    block_spans,
    tolerated_failures,
)
from bench.data.history import Inputs, rows_in_use
from bench.runner.cache import NO_CHUNK, Cache
from bench.runner.jobs import (
    PENDING,
    Batch,
    Settings,
    Workload,
    inputs_of,
    needless_fits,
    shares_tasks,
    why_not_applicable,
)
from bench.runner.keys import Keys, namespaces, panel_keys, seeds, window_keys

MOST_TRAINING_POINTS = 2_000_000
"""In one batch, summed over its jobs. This bounds the size of a message."""
STOPPED = (Status.TIMEOUT, Status.CRASH)
"""The failures that cost a worker its process."""
_ABANDONED = f"abandoned after it timed out or crashed on over {TOLERATED_PERCENT}% of the folds"

Group = tuple[int, ...]
"""The models whose jobs may share a batch, by their places in the workload."""


class Backlog:
    """The state of one workload, in a few bytes a fit. The forecasts are in the open blocks alone.

    The workload has either models of one series, or a single panel model.
    """

    def __init__(
        self, workload: Workload, numbers: Sequence[int], settings: Settings, cache: Cache | None
    ) -> None:
        folds, models = workload.folds, workload.models
        self.workload, self.settings, self.cache = workload, settings, cache
        self.numbers = np.array(numbers, np.int64)
        """Each model's number in the whole run."""
        self.panel = any(model.panel for model in models)
        self.job = np.arange(len(folds))
        """The job that each fold belongs to, for every model alike."""
        self.spans = block_spans(folds, max(len(models), 1), len(settings.probabilities))
        if self.panel:
            self.job = np.unique(folds.origin, return_inverse=True)[1] // models[0].refit
            self.spans = [slice(0, len(folds))] if len(folds) else []
        self.status = np.full((len(folds), len(models)), PENDING, np.int8)
        for span in self.spans:
            self.status[span][needless_fits(workload, span)] = Status.NOT_APPLICABLE
        self.not_applicable = [why_not_applicable(m, workload.dataset, folds) for m in models]
        self.namespaces = namespaces(workload, settings)
        self.chunks: dict[int, Ints] = {}
        """For each model that the cache knows, the chunk that holds each fold."""
        self._inputs = [inputs_of(model, workload.dataset) for model in models]
        self._keys: dict[tuple[int, Inputs], Keys] = {}
        for column, namespace in enumerate(self.namespaces):
            if self.not_applicable[column]:
                self.status[:, column] = Status.NOT_APPLICABLE
            elif cache and self.spans and namespace and cache.has(namespace):
                keys = np.concatenate([self.keys(span, column) for span in self.spans])
                self.chunks[column] = cache.locate(namespace, keys)
        self.remaining = np.count_nonzero(self.status == PENDING, axis=0)
        """How many fits each model has yet to do, if the cache holds what it seems to."""
        for column, chunks in self.chunks.items():
            is_pending = self.status[:, column] == PENDING
            self.remaining[column] = np.count_nonzero(is_pending & (chunks == NO_CHUNK))
        self.stopped = np.zeros(len(models), np.int64)
        """On how many folds each model has timed out or crashed."""

    def keys(self, span: slice, column: int) -> Keys:
        """The key of each fold of a block, as this model sees it."""
        dataset, inputs = self.workload.dataset, self._inputs[column]
        if (span.start, inputs) not in self._keys:
            folds = self.workload.folds[span]
            self._keys[span.start, inputs] = (
                panel_keys(dataset, folds, inputs, self.job)
                if self.panel
                else window_keys(dataset, folds, inputs)
            )
        return self._keys[span.start, inputs]

    def abandon_hopeless(self) -> bool:
        """Give up on each model that was stopped too often to be ranked. Returns whether any was.

        Outcomes are counted in the order of the jobs, never in the order in which they arrived, and
        later fits go even if they are done. So the same fits are abandoned whatever the number of
        workers, and whatever the cache held.
        """
        tolerated, abandoned = tolerated_failures(len(self.status)), False
        for column in np.flatnonzero(self.stopped > tolerated) if self.settings.abandon else ():
            status = self.status[:, column]
            stopped = np.bincount(self.job, np.isin(status, STOPPED)).cumsum()
            later = self.job > np.argmax(stopped > tolerated)
            if (status[~later] == PENDING).any() or (status[later] == Status.ABANDONED).all():
                continue
            status[later], self.remaining[column], abandoned = Status.ABANDONED, 0, True
            dataset, model = self.workload.dataset, self.workload.models[column]
            self.settings.say(f"{dataset.name}: {model.name} is {_ABANDONED}.")
        return abandoned


class OpenBlock:
    """One block of a workload while it is being filled, from the cache and from the workers.

    Fits are numbered by fold and then by model, and so are the jobs of models of one series. The
    built-in models form one group, so that they share each task. Any other model is a group alone,
    so that it takes no other model's work with it when it crashes.
    """

    def __init__(self, backlog: Backlog, span: slice) -> None:
        workload = backlog.workload
        self.backlog, self.span, self.width = backlog, span, len(workload.models)
        self._folds = workload.folds[span]
        self._status = backlog.status[span].reshape(-1)
        fold = np.arange(span.start, span.stop).repeat(self.width)
        empty = Forecasts.empty(fold, self._folds.steps, backlog.settings.probabilities, PENDING)
        self._forecasts = replace(empty, status=self._status)

        self._fits, self._sizes = np.arange(len(fold)), np.ones(len(fold), np.int64)
        """Every fit in the order of the jobs, and how many each job has."""
        if backlog.panel:
            self._fits = np.argsort(self._folds.origin, kind="stable")
            self._sizes = np.bincount(backlog.job)
        self._starts = offsets_of(self._sizes)[:-1]

        for column in backlog.chunks:
            self._load(column)
        shared = tuple(c for c, model in enumerate(workload.models) if shares_tasks(model))
        groups = [shared, *((column,) for column in range(self.width) if column not in shared)]
        jobs = np.arange(len(self._sizes))
        self.queues: dict[Group, Ints] = {}
        """The jobs that no worker has, ascending. No queue is empty."""
        for group in groups:
            self.enqueue(group, jobs[np.isin(self._fits[self._starts] % self.width, group)])

    @property
    def finished(self) -> bool:
        return not self.queues and not (self._status == PENDING).any()

    @property
    def nbytes(self) -> int:
        arrays = vars(self._forecasts).values()
        return sum(array.nbytes for array in arrays if isinstance(array, np.ndarray))

    @property
    def fits_a_job(self) -> float:
        return len(self._fits) / len(self._sizes)

    def fits_of(self, jobs: Ints) -> Ints:
        return self._fits[ranges(self._starts[jobs], self._sizes[jobs])]

    def take(self, group: Group, most: int) -> Ints:
        """Remove a group's next jobs: at least one, and no more than a batch holds."""
        queue = self.queues.pop(group)
        folds = self._fits[self._starts[queue[:most]]] // self.width
        points = np.cumsum(self._folds.end[folds] - self._folds.start[folds])
        count = max(int(np.searchsorted(points, MOST_TRAINING_POINTS)), 1)
        if count < len(queue):
            self.queues[group] = queue[count:]
        return queue[:count]

    def enqueue(self, group: Group, jobs: Ints) -> None:
        """Add these jobs to a group's queue, and drop from it whatever needs no doing."""
        queue = np.sort(np.concatenate((jobs, self.queues.pop(group, jobs[:0]))), kind="stable")
        queue = queue[self._status[self._fits[self._starts[queue]]] == PENDING]
        if len(queue):
            self.queues[group] = queue

    def drop_abandoned(self) -> None:
        for group in list(self.queues):
            self.enqueue(group, np.empty(0, np.int64))

    def batch(self, group: Group, jobs: Ints, budget: float, cores: int) -> Batch:
        """These jobs, with all the data that they need. `cores` are shared among a panel's jobs."""
        backlog, settings = self.backlog, self.backlog.settings
        fold, columns = np.divmod(self.fits_of(jobs), self.width)
        keys = np.zeros((len(fold), 2), np.uint64)
        # A group shares its tasks, so if one of its models may need a seed, all have one.
        if not all(backlog.workload.models[column].takes_stacks for column in group):
            for column in group:
                own = columns == column
                keys[own] = backlog.keys(self.span, column)[fold[own]]
        dataset, folds = backlog.workload.dataset, self._folds
        if not backlog.panel:
            is_new = np.diff(fold, prepend=-1) > 0
            dataset, folds = rows_in_use(dataset, folds[fold[is_new]])
            fold = np.cumsum(is_new) - 1
        return Batch(
            dataset=dataset,
            folds=folds,
            offsets=offsets_of(self._sizes[jobs]),
            fold=fold,
            model=backlog.numbers[columns],
            seed=seeds(keys, settings.seed),
            levels=settings.levels,
            quantiles=settings.probabilities,
            timeout=settings.timeout,
            budget=budget,
            cores=max(cores // len(self._sizes), 1),
        )

    def record(self, group: Group, fits: Ints, forecasts: Forecasts) -> None:
        """Keep the outcomes that were still awaited, and cache those that worked."""
        backlog = self.backlog
        awaited = (forecasts.status != PENDING) & (self._status[fits] == PENDING)
        if not awaited.all():
            fits, forecasts = fits[awaited], forecasts[awaited]
        self._forecasts.put(fits, forecasts)
        folds, columns = np.divmod(fits, self.width)
        backlog.remaining -= np.bincount(columns, minlength=self.width)
        stopped = np.isin(forecasts.status, STOPPED)
        backlog.stopped += np.bincount(columns[stopped], minlength=self.width)
        ok = forecasts.ok
        for column in group:
            worked = np.flatnonzero((columns == column) & ok)
            if backlog.cache and (namespace := backlog.namespaces[column]) and len(worked):
                keys = backlog.keys(self.span, column)[folds[worked]]
                backlog.cache.store(namespace, keys, forecasts[worked])

    def results(self) -> Block:
        """Each model's forecasts as they are scored: without the gap, and clipped if need be."""
        workload, forecasts = self.backlog.workload, self._forecasts
        abandoned = self._status == Status.ABANDONED
        forecasts.fail(abandoned, Status.ABANDONED, _ABANDONED)
        forecasts.seconds[abandoned] = 0.0
        floor = workload.dataset.floors(self._folds.start, self._folds.end)[:, None]
        gap = self._folds.gap
        block = {}
        for column, model in enumerate(workload.models):
            own = forecasts[column :: self.width]
            if reason := self.backlog.not_applicable[column]:
                own.message[:] = f"not applicable: {reason}"
            block[model.name] = replace(
                own,
                status=own.status.copy(),
                point=np.maximum(own.point[..., gap:], floor),
                quantiles=np.maximum(own.quantiles[..., gap:], floor[:, None]),
            )
        return block

    def _load(self, column: int) -> None:
        """Take from the cache the model's jobs that it holds whole."""
        backlog, forecasts = self.backlog, self._forecasts
        cache, namespace = backlog.cache, backlog.namespaces[column]
        assert cache and namespace
        chunks, keys = backlog.chunks[column][self.span], backlog.keys(self.span, column)
        own = forecasts[column :: self.width]
        wanted = own.status == PENDING
        located = np.flatnonzero((chunks != NO_CHUNK) & wanted)
        located = located[np.argsort(chunks[located], kind="stable")]
        for folds in np.split(located, np.flatnonzero(np.diff(chunks[located])) + 1):
            if len(folds) and (
                found := cache.load(namespace, int(chunks[folds[0]]), keys[folds], own)
            ):
                held, stored = found
                own.put(folds[held], stored)

        # Without the cache, this run's timeout would have stopped a slower call.
        call = self._folds.origin if backlog.panel else np.arange(len(own))
        too_slow = np.bincount(call, own.seconds)[call] > backlog.settings.timeout
        job = backlog.job[self.span] - backlog.job[self.span].min()
        redo = wanted & (np.bincount(job, too_slow | ~own.ok)[job] > 0)
        own.fail(redo & own.ok, PENDING, "")
        backlog.remaining[column] += np.count_nonzero(redo[located])
