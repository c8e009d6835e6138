"""Cut the stretch of time that some folds score into subperiods, to see how a score varies in it.

A point belongs to the subperiod of the time that it forecasts, whatever its origin. So folds that
overlap do not count one unusual week several times over.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from bench.core.arrays import Bools, Floats, Ints, cell_totals
from bench.core.dataset import Folds

FEWEST_SUBPERIODS, MOST_SUBPERIODS = 4, 25
"""There is a subperiod for each horizon that is scored, within these limits.

Fewer would leave a t-test with almost no power. More would add little power, and cost memory.
"""


class Layout(NamedTuple):
    """How the folds of some series lie in time."""

    series: int
    origins: int
    horizons: float
    """How many horizons the origins are worth, without their overlap."""
    subperiod_count: int
    """How many subperiods hold a point. It is 1 if the folds share one origin."""
    design_effect: float
    """The factor by which the subperiods' spread understates a variance, since folds cross them.

    The errors of one fold are taken to move together, so it is n^2 / sum(n_j^2) for folds of n
    steps, with those of the gap, of which n_j lie in subperiod j. It is 1 if no fold crosses.
    """
    centred_share: float
    """The share of a variance that is left once each step's mean over the origins is taken out."""

    @property
    def overlaps(self) -> bool:
        return self.horizons < self.origins


@dataclass(frozen=True)
class Subperiods:
    """Consecutive subperiods that weigh about the same in the score."""

    positions: Ints
    """How many steps each origin lies after the first, without any time between the folds."""
    group: Ints | None
    """Of each series, if they are grouped. A group is judged alone, on its own subperiods."""
    of_step: Ints
    """(groups, origins, steps): the subperiod of each step, up to the last that is scored."""
    scored: Ints
    """The steps that are scored, from 0 for the first after the origin."""

    @classmethod
    def of(
        cls,
        folds: Folds,
        steps: Bools | None = None,
        group: Ints | None = None,
        spaced_as: Folds | None = None,
    ) -> "Subperiods":
        """`steps` marks the steps of the horizon that are scored; by default, all.

        `spaced_as` has the same origins, for folds whose rows do not show how far apart those are.
        """
        scored = folds.gap + (np.arange(folds.horizon) if steps is None else np.flatnonzero(steps))
        span = int(scored[-1]) + 1
        positions = _origin_positions(folds if spaced_as is None else spaced_as, span)
        groups = 1 if group is None else int(group.max()) + 1
        cells = (_of_folds(group, folds), folds.origin)
        sizes = cell_totals((groups, len(positions)), cells, _weights(folds))
        times = positions[:, None] + np.arange(span)

        def by_time(steps: Ints) -> Floats:
            """The weight of each group's folds that have one of these steps at each time."""
            cells = (np.arange(groups)[:, None, None], times[:, steps])
            return cell_totals((groups, int(times.max()) + 1), cells, sizes[..., None])

        origins = np.count_nonzero(sizes, axis=1)
        horizons = np.count_nonzero(by_time(np.arange(span)), axis=1) / span
        # Where most series have few of the origins, those are worth fewer (Kish's design effect).
        uneven = origins * (sizes**2).sum(axis=1) / np.maximum(sizes.sum(axis=1), 1) ** 2
        counts = _floor(horizons / np.maximum(uneven, 1)).clip(FEWEST_SUBPERIODS, MOST_SUBPERIODS)
        counts[origins < 2] = 1
        points = by_time(scored)
        middles = (points.cumsum(axis=1) - points / 2) / np.maximum(points.sum(axis=1), 1)[:, None]
        of_time = np.minimum(_floor(middles * counts[:, None]), counts[:, None] - 1)
        return cls(positions, group, of_time[:, times], scored)

    @property
    def count(self) -> int:
        """The most that a group has."""
        return int(self.of_step.max()) + 1

    def of_points(self, folds: Folds) -> Ints:
        """(folds, horizon): each point's subperiod. That of a step not scored means nothing."""
        steps = np.minimum(np.arange(folds.gap, folds.steps), self.scored[-1])
        return np.asarray(self.of_step[..., steps][_of_folds(self.group, folds), folds.origin])

    def layout(self, folds: Folds) -> Layout:
        """The layout of some folds of one group."""
        origins, origin = np.unique(folds.origin, return_inverse=True)
        shares = np.bincount(origin, _weights(folds)) / len(folds.first_of_series)
        of_step = self.of_step[_of_folds(self.group, folds)[0], origins]
        span, count = of_step.shape[1], int(of_step.max()) + 1
        by_origin = cell_totals((len(origins), count), (np.arange(len(origins))[:, None], of_step))
        cells = (np.arange(len(self.scored)), of_step[:, self.scored])
        by_step = cell_totals((len(self.scored), count), cells, shares[:, None])
        return Layout(
            series=len(folds.first_of_series),
            origins=len(origins),
            horizons=1 + int(np.minimum(np.diff(self.positions[origins]), span).sum()) / span,
            subperiod_count=int(by_step.any(axis=0).sum()) if len(origins) > 1 else 1,
            design_effect=float(span**2 / (shares @ (by_origin**2).sum(axis=1))),
            centred_share=round(float(1 - (by_step**2).sum(axis=1).mean()), 12),
        )


def _floor(values: Floats) -> Ints:
    """Rounded down, where a whole number may have come out a hair too small."""
    return np.round(values, 9).astype(np.int64)


def _weights(folds: Folds) -> Floats:
    """Each fold's share of its series, since every series counts the same in most scores."""
    series = folds.series_number
    return np.asarray(1 / np.bincount(series)[series])


def _of_folds(group: Ints | None, folds: Folds) -> Ints:
    return np.zeros_like(folds.series) if group is None else group[folds.series]


def _origin_positions(folds: Folds, span: int) -> Ints:
    """Each origin's steps after the first, by its number, with at most `span` between two.

    Two origins that no series shares are taken to lie that far apart.
    """
    origins, origin = np.unique(folds.origin, return_inverse=True)
    spacing = np.full(max(len(origins) - 1, 0), span)
    follows = (np.diff(folds.series) == 0) & (np.diff(origin) == 1)
    spacing[origin[:-1][follows]] = np.minimum(np.diff(folds.end)[follows], span)
    positions = np.zeros(origins.max(initial=0) + 1, np.int64)
    positions[origins[1:]] = np.cumsum(spacing)
    return positions
