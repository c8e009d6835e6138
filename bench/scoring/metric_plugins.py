"""A user's function of actuals and forecasts, as a metric."""

import inspect
import sys
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager, redirect_stdout
from dataclasses import dataclass
from typing import Any

import numpy as np

from bench.core.arrays import Bools, Floats
from bench.core.dataset import Dataset, Folds
from bench.core.errors import Location
from bench.core.specs import MetricSpec
from bench.core.tracebacks import describe_error, error_frames, trimmed_traceback
from bench.scoring.measures import Measures, Metric, Terms
from bench.scoring.points import Points
from bench.scoring.references import fallback, training_values

CONTRACT = (
    "A metric is a function of two arrays, (actual, forecast), that returns one number, "
    "or NaN where it is undefined. It may also have parameters named train, season and quantiles."
)
EXTRAS = ("train", "season", "quantiles")
"""What a function is also given, if it has a parameter of that name."""


@dataclass(frozen=True, kw_only=True)
class PluginMetric(Metric):
    """The function is called on each series' points, and on each fold's, step's and subperiod's.

    So that no model's score depends on another's, the seasonal naive forecast decides where the
    metric is defined, and its score stands in where the function gives NaN for a model.
    """

    function: Callable[..., Any]
    extras: tuple[str, ...]
    where: Location
    thread_safe = False

    def measure(self, points: Points) -> Measures:
        points = points.followed_by(points.seasonal_naive)
        steps = np.eye(points.folds.horizon, dtype=bool)
        counts = points.count_by_subperiod(points.observed[:, 0])
        by_series, by_fold, by_step, by_subperiod = [], [], [], []
        with _quiet():
            for first, count in zip(points.first_folds, points.fold_counts, strict=True):
                own = slice(first, first + count)
                by_series.append(self._scores(points, own, strict=True))
                by_fold += [self._scores(points, slice(i, i + 1)) for i in range(first, own.stop)]
                by_step.append([self._scores(points, own, step) for step in steps])
                parts = points.subperiod[own] == np.arange(counts.shape[-1])[:, None, None]
                by_subperiod.append([self._scores(points, own, part) for part in parts])
        series, folds, of_steps = _terms(by_series), _terms(by_fold), _terms(by_step)
        for probability in self.probabilities:
            # Nothing stands in for quantiles that a model does not give.
            absent = np.isnan(points.quantile(probability)[:, :-1]).any(axis=(0, 2))
            series.numerator[:, absent] = folds.numerator[:, absent] = np.nan
        subperiods = _influence(
            np.array(by_series), np.array(by_step), np.array(by_subperiod), counts
        )
        left_out = points.observed.sum(axis=(1, 2)) * ~points.repeat_by_fold(series.defined)
        return Measures(series, folds, subperiods, of_steps.total(), left_out)

    def running(self, points: Points, usable: Bools) -> Floats:
        rows, scores = points.folds.test_rows, []
        with _quiet():
            for fold, first in enumerate(points.repeat_by_fold(points.first_folds)):
                earlier = slice(first, fold)
                known = usable[earlier, None] & (rows[earlier] < points.folds.end[fold])
                scores.append(self._scores(points, earlier, known))
        return np.array(scores)

    def try_once(self) -> None:
        """Call the function on a made-up series, so that a fault in it shows before a run."""
        values, zero = 20 + np.arange(48.0) % 7, np.zeros(1, np.int64)
        dataset = Dataset("", np.array([""], object), np.array([0, 48]), values, np.arange(48))
        folds = Folds(zero, zero, zero + 24, horizon=24, origin=zero)
        point, quantiles = fallback(dataset, folds, self.probabilities)
        points = Points(dataset, folds, point[:, None], self.probabilities, quantiles[:, None])
        with _quiet():
            self._scores(points, slice(0, 1), strict=True)

    def _scores(
        self, points: Points, folds: slice, wanted: Bools | bool = True, strict: bool = False
    ) -> Floats:
        """Each model's score on the observed and `wanted` points of some folds of one series.

        If the function raises on a whole series (`strict`), the run stops. On part of one the
        score is NaN, since many a sound metric needs more points than a step or a fold has.
        """
        kept = points.observed[folds, 0] & wanted
        scores = np.full(points.forecast.shape[1], np.nan)
        for model in range(len(scores) if kept.any() else 0):
            try:
                scores[model] = self._score_of_model(points, folds, model, kept)
            except (Exception, SystemExit) as error:
                if strict:
                    name = points.dataset.ids[points.folds.series[folds.start]]
                    raise self._failure(name, error) from error
        return scores

    def _score_of_model(self, points: Points, folds: slice, model: int, kept: Bools) -> float:
        """One model's score on the `kept` points.

        Each fold has training values of its own, so a function that asks for them is called on
        each, and its scores are averaged by the folds' numbers of points, as MASE's are.
        """
        if "train" not in self.extras:
            return self._call(points, folds, model, kept)
        counts, scores = kept.sum(axis=1), np.full(len(kept), np.nan)
        for place in np.flatnonzero(counts):
            fold = folds.start + place
            scores[place] = self._call(points, slice(fold, fold + 1), model, kept[place, None])
        return float(np.average(scores[counts > 0], weights=counts[counts > 0]))

    def _call(self, points: Points, folds: slice, model: int, kept: Bools) -> float:
        """The plugin's score for one model on these folds.

        Every array is a copy, so the function cannot change what the next call gets.
        """
        quantiles = {p: points.quantile(p)[folds, model][kept] for p in self.probabilities}
        if any(np.isnan(values).any() for values in quantiles.values()):
            return np.nan
        extras: dict[str, Any] = {"season": points.dataset.season, "quantiles": quantiles}
        if "train" in self.extras:
            start, end = points.folds.start[folds.start], points.folds.end[folds.start]
            extras["train"] = training_values(points.dataset, start, end).copy()
        pair = points.actual[folds, 0][kept], points.forecast[folds, model][kept]
        return _number(self.function(*pair, **{name: extras[name] for name in self.extras}))

    def _failure(self, series: str, error: BaseException) -> Exception:
        place = f"series '{series}'" if series else "a made-up series"
        frames = trimmed_traceback(error_frames(error))
        return self.where.error(
            f"the metric '{self.name}' failed on {place}: {describe_error(error)}. "
            f"{CONTRACT}{frames}"
        )


def plugin_metric(
    source: Any, spec: MetricSpec, quantiles: tuple[float, ...], name: str = ""
) -> PluginMetric:
    """The metric behind a reference such as `file.py:name`, or behind a function."""
    function = source
    if isinstance(source, str):
        from bench.models.external.plugins import load_object

        function = load_object(source, spec.base, spec.where)
        name = name or source.rpartition(":")[2]
    if not callable(function) or isinstance(function, type):
        raise spec.where.error(f"the metric {source!r} is not a function. {CONTRACT}")
    named = function if hasattr(function, "__name__") else getattr(function, "func", function)
    name = name or getattr(named, "__name__", type(named).__name__).strip("<>")
    extras = _extras_asked_for(function)
    metric = PluginMetric(
        name=name,
        function=function,
        extras=extras,
        probabilities=quantiles if "quantiles" in extras else (),
        where=spec.where,
    )
    metric.try_once()
    return metric


def _extras_asked_for(function: Callable[..., Any]) -> tuple[str, ...]:
    try:
        parameters = list(inspect.signature(function).parameters)[2:]
    except ValueError:  # a compiled function may have no signature
        return ()
    bound = getattr(function, "keywords", {})
    return tuple(name for name in EXTRAS if name in parameters and name not in bound)


def _terms(scores: list[Any]) -> Terms:
    """The terms of scores whose last axis has each model's and then the seasonal naive's."""
    models, reference = np.split(np.array(scores), [-1], axis=-1)
    return Terms.of_scores(np.where(np.isnan(models), reference, models), np.isfinite(reference))


def _influence(series: Floats, steps: Floats, subperiods: Floats, counts: Floats) -> Terms:
    """How far each subperiod moves its series' score. `counts` is (series, steps, subperiods).

    The function is opaque, so it is taken to act as a mean over points does: a subperiod's score
    is set against those of its steps, weighted by its points at each. The influence is NaN on a
    series that has a score, but under two subperiods with one.
    """
    shares = counts / np.maximum(counts.sum(axis=(1, 2), keepdims=True), 1)
    of_steps = _deviations(series, steps, shares.sum(axis=2))
    of_subperiods = _deviations(series, subperiods, shares.sum(axis=1))
    influence = shares.sum(axis=1)[..., None] * of_subperiods - shares.swapaxes(1, 2) @ of_steps
    influence[np.isfinite(subperiods[..., -1]).sum(axis=1) < 2] = np.nan
    influence[~np.isfinite(series[:, -1])] = 0.0
    return Terms.of_changes(influence.swapaxes(1, 2))


def _deviations(series: Floats, parts: Floats, shares: Floats) -> Floats:
    """(series, parts, models): each part's score less their mean, on the scale of the series'.

    The scale differs for a function such as a total cost, which is smaller on part of a series.
    """
    reference = parts[..., -1:]
    weights = np.where(np.isfinite(reference), shares[..., None], 0.0)
    scores = np.where(weights > 0, np.where(np.isnan(parts), reference, parts), 0.0)
    means = (weights * scores).sum(axis=1) / weights.sum(axis=1)
    scale = np.nan_to_num(series / means, nan=1.0).clip(1, parts.shape[1])
    return np.where(weights > 0, scale[:, None] * (scores - means[:, None]), 0.0)[..., :-1]


def _number(result: Any) -> float:
    if np.ndim(result) or result is None or isinstance(result, str):
        raise TypeError(f"it returned a {type(result).__name__}, not a number")
    return float(result)


@contextmanager
def _quiet() -> Iterator[None]:
    """Keep a function's prints out of the tables on stdout, and its warnings from repeating."""
    with redirect_stdout(sys.stderr), warnings.catch_warnings(action="ignore"):
        yield
