"""Prediction intervals for a model that has none, from the errors of its backtest."""

import numpy as np
from scipy.special import stdtrit

from bench.core.arrays import Floats, Ints
from bench.core.results import Backtest


def error_bounds(
    backtest: Backtest, model: str, series: Ints, forecast: Floats, levels: tuple[float, ...]
) -> Floats:
    """(series, each lower then each upper bound, horizon). NaN if the model has no errors at all.

    A few origins cannot give a deviation for each series and step, so it is the product of the
    series' RMSE and a curve over the steps that all series share. Errors from one origin move
    together, so the quantile is Student's t with a degree of freedom for each origin, and one more
    for the steps.
    """
    squares, counts, origins = _squared_errors(backtest, backtest.models.index(model))
    with np.errstate(invalid="ignore", divide="ignore"):
        variance = squares.sum(axis=1) / counts.sum(axis=1)
        varied = variance > 0
        curve = (squares[varied] / variance[varied, None]).sum(axis=0) / counts[varied].sum(axis=0)
    unscored = np.isnan(variance)
    if unscored.any() and not unscored.all():
        dataset = backtest.dataset
        size = (
            np.add.reduceat(np.nan_to_num(dataset.values) ** 2, dataset.offsets[:-1])
            / dataset.lengths
        )
        typical = np.median(variance[varied] / size[varied]) if varied.any() else 0.0
        variance[unscored] = typical * size[unscored]

    sd = np.sqrt(variance[series, None] * _over_steps(curve, backtest.folds.gap, forecast.shape[1]))
    degrees = np.maximum(origins[series], 1) + 1
    quantiles = stdtrit(degrees[:, None], 0.5 + np.array(levels) / 200)
    half = quantiles[:, :, None] * sd[:, None]
    return np.concatenate([forecast[:, None] - half, forecast[:, None] + half], axis=1)


def _squared_errors(backtest: Backtest, column: int) -> tuple[Floats, Floats, Floats]:
    """Their sums and counts for each series and step, and each series' number of scored folds."""
    shape = (len(backtest.dataset.ids), backtest.folds.horizon)
    squares, counts, origins = np.zeros(shape), np.zeros(shape), np.zeros(shape[0])
    for block in backtest.blocks():
        folds = backtest.folds[block.span]
        errors = backtest.dataset.values[folds.test_rows] - block.forecast[:, column]
        np.add.at(squares, folds.series, np.nan_to_num(errors) ** 2)
        np.add.at(counts, folds.series, np.isfinite(errors))
        np.add.at(origins, folds.series, np.isfinite(errors).any(axis=1))
    return squares, counts, origins


def _over_steps(curve: Floats, gap: int, horizon: int) -> Floats:
    """Variance never falls with the step, and past those tested grows as a random walk's."""
    from scipy.optimize import isotonic_regression

    tested = np.flatnonzero(np.isfinite(curve))
    steps = np.arange(1, horizon + 1)
    if not len(tested):
        return np.ones(horizon)
    rising = np.interp(steps, tested + gap + 1, isotonic_regression(curve[tested]).x)
    return np.asarray(rising * np.maximum(steps / (tested[-1] + gap + 1), 1))
