"""The horizon, `min_train` and origins of a split, where the config leaves them open.

They depend on the data alone. They also change as little as they can when the data grows by a
period, so that a rerun takes most fits from the cache and can be compared with the run before.
"""

from dataclasses import dataclass
from itertools import count
from math import ceil, gcd

import numpy as np

from bench.core.arrays import Ints
from bench.core.dataset import Dataset
from bench.core.specs import SplitSpec

USUAL_LEAST_TRAIN = 6
LEAST_TRAIN = 3
"""The default min_train never shrinks below this."""
LEAST_HORIZON = 2
"""Nor the default horizon below this, unless the series cannot hold it."""
LEAST_ORIGINS = 4
"""With four origins, three are still origins after one more period of data is added."""
FEW_SERIES = 10
"""Under this many series, the evidence for a verdict has to come from time."""
ORIGINS_BY_SIZE = ((FEW_SERIES, 25), (100, 13), (1_000, 6))
"""Pairs of a panel size and the number of origins that a smaller panel gets.

25 and 13 are the latest origin, and each month of the year twice or once.
"""
HORIZONS_SPANNED, HORIZONS_SPANNED_BY_FEW = 2.5, 8
"""The stretch that the folds aim to score is this many horizons long, and at least a year.

A verdict needs 2.5 to say whether a difference lasts.
"""
LEAST_HORIZONS_FOR_FEW = 2.75
"""Few series get a shorter horizon rather than a scored stretch of fewer horizons than this.

A verdict needs 2.5. At 3, the horizon would change just as an export reaches five whole years.
"""
_GOLDEN_RATIO = (1 + 5**0.5) / 2


@dataclass(frozen=True)
class Sizes:
    horizon: int
    min_train: int

    def fold_length(self, gap: int) -> int:
        """The fewest values that hold one fold."""
        return self.min_train + gap + self.horizon


def usual_sizes(dataset: Dataset, split: SplitSpec) -> Sizes:
    """The stated sizes, or the defaults for series that are long enough."""
    horizon = split.horizon or dataset.horizon or dataset.calendar.horizon
    min_train = max(2 * dataset.season, USUAL_LEAST_TRAIN)
    if split.origins == 1 and horizon == dataset.horizon:
        # A published split covers its short series too.
        min_train = USUAL_LEAST_TRAIN
    if split.window != "expanding":
        if split.min_train and split.min_train > split.window:
            raise split.where.at("window").error(
                f"a window of {split.window} can never hold the {split.min_train} values that "
                "`min_train` asks for. Lengthen `window`, or lower `min_train`."
            )
        min_train = min(min_train, split.window)
    return Sizes(horizon, split.min_train or min_train)


def least_sizes(dataset: Dataset, split: SplitSpec) -> Sizes:
    """How far the sizes may shrink. Stated sizes and the data's own horizon never do."""
    min_train = split.min_train or min(LEAST_TRAIN, usual_sizes(dataset, split).min_train)
    return Sizes(split.horizon or dataset.horizon or 1, min_train)


def leaves_origins_open(split: SplitSpec) -> bool:
    return not (split.origins or split.step or split.cutoffs)


def fitted_sizes(dataset: Dataset, split: SplitSpec, length: int) -> Sizes:
    """The sizes for series that have `length` values besides the gap.

    The horizon shrinks first. If two seasons leave too little even for a short one, a third of the
    series is kept back for scoring instead.
    """
    usual, least = usual_sizes(dataset, split), least_sizes(dataset, split)
    shortest = max(least.horizon, LEAST_HORIZON)
    lowered = min(2 * length // 3, length - least.horizon, usual.min_train)
    lowered = max(lowered, least.min_train)
    if leaves_origins_open(split):
        for min_train in (usual.min_train, lowered):
            if horizon := _horizon_that_fits(dataset, usual.horizon, shortest, length - min_train):
                return Sizes(horizon, min_train)
    elif length - usual.min_train >= min(shortest, usual.horizon):
        return Sizes(min(usual.horizon, length - usual.min_train), usual.min_train)
    spare = length - lowered
    return Sizes(min(max(spare // 3, shortest), usual.horizon, spare), lowered)


def _horizon_that_fits(dataset: Dataset, usual: int, shortest: int, spare: int) -> int | None:
    """The usual horizon, its half or its quarter: the longest that has origins enough in `spare`.

    A horizon that followed the data's length more closely would change with every new period.
    """
    horizons = [min(max(ceil(usual / parts), shortest), usual) for parts in (1, 2, 4)]
    for horizon in horizons:
        needed = horizon + LEAST_ORIGINS - 1
        if len(dataset.ids) < FEW_SERIES and horizon > horizons[-1]:
            needed = ceil(LEAST_HORIZONS_FOR_FEW * horizon)
        if spare >= needed:
            return horizon
    return None


def origins_for_step(dataset: Dataset, horizon: int, step: int) -> int:
    """The number of origins when only `step` is stated: enough to score a whole season."""
    whole_season = 1 - (horizon - dataset.season) // min(step, horizon)
    return max(whole_season, HORIZONS_SPANNED_BY_FEW if len(dataset.ids) < FEW_SERIES else 3)


def periods_in_year(dataset: Dataset) -> int:
    """To the nearest whole number. 0 for series with no dates."""
    if not dataset.calendar.dated:
        return 0
    many = 1_200  # Months and business days vary in length, so take the mean of many.
    first = dataset.times[dataset.offsets[:-1]].min(keepdims=True)
    days = (dataset.calendar.advance(first, np.array([many])) - first)[0] / np.timedelta64(1, "D")
    return round(365.25 * many / float(days))


def spread_origins(dataset: Dataset, sizes: Sizes, latest: int, position: int) -> Ints:
    """The default origins, as ascending numbers of steps before the latest one, which is 0.

    At the latest origin a typical series has `latest` values to train on, and the panel has run for
    `position` steps. The other origins lie on a grid that is counted from the panel's start, so
    they stay where they are as data is added. Where the series are too short for enough of these,
    the rest are filled in between, at the points of the season that have the fewest origins.
    """
    year, horizon, season = periods_in_year(dataset), sizes.horizon, dataset.season
    wanted = _number_of_origins(dataset, horizon) - 1
    step = _grid_step(dataset, horizon, year, wanted)
    # A model that has seen under a third of the history says little of one that has seen it all.
    # Nor does one that cannot use a further season yet, unless waiting would halve the span.
    # Scoring a whole year matters more than either.
    usable = (2 * each for each in dataset.seasons[1:] if 2 * each <= latest * 2 // 3)
    shortest_train = max([latest // 3, *usable])
    if len(dataset.ids) >= FEW_SERIES:
        # A panel has a verdict without old origins, where short windows favour the simplest models.
        shortest_train = max(shortest_train, latest - max(latest // 3, year, horizon, wanted))
    if 0 < year <= latest + horizon:
        shortest_train = min(shortest_train, latest + horizon - year)
    furthest = latest - max(shortest_train, sizes.min_train)
    steps_back = np.arange(1, min(furthest, wanted * step) + 1)

    positions = position - steps_back
    off_grid = positions % step != 0
    # Multiples of the golden ratio, modulo 1, order the integers so that those which come first
    # are always spread evenly (the three-gap theorem).
    order = np.lexsort((positions * _GOLDEN_RATIO % 1, off_grid))
    turn = _earlier_equals(positions[order] % season)
    chosen = order[np.lexsort((turn, off_grid[order]))[:wanted]]
    steps_back = np.concatenate(([0], np.sort(steps_back[chosen])))
    if season == year > 1 and len(steps_back) % season == 1 and len(steps_back) > season:
        # The latest origin is one over whole years, so it replaces the oldest of its month.
        steps_back = np.delete(steps_back, np.flatnonzero(steps_back % season == 0)[1:][-1:])
    return steps_back


def _number_of_origins(dataset: Dataset, horizon: int) -> int:
    """By the panel's size, raised to at most 13 where scoring the whole season takes more."""
    by_size = next((n for size, n in ORIGINS_BY_SIZE if len(dataset.ids) < size), LEAST_ORIGINS)
    _, middling = ORIGINS_BY_SIZE[1]
    return max(by_size, min(ceil(dataset.season / horizon) + 1, middling))


def _grid_step(dataset: Dataset, horizon: int, year: int, origins: int) -> int:
    """The shortest step that spans enough, and puts origins on different points of the season."""
    season = dataset.season
    # The grid's newest origin may lie right before the latest, so the others must span enough.
    to_span_year = ceil((max(year, season) - horizon) / (origins - 1))
    to_span_horizons = ceil((HORIZONS_SPANNED - 1) * horizon / (origins - 1))
    if len(dataset.ids) < FEW_SERIES:
        to_span_horizons = (HORIZONS_SPANNED_BY_FEW - 1) * horizon // origins
    return next(
        step
        for step in count(max(to_span_year, to_span_horizons, 1))
        if season // gcd(step, season) >= min(origins, season)
    )


def _earlier_equals(values: Ints) -> Ints:
    """For each value, how many of those before it are equal to it."""
    order = np.argsort(values, kind="stable")
    counts = np.empty_like(order)
    counts[order] = np.arange(len(values)) - np.searchsorted(values[order], values[order])
    return counts
