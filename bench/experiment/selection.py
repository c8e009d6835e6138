"""How `select` chooses: by the ranking metric on the errors known at the time."""

from dataclasses import replace

import numpy as np

from bench.core.arrays import Ints
from bench.core.dataset import Dataset, Folds
from bench.core.forecasts import Backtest, Block, Forecasts, Status
from bench.models.combinations import best_so_far
from bench.scoring.measures import Metric
from bench.scoring.points import Points


def choose_in_backtest(dataset: Dataset, folds: Folds, metric: Metric, members: Block) -> Ints:
    """The chosen member for each row of a block, whose keys are positions in `folds`."""
    forecasts = list(members.values())
    points = Points.of(dataset, folds[forecasts[0].fold], forecasts)
    fitted = np.column_stack([each.ok for each in forecasts])
    return best_so_far(lambda usable: metric.as_loss(metric.running(points, usable)), fitted)


def choose_for_future(backtest: Backtest, series: Ints, metric: Metric, members: Block) -> Ints:
    """The chosen member for the forecast of each of `series`, which are ascending.

    That forecast is one more fold, whose cutoff is the series' end. A series with no backtest gets
    the first member that fitted it.
    """
    dataset, folds = backtest.dataset, backtest.folds
    choices = np.column_stack([each.ok for each in members.values()]).argmax(axis=1)
    for block in backtest.blocks():
        keys = block[backtest.models[0]].fold
        rows = np.flatnonzero(np.isin(series, folds.series[keys]))
        if not len(rows):
            continue
        past, own = folds[keys], series[rows]
        after = np.searchsorted(past.series, own, side="right")
        extended = replace(
            past,
            series=np.insert(past.series, after, own),
            start=np.insert(past.start, after, dataset.offsets[own]),
            end=np.insert(past.end, after, dataset.offsets[own + 1]),
            origin=np.insert(past.origin, after, folds.origin.max() + 1),
            cutoffs=None,
        )
        is_last = np.insert(np.zeros(len(past), bool), after, True)
        history = {}
        for name, future in members.items():
            whole = history[name] = Forecasts.empty(
                np.arange(len(extended)), folds.horizon, block[name].probabilities, Status.OK
            )
            whole.put(~is_last, block[name])
            whole.status[is_last] = future.status[rows]
        choices[rows] = choose_in_backtest(dataset, extended, metric, history)[is_last]
    return choices
