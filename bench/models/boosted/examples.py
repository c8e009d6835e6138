"""The past origins of a panel that a pooled model learns from, each on a scale of its own."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from bench.core.arrays import Floats, Ints, offsets_of, ranges
from bench.core.contract import Task

SCALE_SEASONS, LEAST_SCALE_WINDOW, SCALE_HORIZONS = 8, 40, 4
"""The scale is measured over the longest of so many seasons, periods and horizons."""
FLAT = 1e-9  # changes this small beside a series' mean size are rounding noise
BREAK = 20.0
"""An origin is no example if the scale grows so many times over its horizon, as at a launch.

The trees would learn errors of thousands of scales from it, and repeat them at the later scale.
"""
RECENCY = 1.5
"""An origin's age is a uniform share of its series to this power, so recent ones are commoner."""


class RunningMeans:
    """The means of any spans of a flat array, each in constant time."""

    def __init__(self, values: Floats) -> None:
        self._sums = np.concatenate(([0.0], np.cumsum(values)))

    def __call__(self, first: Ints, stop: Ints) -> Floats:
        """The mean of each `values[first:stop]`, or NaN where that is empty."""
        first = np.minimum(first, len(self._sums) - 1)
        stop = np.maximum(stop, first)
        return (self._sums[stop] - self._sums[first]) / np.where(stop > first, stop - first, np.nan)


class Stack:
    """Training windows end to end, each divided by its mean size so that sums keep their digits."""

    def __init__(self, tasks: Sequence[Task], horizon: int, intermittent: bool) -> None:
        self.tasks, self.horizon, self.intermittent = tasks, horizon, intermittent
        self.season = tasks[0].season
        self.lengths = np.array([len(task.y) for task in tasks])
        self.offsets = offsets_of(self.lengths)
        y = np.concatenate([task.y for task in tasks])
        sizes = np.add.reduceat(np.abs(y), self.offsets[:-1]) / self.lengths
        self.units = np.where(sizes > 0, sizes, 1.0)
        self.y = y / self.units.repeat(self.lengths)
        self.means = RunningMeans(self.y)
        self.changes = {
            lag: RunningMeans(np.abs(self.y - np.roll(self.y, lag))) for lag in {1, self.season}
        }

    @cached_property
    def origin_counts(self) -> Ints:
        """For each series, how many past origins have enough values behind them to learn from.

        That is a little over a season, or half of the series if that is less.
        """
        least = np.minimum(max(self.season + 2, 4), np.maximum(self.lengths // 2, 3))
        return np.maximum(self.lengths - least, 0)

    def last_origins(self) -> "Origins":
        """Each series' own cutoff."""
        return Origins(self, np.arange(len(self.lengths))[:, None], self.offsets[1:, None])

    def past_origins(self, most: int, rng: np.random.Generator) -> "Origins":
        """The past origins whose scale suits what followed, or a sample if there are over `most`.

        A longer series gets more of the sample, by the root of its length.
        """
        usable = self.origin_counts
        if usable.sum() <= most:
            series, age = (
                np.arange(len(usable)).repeat(usable),
                ranges(np.zeros_like(usable), usable),
            )
        else:
            series = rng.choice(len(usable), most, p=np.sqrt(usable) / np.sqrt(usable).sum())
            age = (rng.random(most) ** RECENCY * usable[series]).astype(np.int64)
        origins = Origins(self, series[:, None], (self.offsets[series + 1] - 1 - age)[:, None])
        kept = origins.scale[:, 0] > 0
        if not self.intermittent:
            later = np.minimum(origins.end + self.horizon, self.offsets[origins.series + 1])
            kept &= (Origins(self, origins.series, later).scale <= BREAK * origins.scale)[:, 0]
        return Origins(self, origins.series[kept], origins.end[kept])


@dataclass(frozen=True)
class Origins:
    """Points from which to forecast. Every array is a column, to broadcast against the steps.

    Positions are counted from the origin: -1 is the last known value, and 0 is the first step.
    """

    stack: Stack
    series: Ints
    end: Ints
    """The origin's place in the stack."""

    def __len__(self) -> int:
        return len(self.series)

    @cached_property
    def start(self) -> Ints:
        return self.stack.offsets[self.series]

    def value(self, position: Ints | int) -> Floats:
        """The value at a position, or NaN outside its series."""
        rows = self.end + position
        inside = (rows >= self.start) & (rows < self.stack.offsets[self.series + 1])
        return np.where(inside, self.stack.y.take(rows, mode="clip"), np.nan)

    def mean(
        self, first: Ints | int, stop: Ints | int = 0, of: RunningMeans | None = None
    ) -> Floats:
        """The mean of the values, or of another column, from `first` up to `stop`."""
        return (of or self.stack.means)(np.maximum(self.end + first, self.start), self.end + stop)

    def mean_change(self, lag: int, periods: Ints | int) -> Floats:
        """The mean of |y[t] - y[t - lag]| over the last `periods`."""
        return self.stack.changes[lag](np.maximum(self.end - periods, self.start + lag), self.end)

    @cached_property
    def length(self) -> Ints:
        return self.end - self.start

    @cached_property
    def age(self) -> Ints:
        """The steps from here to the series' cutoff. In a panel, one age is one date."""
        return self.stack.offsets[self.series + 1] - self.end

    @cached_property
    def centre(self) -> Floats:
        """The mean of the last season, or of a longer span where one season has few demands."""
        return self.mean(-(self._scale_window if self.stack.intermittent else self.stack.season))

    @cached_property
    def scale(self) -> Floats:
        """The recent error of the seasonal naive forecast, as in MASE. Zero if that was exact."""
        season, window = self.stack.season, self._scale_window
        if self.stack.intermittent:
            # After a launch or a long pause, the whole history understates the changes.
            spans = (self.length, window, max(season, self.stack.horizon))
            scale = np.max([self.mean_change(1, span) for span in spans], axis=0)
        else:
            has_pairs = self.length >= season + max(season // 2, 2)
            scale = np.where(
                has_pairs, self.mean_change(season, window), self.mean_change(1, window)
            )
        return np.where(scale > FLAT, scale, 0.0)

    def per_scale(self, differences: Floats) -> Floats:
        return differences / np.where(self.scale > 0, self.scale, np.inf)

    def standardised(self, values: Floats) -> Floats:
        return self.per_scale(values - self.centre)

    def in_units(self, standardised: Floats) -> Floats:
        """Standardised forecasts of every step, in the data's own unit.

        A history with no scale is flat, or repeats its season exactly, and so goes on as it was.
        """
        season = self.stack.season
        repeated = self.value(np.arange(self.stack.horizon) % season - season)
        unchanged = np.where(np.isnan(repeated), self.centre, repeated)
        values = np.where(self.scale > 0, self.centre + standardised * self.scale, unchanged)
        return values * self.stack.units[self.series]

    @property
    def _scale_window(self) -> int:
        stack = self.stack
        return max(SCALE_SEASONS * stack.season, LEAST_SCALE_WINDOW, SCALE_HORIZONS * stack.horizon)
