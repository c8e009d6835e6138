"""A user's function of actuals and forecasts, as a metric."""

import os
import sys
import traceback
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager, redirect_stdout
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from bench.core.arrays import Bools, Floats
from bench.core.errors import Location
from bench.core.specs import MetricSpec
from bench.scoring.measures import Cells, Measures, Metric
from bench.scoring.points import Points

CONTRACT = (
    "A metric is a function of two arrays, (actual, forecast), that returns one number, "
    "or NaN where it is undefined."
)


@dataclass(frozen=True, kw_only=True)
class PluginMetric(Metric):
    """The function is called on each series' pooled points, and on each fold's and step's."""

    function: Callable[[Floats, Floats], Any]
    where: Location

    def measure(self, points: Points) -> Measures:
        series, steps, folds = [], [], []
        with _hushed():
            for first, count in zip(points.firsts, points.counts, strict=True):
                rows = slice(first, first + count)
                actual, forecast = points.actual[rows, 0], points.forecast[rows].swapaxes(0, 1)
                about = f"series '{points.dataset.ids[points.folds.series[first]]}'"
                series.append(self.scores(actual, forecast, about))
                folds += [self.scores(actual[i], forecast[:, i]) for i in range(count)]
                by_step = zip(actual.T, np.moveaxis(forecast, 2, 0), strict=True)
                steps.append(np.transpose([self.scores(*pair) for pair in by_step]))
        pooled, by_fold = _cells(series), _cells(folds)
        sums = np.add.reduceat(np.where(by_fold.defined, by_fold.values, 0.0), points.firsts)
        means = sums / np.add.reduceat(by_fold.defined, points.firsts, dtype=int)
        pull = by_fold.values - np.repeat(means, points.counts, axis=0)
        left_out = points.observed[np.repeat(~pooled.defined[:, 0], points.counts)].sum()
        pull = np.where(by_fold.defined, pull, np.nan)
        return Measures(pooled, _cells(steps), by_fold, pull, int(left_out))

    def known(self, points: Points, usable: Bools) -> Floats:
        times, scores = points.folds.test_rows, []
        with _hushed():
            for fold, first in enumerate(np.repeat(points.firsts, points.counts)):
                past = slice(first, fold)
                seen = usable[past, None] & (times[past] < points.folds.end[fold])
                actual = np.where(seen, points.actual[past, 0], np.nan)
                scores.append(self.scores(actual, points.forecast[past].swapaxes(0, 1)))
        return np.array(scores)

    def scores(self, actual: Floats, forecasts: Floats, about: str = "") -> list[float]:
        """Each model's score on the observed points.

        A failure on a whole series, which `about` names, stops the run. On a part of one it is
        NaN, since many a sound metric needs more points than a step or a fold has.
        """
        seen = ~np.isnan(actual)
        try:
            if seen.any():
                # Indexing copies, so the function cannot change what the next call gets.
                return [_number(self.function(actual[seen], row[seen])) for row in forecasts]
        except (Exception, SystemExit) as error:
            if about:
                cause = f"the metric '{self.name}' failed on {about}: {_describe(error)}"
                raise self.where.error(f"{cause}. {CONTRACT}") from error
        return [np.nan] * len(forecasts)


def plugin_metric(source: Any, spec: MetricSpec, name: str = "") -> PluginMetric:
    """Load a reference or take a function, and try it once, so that a fault shows before a run."""
    function = source
    if isinstance(source, str):
        from bench.models.external.plugins import load_object

        function = load_object(source, spec.base, spec.where)
        name = name or source.rpartition(":")[2]
    if not callable(function) or isinstance(function, type):
        raise spec.where.error(f"the metric {source!r} is not a function. {CONTRACT}")
    named = function if hasattr(function, "__name__") else getattr(function, "func", function)
    name = name or getattr(named, "__name__", type(named).__name__).strip("<>")
    metric = PluginMetric(name=name, function=function, where=spec.where)
    actual = 20 + np.arange(24, dtype=np.float64) % 7
    with _hushed():
        metric.scores(actual, np.roll(actual, 1)[None], "a made-up series")
    return metric


def _cells(scores: list[Any]) -> Cells:
    """An infinite score counts against its model, unless every model has one."""
    values = np.array(scores, dtype=float)
    undefined = np.isnan(values).any(axis=1) | np.isinf(values).all(axis=1)
    return Cells(values, ~undefined[:, None])


def _number(result: Any) -> float:
    if np.ndim(result) or result is None or isinstance(result, str):
        raise TypeError(f"it returned a {type(result).__name__}, not a number")
    return float(result)


def _describe(error: BaseException) -> str:
    ours = str(Path(__file__).parent.parent) + os.sep
    stack = traceback.extract_tb(error.__traceback__)
    frames = [frame for frame in stack if not frame.filename.startswith(ours)]
    place = f" ({frames[0].filename}, line {frames[0].lineno})" if frames else ""
    return f"{type(error).__name__}: {error}{place}"


@contextmanager
def _hushed() -> Iterator[None]:
    """Keep a function's prints out of the tables on stdout, and its warnings from repeating."""
    with redirect_stdout(sys.stderr), warnings.catch_warnings(action="ignore"):
        yield
