"""The forecasts of `core.results`, in the form that scoring reads."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from bench.core import results
from bench.core.arrays import Ints
from bench.core.contract import all_quantiles, bounds_of
from bench.core.dataset import Dataset, Folds
from bench.core.forecasts import Backtest, Block, Forecasts
from bench.scoring.points import Points


def keyed_block(
    block: results.Block, models: tuple[str, ...], levels: tuple[float, ...]
) -> dict[str, Forecasts]:
    probabilities = all_quantiles(levels)
    keys = np.arange(block.span.start, block.span.stop)
    keyed = {}
    for column, model in enumerate(models):
        each = Forecasts.empty(keys, block.forecast.shape[2], probabilities, 0)
        for index, level in enumerate(levels):
            low, high = map(probabilities.index, bounds_of(level))
            each.quantiles[:, low] = block.lower[:, column, index]
            each.quantiles[:, high] = block.upper[:, column, index]
        keyed[model] = replace(
            each, status=block.status[:, column], point=block.forecast[:, column]
        )
    return keyed


def points_of(
    dataset: Dataset, folds: Folds, block: results.Block, levels: tuple[float, ...], members: Ints
) -> Points:
    models = tuple(map(str, range(block.status.shape[1])))
    forecasts = keyed_block(block, models, levels)
    return Points.of(dataset, folds[block.span], [forecasts[str(member)] for member in members])


def keyed(old: results.Backtest) -> Backtest:
    def blocks() -> Iterator[Block]:
        return (keyed_block(block, old.models, old.levels) for block in old.blocks())

    return Backtest(
        old.dataset, old.folds, old.models, old.levels, (), old.status, blocks, old.reasons
    )
