"""Observations in order of series and time, each with its place on the calendar."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from bench.core.arrays import Floats, Ints
from bench.core.calendar import Calendar
from bench.core.errors import InputError
from bench.data.reading.frequency import Grid, fit_grid
from bench.data.reading.observations import Observations
from bench.data.wording import listed, quoted

_SAMPLED_PAIRS = 100_000


@dataclass(frozen=True)
class Placed:
    """Some observations, sorted by series and then time."""

    source: Observations
    grid: Grid
    which: Ints
    """Their positions in `source`."""
    series: Ints
    codes: Ints
    """Their times, as positions in the grid's arrays."""

    def __getitem__(self, kept: np.ndarray) -> "Placed":
        return replace(
            self, which=self.which[kept], series=self.series[kept], codes=self.codes[kept]
        )

    @cached_property
    def ticks(self) -> Ints:
        return self.grid.ticks[self.codes]

    def name(self, at: int) -> str:
        many = len(self.source.ids) > 1
        return f"series {quoted(self.source.ids[self.series[at]])}" if many else "the series"

    def when(self, at: int) -> str:
        return self.grid.calendar.labels(self.grid.times[self.codes[[at]]])[0]

    def error(self, places: Sequence[int], message: str) -> InputError:
        return self.source.error([int(self.which[at]) for at in places], message)


def place(source: Observations, stated: Calendar | None) -> tuple[Placed, Placed]:
    """Those with a value, and those without."""
    reading, codes = source.stamps.reading, source.stamps.codes
    valued = ~np.isnan(source.values)
    if not valued.any():
        raise source.error([], "every value is missing. Check `value` and `na_values`.")
    if (timeless := valued & (codes == -1) & (source.series >= 0)).any():
        at = int(timeless.argmax())
        why = f"the value {source.values[at]:.10g} has no time. Fill it in, or remove the row."
        raise source.error([at], why)
    _, ranks = np.unique(reading.exact, return_inverse=True)
    ordered = _in_order(source, ranks)
    which, series, codes = ordered
    used = np.flatnonzero(np.bincount(codes))
    follows = np.flatnonzero((series[1:] == series[:-1]) & (codes[1:] != codes[:-1]))
    if len(follows) > _SAMPLED_PAIRS:
        # At random, because every nth pair could always be the same one of each series.
        follows = np.random.default_rng(0).choice(follows, _SAMPLED_PAIRS)
    rising = used[np.argsort(ranks[used])]
    pairs = (codes[follows], codes[follows + 1]) if len(follows) else (rising[:-1], rising[1:])
    placed = Placed(source, fit_grid(reading, used, pairs, stated), *ordered)
    valued = valued[which]
    return placed if valued.all() else placed[valued], placed[~valued]


def _in_order(source: Observations, ranks: Ints) -> tuple[Ints, Ints, Ints]:
    series, codes = source.series, source.stamps.codes
    which = np.flatnonzero((codes >= 0) & (series >= 0))
    if len(which) < len(series):
        series, codes = series[which], codes[which]
    keys = series * len(ranks) + ranks[codes]
    if (keys[1:] >= keys[:-1]).all():
        return which, series, codes
    if int(keys.max()) * len(keys) < 2**62:
        # With the position in each key a plain sort is stable, and several times quicker.
        order = np.sort(keys * len(keys) + np.arange(len(keys))) % len(keys)
    else:
        order = np.argsort(keys, kind="stable")
    return which[order], series[order], codes[order]


def merge_repeats(placed: Placed, how: str | None) -> tuple[Placed, Floats, Floats | None]:
    """One observation for each series and time, with its value and its regressors."""
    source, ticks = placed.source, placed.ticks
    values = source.values[placed.which]
    regressors = None if source.regressors is None else source.regressors[placed.which]
    repeats = (placed.series[1:] == placed.series[:-1]) & (ticks[1:] == ticks[:-1])
    if not repeats.any():
        return placed, values, regressors
    if how is None:
        raise _repeated(placed, int(repeats.argmax()), int(repeats.sum()))
    firsts = np.flatnonzero(np.concatenate(([True], ~repeats)))
    if regressors is not None:
        regressors = merged_regressors(regressors, firsts, how)
    return placed[firsts], _reduce(values, firsts, how), regressors


def merged_regressors(regressors: Floats, firsts: Ints, how: str | None) -> Floats:
    """A price or a flag does not add up as sales do."""
    return _reduce(regressors, firsts, "last" if how == "last" else "mean")


def _reduce(values: Floats, firsts: Ints, how: str) -> Floats:
    if how == "last":
        return values[np.append(firsts[1:], len(values)) - 1]
    totals = np.add.reduceat(np.nan_to_num(values), firsts)
    counts = np.add.reduceat(~np.isnan(values), firsts, dtype=np.int64)
    return np.where(counts > 0, totals / (np.maximum(counts, 1) if how == "mean" else 1), np.nan)


def _repeated(placed: Placed, at: int, count: int) -> InputError:
    more = f", and {count - 1:,} more rows repeat a time" if count > 1 else ""
    fix = "Set `duplicates: sum`, `mean` or `last`."
    if placed.source.unused and count > 0.05 * len(placed.which):
        fix += (
            f" If another column ({listed(placed.source.unused)}) tells the rows apart, add it to "
            "`id` or `time`."
        )
    return placed.error(
        [at, at + 1], f"{placed.name(at)} has two values for {placed.when(at)}{more}. {fix}"
    )
