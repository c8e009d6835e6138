"""Picks the parts of a stored run that both the report and a plot draw on."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from bench.core.arrays import Ints
from bench.core.contract import bounds_of
from bench.core.forecasts import Backtest, Block, Forecasts


def forecasts_of_folds(backtest: Backtest, folds: Ints, models: Sequence[str]) -> Block:
    """These models' rows for these folds, in ascending order. Reading stops at the last of them."""
    parts: dict[str, list[Forecasts]] = {model: [] for model in models}
    for block in backtest.blocks():
        keys = next(iter(block.values())).fold
        wanted = np.isin(keys, folds)
        for model in models:
            parts[model].append(block[model][wanted])
        if keys[-1] >= folds.max(initial=-1):
            break
    return {model: Forecasts.joined(own) for model, own in parts.items()}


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
