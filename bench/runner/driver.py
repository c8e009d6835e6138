"""The driver: hands batches to a pool of workers, and gives back finished blocks in order."""

from collections import deque
from collections.abc import Generator, Iterator, Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass, replace
from itertools import islice
from queue import Empty, SimpleQueue
from time import monotonic

import cloudpickle
import numpy as np

from bench.core.arrays import Ints
from bench.core.errors import InputError
from bench.core.forecasts import Block, Forecasts
from bench.engine.compiled import ensure_compiled
from bench.models.model import Model
from bench.runner.backlog import Backlog, Group, OpenBlock
from bench.runner.cache import Cache
from bench.runner.jobs import PENDING, Broken, Event, Finished, Pool, Settings, Stalled, Workload
from bench.runner.process import LocalPool
from bench.runner.progress import Progress
from bench.runner.schedule import NextBatch, Schedule

__all__ = ["Settings", "Workload", "fit_models"]

MOST_OPEN_BYTES = 200 * 2**20
"""How far the workers may run ahead of a slow job that holds up the next block."""
QUEUED_JOBS_A_WORKER = 100
TICK_SECONDS = 0.2
STALL_SECONDS = 3.0
"""With no batch back for so long, fits are far slower than was guessed, and more workers start."""


def fit_models(
    workloads: Sequence[Workload], settings: Settings
) -> Generator[tuple[int, Block], None, None]:
    """Yields (a workload's index, one of its blocks), in order. Closing it ends every worker."""
    models = list({id(model): model for each in workloads for model in each.models}.values())
    numbers = {id(model): number for number, model in enumerate(models)}
    with ExitStack() as stack:
        cache = None
        if settings.cache_dir is not None:
            cache = stack.enter_context(closing(Cache(settings.cache_dir, settings.say)))
        pool = stack.enter_context(closing(_open_pool(models, settings)))
        parts = [
            [
                Backlog(part, [numbers[id(model)] for model in part.models], settings, cache)
                for part in _panels_apart(workload)
            ]
            for workload in workloads
        ]
        backlogs = [backlog for own in parts for backlog in own]
        ensure_compiled(_engines_needed(backlogs), settings.say)
        has_members = any(model.member_of for model in models)
        progress = stack.enter_context(closing(Progress(settings.say, has_members)))
        driver = _Driver(models, backlogs, pool, progress if settings.progress else None)
        finished = driver.finished_blocks()
        for index, (workload, (*panels, rest)) in enumerate(zip(workloads, parts, strict=True)):
            whole: dict[str, Forecasts] = {}
            for block in islice(finished, sum(len(panel.spans) for panel in panels)):
                whole |= block
            for span in rest.spans:
                block = {**next(finished), **{name: each[span] for name, each in whole.items()}}
                yield index, {model.name: block[model.name] for model in workload.models}


def _panels_apart(workload: Workload) -> list[Workload]:
    """A workload for each panel model, and then one for all the models of one series.

    A panel model forecasts every series at once, so its forecasts are held whole and then shared
    out among the blocks.
    """
    panels = [(model,) for model in workload.models if model.panel]
    rest = tuple(model for model in workload.models if not model.panel)
    return [replace(workload, models=models) for models in (*panels, rest)]


def _engines_needed(backlogs: Sequence[Backlog]) -> set[str]:
    return {
        family
        for backlog in backlogs
        for column in np.flatnonzero(backlog.remaining)
        for family in backlog.workload.models[column].engines
    }


def _open_pool(models: Sequence[Model], settings: Settings) -> Pool:
    if settings.scheduler is None:
        return settings.pool or LocalPool(settings.workers)
    from bench.runner.dask import DaskPool

    return DaskPool(settings.scheduler, models, settings.say)


@dataclass
class _SentBatch:
    """A batch that a worker has, or soon will."""

    block: OpenBlock
    group: Group
    jobs: Ints
    held: int
    """How many of its jobs it still holds. The later ones are back in the queue."""

    def release_from(self, position: int) -> None:
        """Put the jobs from this position on back in the queue, unless they are done."""
        self.block.enqueue(self.group, self.jobs[position : self.held])
        self.held = min(self.held, position)


class _Driver:
    def __init__(
        self, models: Sequence[Model], backlogs: Sequence[Backlog], pool: Pool, bar: Progress | None
    ) -> None:
        self._models, self._pool, self._progress = models, pool, bar
        self._schedule = Schedule(models, backlogs)
        self._unopened = deque((backlog, span) for backlog in backlogs for span in backlog.spans)
        self._blocks: list[OpenBlock] = []
        self._pickles: dict[int, bytes] = {}
        self._events: SimpleQueue[tuple[_SentBatch, Event]] = SimpleQueue()
        self._batches_out = self._workers = 0
        self._last_activity = monotonic()
        self._total = sum(int((backlog.status == PENDING).sum()) for backlog in backlogs)

    def finished_blocks(self) -> Iterator[Block]:
        while self._blocks or self._unopened:
            self._dispatch()
            self._show_progress()
            if self._blocks[0].finished:
                yield self._blocks.pop(0).results()
                self._collect(patience=0)
            else:
                self._collect(patience=TICK_SECONDS)

    def _dispatch(self) -> None:
        """Give each worker a batch, and a second, quick one to go on with while we are busy."""
        self._open_blocks()
        if self._batches_out or any(block.queues for block in self._blocks):
            self._workers = self._pool.grow(self._workers_wanted())
        while self._batches_out < 2 * self._workers:
            all_busy = self._batches_out >= self._workers
            if not (chosen := self._schedule.choose(self._blocks, self._workers, all_busy)):
                return
            self._send(chosen)
            self._open_blocks()

    def _workers_wanted(self) -> int:
        wanted = max(self._schedule.workers_wanted(self._blocks), 1)
        if self._batches_out and monotonic() - self._last_activity > STALL_SECONDS:
            self._last_activity = monotonic()
            return max(wanted, min(2 * self._workers, self._schedule.fits_left()))
        return wanted

    def _open_blocks(self) -> None:
        """Open enough blocks for every worker's next batches, as far as memory allows."""
        while self._unopened:
            queued = sum(len(queue) for block in self._blocks for queue in block.queues.values())
            if self._blocks and (
                queued > QUEUED_JOBS_A_WORKER * max(self._workers, 1)
                or self._blocks[0].finished
                or sum(block.nbytes for block in self._blocks) > MOST_OPEN_BYTES
            ):
                return
            self._blocks.append(OpenBlock(*self._unopened.popleft()))

    def _send(self, chosen: NextBatch) -> None:
        block, group = chosen.block, chosen.group
        jobs = block.take(group, chosen.jobs)
        sent = _SentBatch(block, group, jobs, len(jobs))
        cores = self._pool.cores if block.backlog.panel else 1
        batch = block.batch(group, jobs, chosen.budget, cores)
        models = {number: self._pickled(number) for number in np.unique(batch.model).tolist()}
        self._pool.submit(batch, models, lambda event: self._events.put((sent, event)))
        self._batches_out += 1
        self._last_activity = monotonic()

    def _pickled(self, number: int) -> bytes:
        if number not in self._pickles:
            model = self._models[number]
            try:
                self._pickles[number] = cloudpickle.dumps(model)
            except Exception as error:
                raise InputError(
                    f"The model '{model.name}' cannot be sent to a worker process ({error}). Open "
                    "files, locks and connections inside the model's function, not outside it."
                ) from error
        return self._pickles[number]

    def _collect(self, patience: float) -> None:
        """Handle the events that have come, waiting this many seconds for the first."""
        try:
            self._handle(*self._events.get(timeout=patience))
            while True:
                self._handle(*self._events.get_nowait())
        except Empty:
            return

    def _handle(self, sent: _SentBatch, event: Event) -> None:
        match event:
            case Broken(error):
                raise error
            case Stalled(first_unstarted):
                sent.release_from(first_unstarted)
            case Finished(forecasts):
                self._batches_out -= 1
                self._last_activity = monotonic()
                block, fits = sent.block, sent.block.fits_of(sent.jobs)
                self._schedule.observe(block.backlog.numbers[fits % block.width], forecasts)
                block.record(sent.group, fits, forecasts)
                sent.release_from(0)
                if block.backlog.abandon_hopeless():
                    for other in self._blocks:
                        other.drop_abandoned()

    def _show_progress(self) -> None:
        if self._progress and self._progress.due and (left := self._schedule.fits_left()):
            schedule, seconds = self._schedule, None
            if schedule.measured():
                seconds = schedule.seconds_left() / max(min(self._workers, left), 1)
            self._progress.show(self._total - left, self._total, seconds)
