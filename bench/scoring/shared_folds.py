"""Rescore two backtests on the folds that they have in common."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from bench.core.arrays import Bools, Floats, Ints, offsets_of, ranges
from bench.core.results import Backtest, Status
from bench.scoring.measures import Cells
from bench.scoring.metrics import builtin_metrics
from bench.scoring.origins import Timeline, timeline
from bench.scoring.points import stream
from bench.scoring.tally import Tally, tally


@dataclass(frozen=True)
class Rescored:
    tallies: dict[str, Tally]
    """By metric. The columns are the older run's ranked models, then the newer's."""
    time: Timeline
    scored: tuple[int, int]
    """How many folds each run's own leaderboard stands on."""
    whole: bool
    """Both leaderboards stand on these folds and no others, and on the same season."""


def rescore(
    backtests: tuple[Backtest, Backtest], ranked: Sequence[Sequence[str]], metrics: Sequence[str]
) -> Rescored | None:
    """Those of `metrics` that are built in and fit both runs. None if no fold is shared."""
    older, newer = backtests
    columns = [
        np.array([backtest.models.index(name) for name in names], dtype=np.int64)
        for backtest, names in zip(backtests, ranked, strict=True)
    ]
    scored = [(backtests[i].status[:, columns[i]] == Status.OK).all(axis=1) for i in (0, 1)]
    before, after = matching_folds(older, newer)
    both = scored[0][before] & scored[1][after]
    before, after = before[both], after[both]
    if not len(after) or not all(ranked):
        return None

    counts = int(scored[0].sum()), int(scored[1].sum())
    whole = counts == (len(after),) * 2 and older.dataset.season == newer.dataset.season
    # MASE must have one scale on both sides.
    older = replace(older, dataset=replace(older.dataset, seasons=newer.dataset.seasons))
    usable = builtin_metrics(older.levels).keys() & builtin_metrics(newer.levels).keys()
    if older.levels != newer.levels:
        usable.discard("pinball")
    names = [name for name in metrics if name in usable]
    fold_order = np.argsort(np.argsort(before))
    series_order = np.argsort(np.argsort(pd.unique(older.folds.series[before])))
    olds, news = _tally(older, before, columns[0], names), _tally(newer, after, columns[1], names)
    tallies = {
        name: _side_by_side(old, new, series_order, fold_order)
        for name, old, new in zip(names, olds, news, strict=True)
    }
    return Rescored(tallies, timeline(newer.dataset, newer.folds[after]), counts, whole)


def matching_folds(older: Backtest, newer: Backtest) -> tuple[Ints, Ints]:
    """The folds with the same series, cutoff, training data and actuals, in the newer's order."""
    pairs = _fold_keys(newer).merge(
        _fold_keys(older), on=["id", "cutoff", "length", "horizon", "gap"], suffixes=("", "_old")
    )
    before, after = pairs["fold_old"].to_numpy(), pairs["fold"].to_numpy()
    same = _same_values(older, newer, before, after) if len(pairs) else np.zeros(0, dtype=bool)
    return before[same], after[same]


def _fold_keys(backtest: Backtest) -> pd.DataFrame:
    dataset, folds = backtest.dataset, backtest.folds
    return pd.DataFrame(
        {
            "fold": np.arange(len(folds)),
            "id": dataset.ids[folds.series],
            "cutoff": dataset.times.view(np.int64)[folds.end - 1],
            "length": folds.end - folds.start,
            "horizon": folds.horizon,
            "gap": folds.gap,
        }
    )


def _same_values(older: Backtest, newer: Backtest, before: Ints, after: Ints) -> Bools:
    """Lay each series over its older self once, and count the differences inside each fold."""
    folds = newer.folds[after]
    shift = older.folds.end[before] - folds.end
    tests, stop = folds.end + folds.gap, folds.end + folds.gap + folds.horizon
    opens = (np.diff(folds.series, prepend=-1) != 0) | (np.diff(shift, prepend=0) != 0)
    firsts, run = np.flatnonzero(opens), np.cumsum(opens) - 1
    starts = np.minimum.reduceat(folds.start, firsts)
    lengths = np.maximum.reduceat(stop, firsts) - starts
    rows = ranges(starts, lengths)
    old_rows = rows + np.repeat(shift[firsts], lengths)

    old, new = older.dataset, newer.dataset
    differs = old.times.view(np.int64)[old_rows] != new.times.view(np.int64)[rows]
    differs |= ~_equal(old.values[old_rows], new.values[rows])
    seen, to_seen = offsets_of(differs), (offsets_of(lengths)[:-1] - starts)[run]
    same_training = seen[folds.end + to_seen] == seen[folds.start + to_seen]
    return same_training & (seen[stop + to_seen] == seen[tests + to_seen])


def _equal(old: Floats, new: Floats) -> Bools:
    return (old == new) | (np.isnan(old) & np.isnan(new))


def _tally(backtest: Backtest, folds: Ints, models: Ints, metrics: list[str]) -> list[Tally]:
    known, chosen = builtin_metrics(backtest.levels), np.zeros(len(backtest.folds), dtype=bool)
    chosen[folds] = True
    return tally(stream(backtest, chosen, models), [known[name] for name in metrics])


def _side_by_side(old: Tally, new: Tally, series_order: Ints, fold_order: Ints) -> Tally:
    return replace(
        new,
        series=Cells(
            np.hstack((old.series.values[series_order], new.series.values)), new.series.defined
        ),
        folds=Cells(np.hstack((old.folds.values[fold_order], new.folds.values)), new.folds.defined),
        pull=np.hstack((old.pull[fold_order], new.pull)),
        by_step=np.hstack((old.by_step, new.by_step)),
    )
