"""The loop that a worker runs over a batch."""

import gc
import os
import random
import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from math import inf
from time import perf_counter
from typing import Any

import numpy as np

from bench.core.contract import Forecast, Task
from bench.core.results import Status
from bench.models.model import Model
from bench.runner import messages
from bench.runner.answers import Answers
from bench.runner.batch import Batch, Outcomes
from bench.runner.marker import DEADLINE, FIT, LAST_CALL, clear
from bench.runner.tasks import TaskMaker

WARM_UP_SECONDS = 900.0
"""Imports and compiling are not a fit's time, but an import that hangs must end too."""
MOST_WARNINGS = 10
_ABOUT_CODE = (ResourceWarning, ImportWarning, PendingDeprecationWarning)


class Fitter:
    """Keeps a worker's models, warm, from batch to batch."""

    def __init__(self, marker: "memoryview[float]") -> None:
        self._marker = marker
        self._warm: set[int] = set()
        self._warned: dict[str, None] = {}

    def run(self, batch: Batch, models: Mapping[int, Model]) -> Outcomes:
        answers = Answers(batch)
        with warnings.catch_warnings():
            warnings.resetwarnings()
            warnings.simplefilter("always")
            warnings.showwarning = self._note_warning
            self._fit_each(batch, models, answers)
        clear(self._marker)
        return answers.finish()

    def _fit_each(self, batch: Batch, models: Mapping[int, Model], answers: Answers) -> None:
        marker, warned, timeout = self._marker, self._warned, batch.timeout
        maker = TaskMaker(batch.windows, batch.levels)
        shared: dict[bool, Task] = {}
        regressed, shared_window = batch.windows.regressors is not None, -1
        marker[LAST_CALL] = last_call = perf_counter() + batch.budget
        fits = zip(batch.window.tolist(), batch.model.tolist(), batch.seed.tolist(), strict=True)
        for fit, (window, number, seed) in enumerate(fits):
            model, started = models[number], perf_counter()
            if started > last_call and fit:
                return
            try:
                if number not in self._warm:
                    self._warm_up(fit, number, model)
                    last_call += perf_counter() - started
                    marker[LAST_CALL], started = last_call, perf_counter()
                marker[DEADLINE] = started + timeout
                marker[FIT] = fit
                warned.clear()
                with_regressors = regressed and model.uses_regressors
                if not model.builtin:
                    # A task of its own: even a read-only array can be reshaped in place.
                    forecast = _call_foreign(model, maker.make(window, seed, with_regressors))
                else:
                    if window != shared_window:
                        shared, shared_window = {}, window
                    if with_regressors not in shared:
                        shared[with_regressors] = maker.make(window, seed, with_regressors)
                    forecast = model(shared[with_regressors])
            except BaseException as error:
                status = Status.CRASH if isinstance(error, SystemExit) else Status.ERROR
                message = messages.raised(error, with_traceback=not model.builtin)
                answers.fail(fit, status, message, perf_counter() - started)
                continue
            seconds = perf_counter() - started
            if seconds > timeout:  # It ended between two looks of the watchdog.
                answers.fail(fit, Status.TIMEOUT, messages.timed_out(timeout), seconds)
            else:
                answers.add(fit, forecast, seconds, tuple(warned))

    def _warm_up(self, fit: int, number: int, model: Model) -> None:
        self._marker[LAST_CALL] = inf
        self._marker[DEADLINE] = perf_counter() + WARM_UP_SECONDS
        self._marker[FIT] = fit
        with loading():
            model.warm_up()
        self._warm.add(number)

    def _note_warning(self, message: Any, category: type[Warning], *_: Any, **__: Any) -> None:
        if len(self._warned) < MOST_WARNINGS and not issubclass(category, _ABOUT_CODE):
            self._warned[f"{category.__name__}: {message}"] = None


@contextmanager
def loading() -> Iterator[None]:
    """What an import builds is no garbage, and collecting it is a fifth of the import's time."""
    gc.disable()
    try:
        with warnings.catch_warnings(), np.errstate():
            warnings.simplefilter("ignore")
            yield
    finally:
        gc.freeze()
        gc.enable()


def _call_foreign(model: Model, task: Task) -> Forecast:
    """With global state that neither depends on the fits before nor reaches those after."""
    random.seed(task.seed)
    np.random.seed(task.seed)
    with warnings.catch_warnings(), np.errstate(), _ending_forks():
        return model(task)


@contextmanager
def _ending_forks() -> Iterator[None]:
    """A process that a model forks ends with the model's call, or it would go on with the batch."""
    worker, status = os.getpid(), 1
    try:
        yield
        status = 0
    except SystemExit as error:
        status = error.code if isinstance(error.code, int) else int(error.code is not None)
        raise
    finally:
        if os.getpid() != worker:
            os._exit(status)
