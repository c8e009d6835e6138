"""One dataset's scores by series, by step ahead and by origin, and its models' contest."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from bench.core.arrays import Bools, Floats, Ints
from bench.core.results import Backtest
from bench.scoring.origins import origin_numbers
from bench.scoring.ranks import Contest, places
from bench.scoring.tally import Tally


def by_series(ids: Any, names: Sequence[str], tallies: Sequence[Tally]) -> pd.DataFrame:
    values = {t.metric.name: np.where(t.series.defined, t.series.values, np.nan) for t in tallies}
    return _long({"series": ids}, names, values)


def by_step(backtest: Backtest, names: Sequence[str], tallies: Sequence[Tally]) -> pd.DataFrame:
    """Steps count from the cutoff, so the first is `gap + 1`."""
    steps = backtest.folds.gap + 1 + np.arange(backtest.folds.horizon)
    return _long({"step": steps}, names, {t.metric.name: t.by_step for t in tallies})


def by_origin(
    backtest: Backtest,
    shared: Bools,
    names: Sequence[str],
    tallies: Sequence[Tally],
    ranking: Tally,
) -> pd.DataFrame:
    dataset, folds = backtest.dataset, backtest.folds
    numbers = origin_numbers(dataset, folds)[shared]
    origins, first, group = np.unique(numbers, return_index=True, return_inverse=True)
    times = dataset.times[folds.end[shared] - 1]
    mixed = np.bincount(group, times != times[first][group]) > 0
    cutoffs = np.where(mixed, "", np.array(dataset.calendar.labels(times[first]), dtype=object))
    values = {tally.metric.name: _group_means(tally, group) for tally in tallies}
    badness = ranking.metric.badness(values[ranking.metric.name])
    values["rank"] = np.where(np.isnan(badness), np.nan, places(badness))
    return _long({"origin": origins + 1, "cutoff": cutoffs}, names, values)


def contest_tables(contest: Contest, names: Sequence[str]) -> dict[str, pd.DataFrame]:
    mean_ranks = pd.DataFrame({"model": names, "mean_rank": contest.mean_ranks})
    wins = _long({"against": np.array(names, object)}, names, {"win_rate": contest.win_rates.T})
    return {
        "mean_ranks": mean_ranks.sort_values("mean_rank", kind="stable"),
        "win_rates": wins[wins["model"] != wins["against"]],
    }


@np.errstate(all="ignore")
def _group_means(tally: Tally, group: Ints) -> Floats:
    values, defined = tally.folds
    sums = [np.bincount(group, column) for column in np.where(defined, values, 0.0).T]
    return (sums / np.bincount(group, defined[:, 0])).T


def _long(keys: dict[str, Any], names: Sequence[str], values: dict[str, Floats]) -> pd.DataFrame:
    """A row for each key and model, from arrays with a row for each key."""
    columns = {name: np.repeat(key, len(names)) for name, key in keys.items()}
    models = np.tile(np.array(names, object), len(next(iter(keys.values()))))
    flat = {name: array.ravel() for name, array in values.items()}
    return pd.DataFrame({**columns, "model": models, **flat}, copy=False)
