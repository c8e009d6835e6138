"""The built-in metrics, and the names in a config that stand for metrics.

MASE is from Hyndman and Koehler (2006), RMSSE from the M5 competition, and the interval score
from Gneiting and Raftery (2007), scaled as in M4.
"""

import re
from collections.abc import Sequence
from functools import partial
from importlib.metadata import entry_points

import numpy as np

from bench.core.arrays import Bools, Floats
from bench.core.errors import suggest
from bench.core.specs import MetricSpec
from bench.scoring.measures import Metric, PooledMetric
from bench.scoring.metric_plugins import plugin_metric
from bench.scoring.points import Points

PLUGIN_GROUP = "forebench.metrics"
LABEL_COLUMNS = frozenset(
    {"dataset", "series", "model", "step", "origin", "cutoff", "rank"}
    | {"skill", "tied_with_best", "folds", "failed", "note"}
)
"""The columns that stand beside the metrics in the tables."""
FLAT = ("point after a flat history", "points after a flat history")
INTERVAL_METRICS = {
    "coverage_80": "Percent of actuals inside the interval; one for each of `levels`",
    "msis_80": "Mean scaled interval score (width plus misses); one for each of `levels`",
    "pinball": "Scaled pinball loss, averaged over the bounds of all `levels`",
}


def _has_scale(points: Points) -> Bools:
    return points.naive_mae > 0


def _symmetric_percent(points: Points) -> Floats:
    total = np.abs(points.actual) + np.abs(points.forecast)
    return 200 * np.divide(points.size, total, out=np.zeros_like(total), where=total != 0)


def _covered(points: Points, index: int) -> Floats:
    lower, upper = points.lower[:, :, index], points.upper[:, :, index]
    inside = (lower <= points.actual) & (points.actual <= upper)
    return np.where(np.isnan(lower) | np.isnan(upper), np.nan, 100.0 * inside)


def _interval_score(points: Points, index: int, level: float) -> Floats:
    lower, upper = points.lower[:, :, index], points.upper[:, :, index]
    miss = np.maximum(lower - points.actual, 0) + np.maximum(points.actual - upper, 0)
    return (upper - lower + 2 / (1 - level / 100) * miss) / points.naive_mae


def _pinball(points: Points, levels: Sequence[float]) -> Floats:
    """The losses of an interval's two bounds add up to alpha / 2 times its interval score."""
    means = [(1 - at / 100) / 4 * _interval_score(points, i, at) for i, at in enumerate(levels)]
    return np.mean(means, axis=0)


POINT_METRICS = (
    PooledMetric(
        name="mase",
        description="Mean absolute error over the in-sample seasonal naive's",
        loss=lambda points: points.size / points.naive_mae,
        weight=_has_scale,
        undefined_at=FLAT,
    ),
    PooledMetric(name="mae", description="Mean absolute error", loss=lambda points: points.size),
    PooledMetric(
        name="rmse",
        description="Root mean squared error",
        loss=lambda points: points.error**2,
        root=True,
    ),
    PooledMetric(
        name="mape",
        description="Mean absolute percentage error, without zero actuals",
        loss=lambda points: points.size * (100 / np.abs(points.actual)),
        weight=lambda points: points.actual != 0,
        undefined_at=("zero actual", "zero actuals"),
    ),
    PooledMetric(
        name="smape", description="Symmetric MAPE, from 0 to 200", loss=_symmetric_percent
    ),
    PooledMetric(name="mse", description="Mean squared error", loss=lambda points: points.error**2),
    PooledMetric(
        name="me",
        description="Mean error, actual minus forecast; ranks by its size",
        loss=lambda points: points.error,
        target=0.0,
    ),
    PooledMetric(
        name="wape",
        description="Sum of absolute errors, in percent of the sum of absolute actuals",
        loss=lambda points: 100 * points.size,
        weight=lambda points: np.abs(points.actual),
        keeps_weightless=True,
        undefined_at=("point of a series of zero actuals", "points of series of zero actuals"),
    ),
    PooledMetric(
        name="rmsse",
        description="Root mean squared error over the in-sample seasonal naive's",
        loss=lambda points: points.error**2 / points.naive_mse,
        weight=lambda points: points.naive_mse > 0,
        root=True,
        undefined_at=FLAT,
    ),
)


def builtin_metrics(levels: Sequence[float]) -> dict[str, Metric]:
    """Every built-in metric that a run with these levels can have, by name."""
    metrics: list[Metric] = list(POINT_METRICS)
    scaled = partial(PooledMetric, weight=_has_scale, needs_intervals=True, undefined_at=FLAT)
    for index, level in enumerate(levels):
        coverage = PooledMetric(
            name=f"coverage_{level:g}",
            loss=partial(_covered, index=index),
            target=level,
            needs_intervals=True,
        )
        score = partial(_interval_score, index=index, level=level)
        metrics += [coverage, scaled(name=f"msis_{level:g}", loss=score)]
    if levels:
        metrics.append(scaled(name="pinball", loss=partial(_pinball, levels=levels)))
    return {metric.name: metric for metric in metrics}


def level_in(name: str) -> float | None:
    """The 80 of `coverage_80` or `msis_80`."""
    match = re.fullmatch(r"(?:coverage|msis)_(\d+(?:\.\d+)?)", name)
    return float(match[1]) if match else None


def builtin_named(name: str) -> Metric | None:
    """The built-in metric behind a leaderboard's column."""
    return builtin_metrics([level_in(name) or 80]).get(name)


def list_metrics() -> dict[str, str]:
    """Each metric's name and description, installed plugins included."""
    installed = {point.name: f"Plugin: {point.value}" for point in entry_points(group=PLUGIN_GROUP)}
    builtin = {metric.name: metric.description for metric in POINT_METRICS} | INTERVAL_METRICS
    return builtin | {name: text for name, text in installed.items() if name not in builtin}


def resolve_metrics(specs: Sequence[MetricSpec], levels: Sequence[float]) -> tuple[Metric, ...]:
    """The metrics asked for, then coverage and MSIS at each level. The first one ranks."""
    builtin = builtin_metrics(levels)
    metrics: dict[str, Metric] = {}
    for spec in specs:
        metric = _resolve(spec, builtin)
        if metric.name in metrics:
            raise spec.where.error(
                f"two metrics are called '{metric.name}'. Remove or rename one of them."
            )
        metrics[metric.name] = metric
    unasked = {name: metric for name, metric in builtin.items() if level_in(name) is not None}
    return tuple((metrics | unasked).values())


def _resolve(spec: MetricSpec, builtin: dict[str, Metric]) -> Metric:
    reference = spec.metric
    if isinstance(reference, str) and ":" not in reference:
        if reference.lower() in builtin:
            return builtin[reference.lower()]
        return _installed(spec, builtin)
    metric = plugin_metric(reference, spec)
    if metric.name in {*builtin, *INTERVAL_METRICS, *LABEL_COLUMNS} or level_in(metric.name):
        raise spec.where.error(
            f"'{metric.name}' is the name of a built-in metric or column, so a plugin cannot "
            f"have it. Rename the function, say to 'my_{metric.name}'."
        )
    return metric


def _installed(spec: MetricSpec, builtin: dict[str, Metric]) -> Metric:
    name = spec.metric
    level = level_in(name)
    if level is not None or name == "pinball":
        raise spec.where.error(
            f"the metric '{name}' scores prediction intervals that this config does not ask for. "
            f"Add {level or 80:g} to `levels`, as in `levels: [{level or 80:g}]`."
        )
    installed = {point.name: point.value for point in entry_points(group=PLUGIN_GROUP)}
    if name not in installed.keys() - LABEL_COLUMNS:
        raise spec.where.error(f"unknown metric '{name}'. {suggest(name, [*builtin, *installed])}")
    return plugin_metric(installed[name], spec, name)
