"""The driver: hands batches to a pool, and gives back finished blocks in order."""

from collections import deque
from collections.abc import Generator, Iterator, Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass
from queue import Empty, SimpleQueue
from time import monotonic

import cloudpickle
import numpy as np

from bench.core.arrays import Ints
from bench.core.errors import InputError
from bench.core.results import Block, Fits
from bench.engine.compiled import ensure_compiled
from bench.models.model import Model
from bench.runner.batch import PENDING, Outcomes
from bench.runner.cache import Cache
from bench.runner.jobs import Job, Settings
from bench.runner.ledger import Ledger
from bench.runner.pool import LocalPool, Pool
from bench.runner.progress import Progress
from bench.runner.schedule import Choice, Schedule
from bench.runner.sheet import Lane, Sheet

__all__ = ["Job", "Settings", "run_jobs"]

MOST_OPEN_BYTES = 200 * 2**20
"""How far the workers may run ahead of a slow fit that holds up the next block."""
TICK_SECONDS = 0.2
STALL_SECONDS = 3.0
"""With no batch back for so long, fits are far slower than was guessed, and more workers start."""


def run_jobs(
    jobs: Sequence[Job], settings: Settings
) -> Generator[tuple[int, Block, Fits], None, None]:
    """(job's index, block, fits), by job and then by fold. Closing it ends every worker."""
    models = list({id(model): model for job in jobs for model in job.models}.values())
    numbers = {id(model): number for number, model in enumerate(models)}
    with ExitStack() as stack:
        cache = None
        if settings.cache_dir is not None:
            cache = stack.enter_context(closing(Cache(settings.cache_dir, settings.say)))
        pool = stack.enter_context(closing(_open_pool(models, settings)))
        ledgers = [
            Ledger(job, [numbers[id(model)] for model in job.models], settings, cache)
            for job in jobs
        ]
        ensure_compiled(_engines_needed(ledgers), settings.say)
        progress = stack.enter_context(closing(Progress(settings.say)))
        driver = _Driver(models, ledgers, pool, progress if settings.progress else None)
        for sheet in driver.finished_sheets():
            yield ledgers.index(sheet.ledger), *sheet.results()


def _engines_needed(ledgers: Sequence[Ledger]) -> set[str]:
    return {
        family
        for ledger in ledgers
        for column in np.flatnonzero(ledger.left)
        for family in ledger.job.models[column].engines
    }


def _open_pool(models: Sequence[Model], settings: Settings) -> Pool:
    if settings.scheduler is None:
        return LocalPool(settings.jobs, settings.first_worker)
    from bench.runner.cluster import ClusterPool

    return ClusterPool(settings.scheduler, models, settings.say)


@dataclass
class _Flight:
    """A batch that a worker has, or soon will."""

    sheet: Sheet
    lane: Lane
    fits: Ints
    kept: int
    """Fits from this position on have been handed back already."""


class _Driver:
    def __init__(
        self, models: Sequence[Model], ledgers: Sequence[Ledger], pool: Pool, bar: Progress | None
    ) -> None:
        self._models, self._pool, self._progress = models, pool, bar
        self._schedule = Schedule(models, ledgers)
        self._unopened = deque((ledger, span) for ledger in ledgers for span in ledger.spans)
        self._sheets: list[Sheet] = []
        self._pickles: dict[int, bytes] = {}
        self._reports: SimpleQueue[tuple[_Flight, Outcomes | BaseException | int]] = SimpleQueue()
        self._flying = self._workers = 0
        self._last_news = monotonic()
        self._total = sum(int((ledger.status == PENDING).sum()) for ledger in ledgers)

    def finished_sheets(self) -> Iterator[Sheet]:
        while self._sheets or self._unopened:
            self._dispatch()
            self._show_progress()
            if self._sheets[0].finished:
                yield self._sheets.pop(0)
                self._collect(patience=0)
            else:
                self._collect(patience=TICK_SECONDS)

    def _dispatch(self) -> None:
        """Give each worker a batch, and a second, quick one to go on with while we are busy."""
        self._open_sheets()
        if self._flying or any(sheet.queues for sheet in self._sheets):
            self._workers = self._pool.grow(self._workers_wanted())
        while self._flying < 2 * self._workers:
            spare = self._flying >= self._workers
            if not (choice := self._schedule.choose(self._sheets, self._workers, spare)):
                return
            self._send(choice)
            self._open_sheets()

    def _workers_wanted(self) -> int:
        wanted = max(self._schedule.workers_wanted(self._sheets), 1)
        if self._flying and monotonic() - self._last_news > STALL_SECONDS:
            self._last_news = monotonic()
            return max(wanted, min(2 * self._workers, self._schedule.fits_left()))
        return wanted

    def _open_sheets(self) -> None:
        """Enough for every worker's next batches, as far as memory allows."""
        while self._unopened:
            queued = sum(len(queue) for sheet in self._sheets for queue in sheet.queues.values())
            if self._sheets and (
                queued > 100 * max(self._workers, 1)
                or self._sheets[0].finished
                or sum(sheet.nbytes for sheet in self._sheets) > MOST_OPEN_BYTES
            ):
                return
            self._sheets.append(Sheet(*self._unopened.popleft()))

    def _send(self, choice: Choice) -> None:
        sheet, lane = choice.sheet, choice.lane
        fits = sheet.take(lane, choice.fits)
        flight = _Flight(sheet, lane, fits, len(fits))
        batch = sheet.batch(lane, fits, choice.budget)
        models = {number: self._pickled(number) for number in np.unique(batch.model).tolist()}
        self._pool.submit(batch, models, lambda report: self._reports.put((flight, report)))
        self._flying += 1
        self._last_news = monotonic()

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
        try:
            self._receive(*self._reports.get(timeout=patience))
            while True:
                self._receive(*self._reports.get_nowait())
        except Empty:
            return

    def _receive(self, flight: _Flight, report: Outcomes | BaseException | int) -> None:
        sheet, lane, fits = flight.sheet, flight.lane, flight.fits
        if isinstance(report, BaseException):
            raise report
        if isinstance(report, int):
            sheet.hand_back(lane, fits[report : flight.kept])
            flight.kept = min(flight.kept, report)
            return
        self._flying -= 1
        self._last_news = monotonic()
        self._schedule.observe(sheet.ledger.numbers[fits % sheet.width], report)
        sheet.record(lane, fits, report)
        sheet.hand_back(lane, fits[: flight.kept])
        flight.kept = 0
        if sheet.ledger.abandon_hopeless():
            for other in self._sheets:
                for queued in list(other.queues):
                    other.hand_back(queued, fits[:0])

    def _show_progress(self) -> None:
        if self._progress and self._progress.due and (left := self._schedule.fits_left()):
            schedule, seconds = self._schedule, None
            if schedule.measured():
                seconds = schedule.seconds_left() / max(min(self._workers, left), 1)
            self._progress.show(self._total - left, self._total, seconds)
