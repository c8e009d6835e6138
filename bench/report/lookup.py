"""Picks the parts of a stored run that both the report and a plot draw on."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from bench.core.arrays import Floats, Ints
from bench.core.contract import bounds_of
from bench.core.forecasts import Backtest, Forecasts


def forecast_paths(backtest: Backtest, folds: Ints, models: Sequence[str]) -> Floats:
    """(folds, models, paths, horizon): the point forecast, then both bounds of each of `bands_of`.

    `folds` are ascending, and reading stops at the last of them. What a fit did not give is NaN.
    """
    parts: dict[str, list[Forecasts]] = {model: [] for model in models}
    for block in backtest.blocks():
        keys = next(iter(block.values())).fold
        wanted = np.isin(keys, folds)
        for model in models:
            parts[model].append(block[model][wanted])
        if keys[-1] >= folds.max(initial=-1):
            break
    bounds = [bound for band in bands_of(backtest).values() for bound in band]
    joined = map(Forecasts.joined, parts.values())
    paths = np.array([[each.point, *map(each.quantile, bounds)] for each in joined])
    return paths.transpose(2, 0, 1, 3)


def bands_of(backtest: Backtest) -> dict[str, tuple[float, float]]:
    """The bands to shade, by label, with the quantiles that bound each.

    They are the intervals of the levels or, in a run with none, the outermost two quantiles.
    """
    if not backtest.levels and len(backtest.quantiles) > 1:
        low, high = backtest.quantiles[0], backtest.quantiles[-1]
        return {f"quantiles {low:g} to {high:g}": (low, high)}
    return {f"{level:g}% interval": bounds_of(level) for level in backtest.levels}


def rows_of(table: pd.DataFrame, dataset: str) -> pd.DataFrame:
    """One dataset's rows of a table of the run."""
    return table[table["dataset"] == dataset] if len(table) else table
