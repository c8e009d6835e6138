"""Fits `boosted` to a panel and forecasts from it, in memory that does not grow with the panel."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.ensemble import HistGradientBoostingRegressor

from bench.core.arrays import Floats, Ints
from bench.core.contract import Forecast, Panel, Task
from bench.core.demand import has_intermittent_demand
from bench.core.errors import FitError
from bench.models.boosted.examples import Stack
from bench.models.boosted.features import Feature, FeatureSet, attribute_features
from bench.models.boosted.linear import Autoregression, fit_autoregression
from bench.models.intermittent import demand_quantiles

LEAST_EXAMPLES = 50
MOST_VALUES = 2_000_000
"""A larger panel is learned from a random sample of its series."""
MOST_ORIGINS, MOST_TARGETS = 20_000, 4_000_000
ROWS = 40_000
"""How many pairs of a past origin and a step the trees learn from, and forecast at a time."""
_TREES = {"max_features": 0.3, "early_stopping": False}
_LARGE = {"max_leaf_nodes": 31, "min_samples_leaf": 40}
_SMALL = {"max_leaf_nodes": 15, "min_samples_leaf": 200}
"""For noisy targets: intermittent demand, and the size of an error."""
SPREAD_TREES = 25
LEAST_OPTIMISM, OVERFITTED_VALUES = 1.2, 1_000
"""A new error is at most LEAST_OPTIMISM + OVERFITTED_VALUES / values times one in training."""
OUTLYING = 0.0005  # this share of the targets at each end is winsorised for the squared loss


def forecast_panel(panel: Panel, trees: int, learning_rate: float) -> list[Forecast]:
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
    spec = _describe(panel, intermittent)
    return [
        Forecast(mean, quantiles=quantiles, spec=spec)
        for series in _chunks(np.arange(len(panel.ids)), shares)
        for mean, quantiles in model.forecast(*part(series))
    ]


@dataclass(frozen=True)
class _Boosting:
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
class _FittedPanel:
    features: FeatureSet
    columns: Ints
    """The features that varied among the examples."""
    linear: Autoregression
    correction: _Boosting
    spread: _Boosting | None
    """Predicts the log of the size of an error. None where no quantiles come from it."""
    error_quantiles: Floats
    """The quantiles of an error, over its predicted size."""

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
            table = _with_length(table, origins.length.repeat(stack.horizon))
            size = np.exp(self.spread.predict(table)).reshape(linear.shape)
            quantiles = origins.in_units(standardised + self.error_quantiles[:, None, None] * size)
            return zip(means, quantiles.swapaxes(0, 1), strict=True)
        return (_with_demand_quantiles(*pair) for pair in zip(stack.tasks, means, strict=True))


def _with_demand_quantiles(task: Task, mean: Floats) -> tuple[Floats, Floats | None]:
    return mean, demand_quantiles(task, mean) if task.quantiles else None


def _fit(
    stack: Stack,
    attributes: list[Feature],
    probabilities: tuple[float, ...],
    trees: int,
    learning_rate: float,
    rng: np.random.Generator,
) -> _FittedPanel:
    horizon, features = stack.horizon, FeatureSet.of(stack)
    origins = stack.past_origins(min(MOST_ORIGINS, MOST_TARGETS // horizon), rng)
    if len(origins) < LEAST_EXAMPLES:
        raise FitError("the training windows are too short, or too flat, to learn from")
    targets = origins.standardised(origins.value(np.arange(horizon)))
    if stack.intermittent:
        targets = np.clip(targets, *np.nanquantile(targets, [OUTLYING, 1 - OUTLYING]))
    autoregression, fitted = fit_autoregression(origins, targets, features.seasons)

    # Each origin gives a few steps, evenly spread from a random first one.
    count = min(horizon, ROWS // len(origins))
    steps = (
        rng.integers(horizon, size=(len(origins), 1)) + np.arange(count) * horizon // count
    ) % horizon
    linear = np.take_along_axis(fitted, steps, axis=1)
    errors = (np.take_along_axis(targets, steps, axis=1) - linear).ravel()
    known = ~np.isnan(errors)
    steps_known = np.where(known.reshape(steps.shape), steps, 0)
    table, is_category = features.table(origins, steps_known, linear, attributes)
    table, errors = table[known], errors[known]
    varies = np.fmax.reduce(table) > np.fmin.reduce(table)
    varies[0] = True  # The trees need a column, even if it is constant.
    columns = np.flatnonzero(varies)
    table, categories = table[:, columns], np.array(is_category)[columns]
    seed = int(rng.integers(2**31))

    def boost(target: Floats, **settings: Any) -> Any:
        settings = {"learning_rate": learning_rate, "random_state": seed, **_TREES, **settings}
        marked = categories if categories.any() else None
        return HistGradientBoostingRegressor(categorical_features=marked, **settings).fit(
            table, target
        )

    if stack.intermittent:
        correction = _Boosting(boost(errors, max_iter=-(-trees // 2), **_SMALL), None)
        return _FittedPanel(features, columns, autoregression, correction, None, np.empty(0))
    width = max(float(np.median(np.abs(errors))), 1e-9)
    correction = _Boosting(boost(np.arcsinh(errors / width), max_iter=trees, **_LARGE), width)
    if not probabilities:
        return _FittedPanel(features, columns, autoregression, correction, None, np.empty(0))

    # The trees' errors on their own examples are too small, and the autoregression's too large.
    residuals = errors - correction.predict(table)
    typical = max(float(np.median(np.abs(residuals))), 1e-9)
    residuals *= min(
        width / typical, LEAST_OPTIMISM + OVERFITTED_VALUES / min(len(table), len(stack.y))
    )
    table = _with_length(table, origins.length.repeat(count)[known])
    categories, sizes = np.append(categories, False), np.log(np.abs(residuals) + typical / 2)
    spread = _Boosting(boost(sizes, max_iter=SPREAD_TREES, learning_rate=0.2, **_SMALL), None)
    scaled = residuals / np.exp(spread.predict(table))
    error_quantiles = np.quantile(scaled, probabilities) - np.median(scaled)
    return _FittedPanel(features, columns, autoregression, correction, spread, error_quantiles)


def _with_length(table: Floats, lengths: Ints) -> Floats:
    """One more feature for the size of an error, which falls as the history grows."""
    return np.column_stack((table, lengths))


def _chunks(series: Ints, shares: Sequence[float]) -> Iterator[Ints]:
    """Consecutive runs of `series` whose shares add up to about one, or to a single series'."""
    chunk = (np.cumsum(shares) - shares).astype(np.int64)
    return iter(np.split(series, np.flatnonzero(np.diff(chunk)) + 1))


def _describe(panel: Panel, intermittent: bool) -> str:
    task = panel.tasks[0]
    kinds = {
        "regressors": task.regressor_names,
        "past regressors": task.past_regressor_names,
        "attributes": tuple(panel.static),
    }
    used = "; ".join(f"{kind} {', '.join(names)}" for kind, names in kinds.items() if names)
    aim = "mean" if intermittent else "median"
    return f"boosted trees for the {aim}" + (f", with {used}" if used else "")
