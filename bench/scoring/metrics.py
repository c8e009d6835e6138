"""The built-in metrics, and the names in a config that stand for metrics.

A new built-in metric is one more entry in `POINT_METRICS`, or in `builtin_metrics` if it scores
quantiles. MASE is from Hyndman and Koehler (2006), RMSSE from the M5 competition, and the interval
score from Gneiting and Raftery (2007), scaled as in M4.
"""

import re
from collections.abc import Sequence
from dataclasses import replace
from functools import cache, partial
from importlib.metadata import entry_points

import numpy as np

from bench.core.arrays import Bools, Floats
from bench.core.contract import all_quantiles, bounds_of
from bench.core.errors import suggest
from bench.core.specs import MetricSpec
from bench.scoring.measures import Metric, PointMetric, RelativeMetric
from bench.scoring.metric_plugins import plugin_metric
from bench.scoring.points import Points

PLUGIN_GROUP = "forebench.metrics"
LABEL_COLUMNS = frozenset(
    {"dataset", "series", "model", "step", "origin", "cutoff", "rank"}
    | {"skill", "tied_with_best", "folds", "failed", "note"}
)
"""The columns that stand beside the metrics in the tables."""
FLAT_HISTORY = ("point after a flat history", "points after a flat history")
QUANTILE_METRICS = {
    "coverage_80": "Percent of actuals inside the interval; one for each of `levels`",
    "msis_80": "Mean scaled interval score (width plus misses); one for each of `levels`",
    "pinball": "Scaled pinball loss, averaged over the bounds of all `levels`",
    "sql": "Scaled quantile loss: twice the mean pinball loss, over MASE's scale",
    "wql": "Weighted quantile loss: twice the total pinball loss, over the total of actuals",
}
DECILES = (0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9)
"""The quantiles that a metric scores where the config names none."""
OUTLYING = 5.0
"""A scaled error this many times the usual shows that a series has left its history behind."""


def _has_scale(points: Points) -> Bools:
    return points.scale > 0


def _symmetric_percent_error(points: Points) -> Floats:
    total = np.abs(points.actual) + np.abs(points.forecast)
    return 200 * np.divide(points.absolute_error, total, out=np.zeros_like(total), where=total != 0)


def _percent_covered(points: Points, level: float) -> Floats:
    lower, upper = map(points.quantile, bounds_of(level))
    inside = (lower <= points.actual) & (points.actual <= upper)
    return np.where(np.isnan(lower) | np.isnan(upper), np.nan, 100.0 * inside)


def _scaled_interval_score(points: Points, level: float) -> Floats:
    """The width, plus 2 / alpha times the distance from the interval to an actual outside it."""
    lower, upper = map(points.quantile, bounds_of(level))
    outside = np.maximum(lower - points.actual, 0) + np.maximum(points.actual - upper, 0)
    return (upper - lower + 2 / (1 - level / 100) * outside) / points.scale


def _pinball_loss(points: Points, probabilities: Sequence[float]) -> Floats:
    """The mean over these quantiles q of max(q e, (q - 1) e), where e = actual - quantile."""
    total = np.zeros(points.forecast.shape)
    for probability in probabilities:
        error = points.actual - points.quantile(probability)
        total += np.maximum(probability * error, (probability - 1) * error)
    return total / len(probabilities)


def _scaled_squared_error(points: Points) -> Floats:
    return points.error**2 / points.squared_scale


def _has_squared_scale(points: Points) -> Bools:
    return points.squared_scale > 0


def outlying_score(metric: Metric) -> float:
    """OUTLYING in the unit of a scaled metric."""
    return OUTLYING**2 if metric.is_squared else OUTLYING


def _keeps_to_its_scale(metric: PointMetric, points: Points) -> Bools:
    """Whether `metric` counts a point, in a series whose seasonal naive score is not outlying."""
    counted = points.observed & (metric.weight(points) > 0)
    if not points.hindsight:
        return counted
    losses = np.where(counted, metric.loss(points.seasonal_naive), 0.0)
    total = points.sum_by_series(losses.sum(axis=2))
    within = total <= outlying_score(metric) * points.sum_by_series(counted.sum(axis=2))
    return np.asarray(counted & points.repeat_by_fold(within)[..., None])


def _trimmed(metric: PointMetric) -> PointMetric:
    """A scaled metric without the series on which the seasonal naive's score is outlying."""
    return replace(
        metric,
        name=f"trimmed_{metric.name}",
        description=f"{metric.name.upper()} without the series that leave the scale of their "
        "history far behind",
        weight=partial(_keeps_to_its_scale, metric),
        undefined_at=("point far off its history's scale", "points far off their history's scale"),
    )


def _size_of_actual(points: Points) -> Floats:
    return np.abs(points.actual)


_pooled = partial(
    PointMetric, weight=_size_of_actual, average="pooled", ratio_of_totals=True, weighted=True
)
MASE = PointMetric(
    name="mase",
    description="Mean absolute error over the in-sample seasonal naive's",
    loss=lambda points: points.absolute_error / points.scale,
    weight=_has_scale,
    undefined_at=FLAT_HISTORY,
)
MSSE = PointMetric(
    name="msse",
    description="Mean squared error over the in-sample seasonal naive's",
    loss=_scaled_squared_error,
    weight=_has_squared_scale,
    is_squared=True,
    undefined_at=FLAT_HISTORY,
)
SMAPE = PointMetric(
    name="smape",
    description="Symmetric MAPE, from 0 to 200",
    loss=_symmetric_percent_error,
    unit="percent",
)
POINT_METRICS = (
    MASE,
    PointMetric(
        name="mae", description="Mean absolute error", loss=lambda points: points.absolute_error
    ),
    PointMetric(
        name="rmse",
        description="Root mean squared error",
        loss=lambda points: points.error**2,
        average="mean of roots",
    ),
    PointMetric(
        name="mape",
        description="Mean absolute percentage error, without zero actuals",
        loss=lambda points: points.absolute_error * (100 / np.abs(points.actual)),
        weight=lambda points: points.actual != 0,
        undefined_at=("zero actual", "zero actuals"),
        unit="percent",
    ),
    SMAPE,
    PointMetric(
        name="mse",
        description="Mean squared error",
        loss=lambda points: points.error**2,
        is_squared=True,
    ),
    PointMetric(
        name="me",
        description="Mean error, actual minus forecast; ranks by its size",
        loss=lambda points: points.error,
        target=0.0,
    ),
    _pooled(
        name="wape",
        description="Total absolute error, in percent of the total of absolute actuals",
        loss=lambda points: 100 * points.absolute_error,
        unit="percent",
    ),
    _pooled(
        name="bias",
        description="Total forecast minus total actual, in percent of the total of absolute "
        "actuals; ranks by its size",
        loss=lambda points: -100 * points.error,
        target=0.0,
        unit="signed",
    ),
    PointMetric(
        name="rmsse",
        description="Root mean squared error over the in-sample seasonal naive's",
        loss=_scaled_squared_error,
        weight=_has_squared_scale,
        average="mean of roots",
        undefined_at=FLAT_HISTORY,
    ),
    MSSE,
    _trimmed(MASE),
    _trimmed(MSSE),
    PointMetric(
        name="rel_mae",
        description="Geometric mean of each series' MAE over the seasonal naive's",
        loss=lambda points: points.absolute_error,
        weight=lambda points: points.seasonal_naive.absolute_error,
        average="geometric mean",
        ratio_of_totals=True,
        undefined_at=(
            "point of a series that the seasonal naive forecasts exactly",
            "points of series that the seasonal naive forecasts exactly",
        ),
    ),
    RelativeMetric(
        name="owa",
        description="M4's overall weighted average: sMAPE and MASE, each over Naive2's",
        parts=(SMAPE, MASE),
        reference=lambda points: points.naive2,
        undefined_at=FLAT_HISTORY,
    ),
)


def builtin_metrics(
    levels: Sequence[float] = (), quantiles: Sequence[float] = ()
) -> dict[str, Metric]:
    """Every built-in metric that a run with these levels and quantiles can have, by name."""
    metrics: list[Metric] = list(POINT_METRICS)
    scaled = partial(PointMetric, weight=_has_scale, undefined_at=FLAT_HISTORY)
    for level in levels:
        metrics += [
            PointMetric(
                name=f"coverage_{level:g}",
                description=f"Percentage of actuals inside the {level:g}% interval",
                loss=partial(_percent_covered, level=level),
                target=level,
                unit="percent",
                probabilities=bounds_of(level),
            ),
            scaled(
                name=f"msis_{level:g}",
                description=f"Mean scaled interval score: the {level:g}% interval's width plus "
                "its misses",
                loss=partial(_scaled_interval_score, level=level),
                probabilities=bounds_of(level),
            ),
        ]
    if bounds := all_quantiles(levels):
        metrics.append(
            scaled(
                name="pinball",
                description="Scaled pinball loss, averaged over the bounds of all intervals",
                loss=lambda points: _pinball_loss(points, bounds) / points.scale,
                probabilities=bounds,
            )
        )
    if named := tuple(quantiles):
        metrics += [
            scaled(
                name="sql",
                description=QUANTILE_METRICS["sql"],
                loss=lambda points: 2 * _pinball_loss(points, named) / points.scale,
                probabilities=named,
            ),
            _pooled(
                name="wql",
                description=QUANTILE_METRICS["wql"],
                loss=lambda points: 2 * _pinball_loss(points, named),
                probabilities=named,
            ),
        ]
    return {metric.name: metric for metric in metrics}


def level_in(name: str) -> float | None:
    """The 80 of `coverage_80` or `msis_80`."""
    match = re.fullmatch(r"(?:coverage|msis)_(\d+(?:\.\d+)?)", name)
    return float(match[1]) if match else None


@cache
def builtin_named(name: str) -> Metric | None:
    """The built-in metric behind a leaderboard's column."""
    return builtin_metrics([level_in(name) or 80], DECILES).get(name)


def list_metrics() -> dict[str, str]:
    """Each metric's name and description, installed plugins included."""
    installed = {point.name: f"Plugin: {point.value}" for point in entry_points(group=PLUGIN_GROUP)}
    builtin = {metric.name: metric.description for metric in POINT_METRICS} | QUANTILE_METRICS
    return builtin | {name: text for name, text in installed.items() if name not in builtin}


def resolve_metrics(
    specs: Sequence[MetricSpec], levels: Sequence[float], quantiles: Sequence[float] = ()
) -> tuple[Metric, ...]:
    """The metrics asked for, then coverage and MSIS at each level, and `sql` given quantiles."""
    stated, quantiles = bool(quantiles), tuple(quantiles) or DECILES
    builtin = builtin_metrics(levels, quantiles)
    metrics: dict[str, Metric] = {}
    for spec in specs:
        metric = _resolve(spec, builtin, quantiles)
        if metric.name in metrics:
            raise spec.where.error(
                f"two metrics are called '{metric.name}'. Remove or rename one of them."
            )
        metrics[metric.name] = metric
    unasked = {name: metric for name, metric in builtin.items() if level_in(name) is not None}
    if stated and "wql" not in metrics:
        unasked["sql"] = builtin["sql"]
    return tuple((metrics | unasked).values())


def quantiles_to_forecast(
    metrics: Sequence[Metric], quantiles: tuple[float, ...]
) -> tuple[float, ...]:
    """The config's quantiles; or if it has none, the deciles where a metric scores those."""
    return quantiles or (DECILES if any(m.probabilities == DECILES for m in metrics) else ())


def _resolve(spec: MetricSpec, builtin: dict[str, Metric], quantiles: tuple[float, ...]) -> Metric:
    """The built-in or installed metric of this name, or the plugin behind a reference."""
    reference = spec.metric
    if isinstance(reference, str) and ":" not in reference:
        if reference.lower() in builtin:
            return builtin[reference.lower()]
        return _installed(spec, builtin, quantiles)
    metric = plugin_metric(reference, spec, quantiles)
    if metric.name in {*builtin, *QUANTILE_METRICS, *LABEL_COLUMNS} or level_in(metric.name):
        raise spec.where.error(
            f"'{metric.name}' is the name of a built-in metric or column, so a plugin cannot "
            f"have it. Rename the function, say to 'my_{metric.name}'."
        )
    return metric


def _installed(
    spec: MetricSpec, builtin: dict[str, Metric], quantiles: tuple[float, ...]
) -> Metric:
    """The metric that a package registers under this name, which no built-in one has."""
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
    return plugin_metric(installed[name], spec, quantiles, name)
