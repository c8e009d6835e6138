"""The worker process: reads batches from its standard input, and answers on its standard output."""

import faulthandler
import gc
import os
import pickle
import random
import sys
import threading
import time
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from math import ceil, inf
from time import perf_counter
from typing import Any

import numpy as np

from bench.core.arrays import Ints
from bench.core.contract import Task
from bench.core.errors import FitError
from bench.core.forecasts import Forecasts
from bench.data.history import History, Inputs
from bench.models.model import Model
from bench.runner.collector import VALUES_AT_ONCE, Collector
from bench.runner.failures import raised, timed_out
from bench.runner.heartbeat import Heartbeat
from bench.runner.jobs import Batch, inputs_of

READY = b"forebench worker ready\n"
WARM_UP_SECONDS = 900.0
"""Imports and compiling are not a fit's time, but an import that hangs must end too."""
MOST_WARNINGS = 10
FEWEST_STACKED = 8
"""Fewer windows of one length are quicker to fit one by one."""
_ABOUT_CODE = (ResourceWarning, ImportWarning, PendingDeprecationWarning)


@dataclass(frozen=True)
class Preload:
    """A request to make some slow imports before the first batch comes."""

    calls: Sequence[Callable[[], object]]

    def run(self) -> None:
        for call in self.calls:
            with suppress(Exception), _loading():  # The fit that needs it says why.
                call()


@dataclass(frozen=True)
class Work:
    """A request to run a batch. `models` are the pickles of those that the worker lacks."""

    batch: Batch
    models: Mapping[int, bytes]


def main() -> None:
    # The standard streams move to private descriptors, so that no model can touch them, even from
    # native code. Standard error is a file: the heartbeat, then any last words.
    requests, replies, log = (os.dup(descriptor) for descriptor in range(3))
    heartbeat = Heartbeat.in_file(log)
    faulthandler.enable(log, all_threads=False)
    nowhere = os.open(os.devnull, os.O_RDWR)
    for descriptor in range(3):
        os.dup2(nowhere, descriptor)
    del sys.argv[1:]
    _hide_from_forks([requests, replies], nowhere)
    if sys.platform not in ("linux", "win32"):  # There the kernel ends us with the driver.
        threading.Thread(target=_follow_parent, args=(os.getppid(),), daemon=True).start()
    models: dict[int, Model] = {}
    warm: set[int] = set()
    with os.fdopen(requests, "rb") as reader, os.fdopen(replies, "wb") as writer:
        writer.write(READY)
        while reader.peek(1):
            try:
                match pickle.load(reader):
                    case Preload() as preload:
                        preload.run()
                    case Work(batch, pickles):
                        models |= {number: pickle.loads(each) for number, each in pickles.items()}
                        forecasts = _BatchRun(batch, models, warm, heartbeat).run()
                        pickle.dump(forecasts, writer, pickle.HIGHEST_PROTOCOL)
                        writer.flush()
                        del batch, forecasts  # A panel's batch holds the whole dataset.
            except BaseException:
                os.dup2(log, 2)
                raise


class _BatchRun:
    """Runs the jobs of one batch, and keeps the heartbeat up to date while it does."""

    def __init__(
        self, batch: Batch, models: Mapping[int, Model], warm: set[int], heartbeat: Heartbeat
    ) -> None:
        self._batch, self._models, self._warm, self._heartbeat = batch, models, warm, heartbeat
        self._history = History(batch.dataset, batch.levels, batch.quantiles)
        self._collector = Collector(batch)
        self._inputs = {number: inputs_of(each, batch.dataset) for number, each in models.items()}
        self._warned: dict[str, None] = {}
        self._shared_tasks: dict[Inputs, Task] = {}
        self._shared_window = -1, -1

    def run(self) -> Forecasts:
        with warnings.catch_warnings():
            warnings.resetwarnings()
            warnings.simplefilter("always")
            warnings.showwarning = self._note_warning
            self._run_stacks()
            self._run_jobs()
        self._heartbeat.clear()
        return self._collector.finish()

    def _run_stacks(self) -> None:
        """Give each model that takes stacks its plain windows of one length together."""
        batch = self._batch
        for number in np.flatnonzero(np.bincount(batch.model)).tolist():
            if not (model := self._models[number]).takes_stacks:
                continue
            model.warm_up()
            fits = np.flatnonzero(batch.model == number)
            windows = batch.folds[batch.fold[fits]]
            lengths = windows.end - windows.start
            lengths[~self._history.is_plain(windows, self._inputs[number])] = 0
            distinct, counts = np.unique(lengths, return_counts=True)
            for length in distinct[(counts >= FEWEST_STACKED) & (distinct > 0)].tolist():
                alike = np.flatnonzero(lengths == length)
                for rows in np.array_split(alike, ceil(len(alike) / ceil(VALUES_AT_ONCE / length))):
                    self._forecast_stack(model, fits[rows], windows.end[rows], length)

    def _forecast_stack(self, model: Model, fits: Ints, ends: Ints, length: int) -> None:
        """Forecast many windows of one length in one call.

        If anything goes wrong the fits stay pending, so that each gets its own message.
        """
        self._warned.clear()
        started = perf_counter()
        task = self._history.stack(ends, length, self._batch.folds.steps)
        with suppress(Exception):
            forecast = model(task)
            if (seconds := perf_counter() - started) <= self._batch.timeout and not self._warned:
                self._collector.add_stack(fits, task.y, forecast, seconds)

    def _run_jobs(self) -> None:
        batch, heartbeat = self._batch, self._heartbeat
        left = np.flatnonzero(self._collector.pending()[batch.offsets[:-1]])
        first_fits = batch.offsets[left]
        windows = batch.folds[batch.fold[first_fits]]
        columns = left, batch.model[first_fits], windows.start, windows.end, batch.seed[first_fits]
        heartbeat.last_start = last_start = perf_counter() + batch.budget
        jobs = zip(*(column.tolist() for column in columns), strict=True)
        for job, number, start, end, seed in jobs:
            model, started = self._models[number], perf_counter()
            if started > last_start and job > left[0]:
                return
            if number not in self._warm:
                is_ready = self._warm_up(job, number)
                last_start += perf_counter() - started
                heartbeat.last_start, started = last_start, perf_counter()
                if not is_ready:
                    continue
            heartbeat.deadline = started + batch.timeout
            heartbeat.job = job
            if model.panel:
                self._forecast_panel(model, self._inputs[number], batch.fits_of(job))
            else:
                self._forecast_series(model, self._inputs[number], job, start, end, seed, started)

    def _warm_up(self, job: int, number: int) -> bool:
        """Do a model's imports, outside the timeout. If they fail, so does this job."""
        self._heartbeat.last_start = inf
        self._heartbeat.deadline = perf_counter() + WARM_UP_SECONDS
        self._heartbeat.job = job
        try:
            with _loading():
                self._models[number].warm_up()
        except BaseException as error:
            self._fail(self._batch.fits_of(job), self._models[number], error, 0.0)
            return False
        self._warm.add(number)
        return True

    def _forecast_series(
        self,
        model: Model,
        inputs: Inputs,
        fit: int,
        start: int,
        end: int,
        seed: int,
        started: float,
    ) -> None:
        batch, warned = self._batch, self._warned
        warned.clear()
        try:
            if model.builtin:
                if (start, end) != self._shared_window:
                    self._shared_tasks, self._shared_window = {}, (start, end)
                if (task := self._shared_tasks.get(inputs)) is None:
                    task = self._history.task(start, end, batch.folds.steps, seed, inputs)
                    self._shared_tasks[inputs] = task
                forecast = model(task)
            else:
                # A task of its own: even a read-only array can be reshaped in place.
                with _isolated(seed):
                    forecast = model(
                        self._history.task(start, end, batch.folds.steps, seed, inputs)
                    )
            if inputs.aligned:
                forecast = self._history.restore(forecast, start, end, batch.folds.steps, inputs)
        except BaseException as error:
            self._fail(fit, model, error, perf_counter() - started)
            return
        seconds = perf_counter() - started
        if seconds > batch.timeout:  # It ended between two looks of the watchdog.
            self._collector.fail(fit, timed_out(batch.timeout), seconds)
        else:
            self._collector.add(fit, forecast, seconds, tuple(warned))

    def _forecast_panel(self, model: Model, inputs: Inputs, job_fits: Ints) -> None:
        """Call the model at each origin of a job. The series of an origin share its seconds."""
        batch = self._batch
        origins, forecaster = batch.folds.origin[batch.fold[job_fits]], None
        for origin in np.unique(origins).tolist():
            fits, started = job_fits[origins == origin], perf_counter()
            self._heartbeat.deadline = started + batch.timeout
            self._warned.clear()
            seed = int(batch.seed[fits[0]])
            try:
                with _isolated(seed):
                    forecaster = forecaster or model.panel_forecaster()
                    panel = self._history.panel(batch.folds, origin, seed, inputs, batch.cores)
                    answers = forecaster(panel)
            except BaseException as error:
                self._fail(fits, model, error, (perf_counter() - started) / len(fits))
                continue
            seconds = perf_counter() - started
            share = seconds / len(fits)
            if seconds > batch.timeout:
                self._collector.fail(fits, timed_out(batch.timeout), share)
                continue
            for fit, answer in zip(fits.tolist(), answers, strict=True):
                if isinstance(answer, FitError):
                    self._fail(fit, model, answer, share)
                else:
                    fold = batch.fold[fit]
                    window = int(batch.folds.start[fold]), int(batch.folds.end[fold])
                    answer = self._history.restore(answer, *window, batch.folds.steps, inputs)
                    self._collector.add(fit, answer, share, tuple(self._warned))

    def _fail(self, fits: int | Ints, model: Model, error: BaseException, seconds: float) -> None:
        self._collector.fail(fits, raised(error, with_traceback=not model.builtin), seconds)

    def _note_warning(self, message: Any, category: type[Warning], *_: Any, **__: Any) -> None:
        if len(self._warned) < MOST_WARNINGS and not issubclass(category, _ABOUT_CODE):
            self._warned[f"{category.__name__}: {message}"] = None


@contextmanager
def _loading() -> Iterator[None]:
    """Import quietly, and without garbage collection, which is a fifth of an import's time."""
    gc.disable()
    try:
        with warnings.catch_warnings(), np.errstate():
            warnings.simplefilter("ignore")
            yield
    finally:
        gc.freeze()
        gc.enable()


@contextmanager
def _isolated(seed: int) -> Iterator[None]:
    """Run a model with global state that neither depends on earlier fits nor reaches later ones.

    A process that the model forks ends with the call, or it would go on with the batch.
    """
    random.seed(seed)
    np.random.seed(seed)
    worker, status = os.getpid(), 1
    try:
        with warnings.catch_warnings(), np.errstate():
            yield
        status = 0
    except SystemExit as error:
        status = error.code if isinstance(error.code, int) else int(error.code is not None)
        raise
    finally:
        if os.getpid() != worker:
            os._exit(status)


def _hide_from_forks(pipes: list[int], nowhere: int) -> None:
    """Close these pipes in any process that a model forks.

    A model's fork may outlive us, and the driver learns of our death when the pipes close.
    """

    def hide() -> None:
        while pipes:  # Emptied, since a fork's own forks may have other files under these numbers.
            os.dup2(nowhere, pipes.pop())

    if sys.platform != "win32":
        os.register_at_fork(after_in_child=hide)


def _follow_parent(parent: int) -> None:
    """End this process once the driver has ended."""
    while os.getppid() == parent:
        time.sleep(0.5)
    os._exit(1)
