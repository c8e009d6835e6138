"""Fits `boosted` to a panel and forecasts from it, in memory that does not grow with the panel."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from math import ceil, sqrt
from typing import Any

import numpy as np
from sklearn.ensemble import HistGradientBoostingRegressor

from bench.core.arrays import Bools, Floats, Ints
from bench.core.contract import Forecast, Panel
from bench.core.demand import has_intermittent_demand
from bench.core.errors import FitError
from bench.core.text import plural
from bench.models.boosted.examples import Origins, Stack
from bench.models.boosted.features import Feature, FeatureSet, attribute_features
from bench.models.boosted.linear import Autoregression, fit_autoregression
from bench.models.intermittent import demand_quantiles

LEAST_EXAMPLES = 50
MOST_VALUES = 2_000_000
"""A larger panel is learned from a random sample of its series."""
MOST_ORIGINS, MOST_TARGETS = 20_000, 4_000_000
ROWS = 40_000
"""How many pairs of a past origin and a step the trees learn from, and forecast at a time."""
FEATURES_TRIED = 0.3  # the share of the features among which each split is sought
OUTLYING = 0.0005  # this share of the targets at each end is winsorised for the squared loss
AMPLE_HORIZONS, LEAST_CAPACITY = 1_000, 0.15
"""A history of fewer horizons than this gets fewer and smaller trees: see `_capacity`."""
SPREAD_ROWS = 12_000
"""How many training errors the intervals are learned from."""
MOST_OPTIMISM, OVERFITTED_VALUES = 1.2, 1_000
"""A new error is at most MOST_OPTIMISM + OVERFITTED_VALUES / values times one in training."""
LEAST_SIZE = 1e-9  # of standardised errors, so that an exact fit can be divided by


@dataclass(frozen=True)
class _Trees:
    """The size of a set of boosted trees."""

    count: int
    leaves: int
    rows_in_leaf: int
    learning_rate: float = 0.25

    def reduced(self, capacity: float) -> "_Trees":
        return replace(self, count=ceil(capacity * self.count), leaves=ceil(capacity * self.leaves))

    def fit(self, table: Floats, is_category: Bools, target: Floats, seed: int) -> Any:
        return HistGradientBoostingRegressor(
            max_iter=self.count,
            max_leaf_nodes=self.leaves,
            min_samples_leaf=self.rows_in_leaf,
            learning_rate=self.learning_rate,
            max_features=FEATURES_TRIED,
            categorical_features=is_category if is_category.any() else None,
            early_stopping=False,
            random_state=seed,
        ).fit(table, target)


_FOR_SMOOTH = _Trees(count=70, leaves=31, rows_in_leaf=40)
# The other two targets are much noisier.
_FOR_INTERMITTENT = _Trees(count=35, leaves=15, rows_in_leaf=200)
_FOR_SPREAD = _Trees(count=20, leaves=12, rows_in_leaf=100)


def forecast_panel(panel: Panel, trees: int | None, learning_rate: float) -> list[Forecast]:
    """Fit to a sample of the series, and forecast `panel.ids` a chunk at a time."""
    tasks = [*panel.tasks, *panel.others.values()]
    attributes = attribute_features(panel.static)
    intermittent = has_intermittent_demand(panel.tasks)
    # Not `panel.seed`, which follows the input. Entries that differ in their regressors, or data
    # that differs in its unit, should not also differ by the luck of the sample.
    rng = np.random.default_rng(0)
    shuffled = rng.permutation(len(tasks))
    sample = np.sort(next(_chunks(shuffled, [len(tasks[i].y) / MOST_VALUES for i in shuffled])))

    def part(series: Ints) -> tuple[Stack, list[Feature]]:
        stack = Stack([tasks[index] for index in series], panel.horizon, intermittent)
        return stack, [each._replace(values=each.values[series]) for each in attributes]

    model = _fit(*part(sample), panel.quantiles, trees, learning_rate, rng)
    shares = [max(len(task.y) / MOST_VALUES, panel.horizon / ROWS) for task in panel.tasks]
    spec = _describe(panel, model.correction.trees.max_iter, intermittent)
    return [
        Forecast(mean, quantiles=quantiles, spec=spec)
        for series in _chunks(np.arange(len(panel.ids)), shares)
        for mean, quantiles in model.forecast(*part(series))
    ]


@dataclass(frozen=True)
class _Correction:
    """Trees on asinh(error / width), which is near the error for small ones and its log for large.

    So the squared loss, which is the quickest to fit, aims near the median. With no width, the
    errors are taken as they are, and it aims at the mean.
    """

    trees: Any
    width: float | None

    def predict(self, table: Floats) -> Floats:
        predicted = self.trees.predict(table)
        return predicted if self.width is None else self.width * np.sinh(predicted)


@dataclass(frozen=True)
class _Spread:
    """The distribution of a standardised error: a size from trees, times a shape for each step."""

    trees: Any
    """Predict the log of the size, from the correction's features and the history's length."""
    shape: Floats
    """A row for each quantile and a column for each step."""

    def predict(self, table: Floats, origins: Origins) -> Floats:
        """(quantiles, origins, steps)."""
        lengths = origins.length.repeat(origins.stack.horizon)
        size = np.exp(self.trees.predict(np.column_stack((table, lengths))))
        return self.shape[:, None] * size.reshape(len(origins), -1)


@dataclass(frozen=True)
class _FittedPanel:
    features: FeatureSet
    columns: Ints
    """The features that varied among the examples."""
    linear: Autoregression
    correction: _Correction
    spread: _Spread | None = None
    """None for intermittent demand, and where no quantiles are wanted."""

    def forecast(
        self, stack: Stack, attributes: list[Feature]
    ) -> Iterator[tuple[Floats, Floats | None]]:
        """The point forecasts and the quantiles of each of the stack's series."""
        origins, steps = stack.last_origins(), np.arange(stack.horizon)[None]
        linear = self.linear.predict(origins)
        table = self.features.table(origins, steps, linear, attributes)[0][:, self.columns]
        standardised = linear + self.correction.predict(table).reshape(linear.shape)
        means = origins.in_units(standardised)
        if self.spread is not None:
            quantiles = origins.in_units(standardised + self.spread.predict(table, origins))
            return zip(means, quantiles.swapaxes(0, 1), strict=True)
        return (
            (mean, demand_quantiles(task, mean) if task.quantiles else None)
            for task, mean in zip(stack.tasks, means, strict=True)
        )


@dataclass(frozen=True)
class _Examples:
    """What the trees learn from: a row for each of some pairs of a past origin and a step."""

    table: Floats
    is_category: Bools
    """For each column of the table."""
    errors: Floats
    """The autoregression's, standardised."""
    steps: Ints
    """From 1."""
    lengths: Ints
    """How many values lay before the origin."""


def _fit(
    stack: Stack,
    attributes: list[Feature],
    probabilities: tuple[float, ...],
    count: int | None,
    learning_rate: float,
    rng: np.random.Generator,
) -> _FittedPanel:
    features = FeatureSet.of(stack)
    capacity = _capacity(stack, features)
    linear, columns, examples = _fit_linear(stack, features, attributes, capacity < 1, rng)
    trees = (_FOR_INTERMITTENT if stack.intermittent else _FOR_SMOOTH).reduced(capacity)
    trees = replace(trees, count=count or trees.count, learning_rate=learning_rate)

    errors, seed = examples.errors, int(rng.integers(2**31))
    width = None if stack.intermittent else _typical_size(errors)
    target = errors if width is None else np.arcsinh(errors / width)
    correction = _Correction(trees.fit(examples.table, examples.is_category, target, seed), width)
    spread = None
    if probabilities and not stack.intermittent:
        spread = _fit_spread(stack, examples, correction, capacity, probabilities, rng)
    return _FittedPanel(features, columns, linear, correction, spread)


def _fit_linear(
    stack: Stack,
    features: FeatureSet,
    attributes: list[Feature],
    is_thin: bool,
    rng: np.random.Generator,
) -> tuple[Autoregression, Ints, _Examples]:
    """The autoregression, the columns of the features that vary, and examples of its errors."""
    horizon = stack.horizon
    origins = stack.past_origins(min(MOST_ORIGINS, MOST_TARGETS // horizon), rng)
    if len(origins) < LEAST_EXAMPLES:
        raise FitError("the training windows are too short, or too flat, to learn from")
    targets = origins.standardised(origins.value(np.arange(horizon)))
    if stack.intermittent:
        targets = np.clip(targets, *np.nanquantile(targets, [OUTLYING, 1 - OUTLYING]))
    autoregression, fitted = fit_autoregression(origins, targets, features.seasons, is_thin)

    # Each origin gives a few steps, evenly spread from a random first one.
    count = min(horizon, ROWS // len(origins))
    first_steps = rng.integers(horizon, size=(len(origins), 1))
    steps = (first_steps + np.arange(count) * horizon // count) % horizon
    linear = np.take_along_axis(fitted, steps, axis=1)
    errors = np.take_along_axis(targets, steps, axis=1) - linear
    known = ~np.isnan(errors)
    table, is_category = features.table(origins, np.where(known, steps, 0), linear, attributes)
    table = table[known.ravel()]
    varies = np.fmax.reduce(table) > np.fmin.reduce(table)
    varies[0] = True  # The trees need a column, even if it is constant.
    lengths = np.broadcast_to(origins.length, known.shape)[known]
    examples = _Examples(
        table[:, varies], np.array(is_category)[varies], errors[known], steps[known] + 1, lengths
    )
    return autoregression, np.flatnonzero(varies), examples


def _capacity(stack: Stack, features: FeatureSet) -> float:
    """The share of their full number and size that the trees get. Below 1, the history is thin.

    The errors from neighbouring origins overlap, so a history holds about one independent example
    for each horizon of its length. On few of those, large trees learn the training errors by heart.
    Regressors and further seasons are different: every value shows their effect anew. The trees
    for intermittent demand are small already.
    """
    task = stack.tasks[0]
    has_regressors = task.regressor_names or task.past_regressor_names
    if has_regressors or len(features.seasons) > 1 or stack.intermittent:
        return 1.0
    horizons = stack.origin_counts.sum() / stack.horizon
    return min(max(sqrt(horizons / AMPLE_HORIZONS), LEAST_CAPACITY), 1.0)


def _fit_spread(
    stack: Stack,
    examples: _Examples,
    correction: _Correction,
    capacity: float,
    probabilities: tuple[float, ...],
    rng: np.random.Generator,
) -> _Spread:
    """The distribution of new errors, from the training errors."""
    rows = rng.permutation(len(examples.errors))[:SPREAD_ROWS]
    table, steps = examples.table[rows], examples.steps[rows]
    residuals = examples.errors[rows] - correction.predict(table)

    table = np.column_stack((table, examples.lengths[rows]))
    is_category, seed = np.append(examples.is_category, False), int(rng.integers(2**31))
    trees = replace(_FOR_SPREAD, count=ceil(capacity * _FOR_SPREAD.count)).fit(
        table, is_category, _log_sizes(residuals, 0.5), seed
    )
    scaled = residuals / np.exp(trees.predict(table))
    # The trees understate how errors grow with the step, and cannot go beyond the steps that they
    # have seen. The growth that is left is fitted as a power of the step.
    centred = np.log(steps) - np.log(steps).mean()
    power = centred @ _log_sizes(scaled, 0.1) / max(centred @ centred, 1.0)
    scaled /= steps**power
    quantiles = np.quantile(scaled, probabilities) - np.median(scaled)

    # The trees' errors on their own examples are too small, and the autoregression's too large.
    # Overfitting shrinks errors of every size, so what shows in only one ratio is a real gain.
    optimism = min(
        _typical_size(examples.errors[rows]) / _typical_size(residuals),
        np.abs(examples.errors[rows]).mean() / max(np.abs(residuals).mean(), LEAST_SIZE),
        MOST_OPTIMISM + OVERFITTED_VALUES / min(len(examples.errors), len(stack.y)),
    )
    ahead = np.arange(1, stack.horizon + 1)
    return _Spread(trees, np.outer(quantiles, optimism * ahead**power * _estimation_error(stack)))


def _estimation_error(stack: Stack) -> Floats:
    """For each step, how much larger new errors are because few examples reach it.

    n examples of step k overlap, and count as n / k. A mean that is estimated from those makes the
    variance 1 + k / n times as large for new errors and 1 - k / n times for its own: together,
    about 1 + 2 k / n, as in Akaike's final prediction error.
    """
    steps = np.arange(1, stack.horizon + 1)
    reaching = np.array([np.maximum(stack.origin_counts - step + 1, 0).sum() for step in steps])
    return np.sqrt(1 + 2 * steps / np.maximum(reaching, steps))


def _typical_size(errors: Floats) -> float:
    return max(float(np.median(np.abs(errors))), LEAST_SIZE)


def _log_sizes(errors: Floats, floor: float) -> Floats:
    """log |error|, kept finite by adding `floor` times the typical size."""
    return np.log(np.abs(errors) + floor * _typical_size(errors))


def _chunks(series: Ints, shares: Sequence[float]) -> Iterator[Ints]:
    """Consecutive runs of `series` whose shares add up to about one, or to a single series'."""
    chunk = (np.cumsum(shares) - shares).astype(np.int64)
    return iter(np.split(series, np.flatnonzero(np.diff(chunk)) + 1))


def _describe(panel: Panel, trees: int, intermittent: bool) -> str:
    task = panel.tasks[0]
    kinds = {
        "regressors": task.regressor_names,
        "past regressors": task.past_regressor_names,
        "attributes": tuple(panel.static),
    }
    used = "; ".join(f"{kind} {', '.join(names)}" for kind, names in kinds.items() if names)
    aim = "mean" if intermittent else "median"
    return f"{plural(trees, 'boosted tree')} for the {aim}" + (f", with {used}" if used else "")
