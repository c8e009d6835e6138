"""How `select` picks a member: by the errors known at the time, never in hindsight."""

import numpy as np

from bench.core.arrays import Bools, Ints
from bench.core.dataset import Folds
from bench.core.results import Backtest, Status
from bench.scoring.bridge import points_of
from bench.scoring.combinations import Combination
from bench.scoring.measures import Metric
from bench.scoring.points import Points


@np.errstate(all="ignore")
def choose(points: Points, done: Bools, metric: Metric) -> Ints:
    """For each fold, the member with the best errors known by its cutoff; the first on a tie.

    The candidates are those that fitted this fold and have errors to show. They are compared
    on the earlier folds that all of them completed.
    """
    badness = metric.as_loss(metric.running(points, np.all(done, axis=1)))
    if not done.all():
        candidates = done.copy()
        for member in np.flatnonzero(~done.all(axis=0)):
            record = metric.running(points, done[:, member])[:, member]
            candidates[:, member] &= ~np.isnan(record)
        for group in np.unique(candidates, axis=0):
            rows = (candidates == group).all(axis=1)
            scores = metric.running(points, np.all(done[:, group], axis=1))[rows]
            badness[rows] = np.where(group, metric.as_loss(scores), np.nan)
    return np.lexsort((badness, ~done), axis=1)[:, 0]


def final_choices(backtest: Backtest, combination: Combination, metric: Metric) -> Ints:
    """For each series, the place in `of` that is picked once the whole backtest is known."""
    dataset = backtest.dataset
    members = np.array([backtest.models.index(name) for name in combination.of])
    applicable = (backtest.status[:, members] != Status.NOT_APPLICABLE).all(axis=0)
    choices = np.full(len(dataset.ids), applicable.argmax())
    for block in backtest.blocks():
        past = points_of(dataset, backtest.folds, block, backtest.levels, members)
        folds, stops = past.folds, past.first_folds + past.fold_counts
        series = folds.series[past.first_folds]
        # One more fold for each series, whose cutoff is the series' end.
        extended = Folds(
            series=np.insert(folds.series, stops, series),
            start=np.insert(folds.start, stops, dataset.offsets[series]),
            end=np.insert(folds.end, stops, dataset.offsets[series + 1]),
            horizon=folds.horizon,
            gap=folds.gap,
            origin=np.insert(folds.origin, stops, folds.origin.max() + 1),
        )
        point, quantiles = (
            np.insert(a, stops, 0.0, axis=0) for a in (past.forecast, past.quantiles)
        )
        done = np.insert(block.status[:, members] == Status.OK, stops, applicable, axis=0)
        picks = choose(
            Points(dataset, extended, point, past.probabilities, quantiles), done, metric
        )
        choices[series] = picks[stops + np.arange(len(stops))]
    return choices
