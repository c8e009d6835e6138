"""Cut the stretch of time that some folds score into subperiods, to see how a score varies in it.

A point belongs to the subperiod of the time that it forecasts, whatever its origin. So folds that
overlap do not count one unusual week several times over.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from bench.core.arrays import Bools, Floats, Ints
from bench.core.dataset import Folds

FEWEST, MOST = 4, 25
"""There is a subperiod for each horizon that is scored, within these limits.

Fewer would leave a t-test with almost no power. More would add little power, and cost memory.
"""


class Layout(NamedTuple):
    """How some folds lie across the subperiods."""

    subperiods: int
    """How many have points of theirs. It is 1 if they share one origin."""
    design_effect: float
    """The factor by which the subperiods' spread understates a variance, since folds cross them.

    The errors of one fold are taken to move together, so it is sum(n^2) / sum(n_j^2) for folds of n
    steps, of which n_j lie in subperiod j. That is 1 if no fold crosses a boundary.
    """
    kept: float
    """The share of a variance that is left once each step's mean over the origins is taken out."""


@dataclass(frozen=True)
class Subperiods:
    count: int
    origins: Ints
    """The numbers of the origins, ascending."""
    of_step: Ints
    """The subperiod of each origin's steps, with those of the gap: (origins, steps)."""
    scored: Ints
    """The columns of `of_step` that are scored."""

    @classmethod
    def of(cls, folds: Folds, steps: Bools | None = None) -> "Subperiods":
        """Consecutive subperiods with about as many points each. `steps` marks those scored."""
        origins, sizes = np.unique(folds.origin, return_counts=True)
        scored = folds.gap + (np.arange(folds.horizon) if steps is None else np.flatnonzero(steps))
        times = origin_positions(folds)[:, None] + np.arange(folds.steps)
        points = np.bincount(times[:, scored].ravel(), sizes.repeat(len(scored)))
        count = min(max(int(horizons_scored(folds)), FEWEST), MOST) if len(origins) > 1 else 1
        middles = (np.cumsum(points) - points / 2) / max(points.sum(), 1)
        return cls(count, origins, (middles * count).astype(np.int64)[times], scored)

    def members(self, folds: Folds) -> Floats:
        """An indicator of each point's subperiod: (folds, horizon, subperiods)."""
        table = np.zeros((len(self.origins), folds.horizon, self.count))
        table[:, self.scored - folds.gap] = np.eye(self.count)[self.of_step[:, self.scored]]
        return table.take(np.searchsorted(self.origins, folds.origin), axis=0)

    def layout(self, folds: Folds) -> Layout:
        """Of all the folds that these subperiods were made for, or of some of them."""
        origins, sizes = np.unique(folds.origin, return_counts=True)
        inside = np.eye(self.count)[self.of_step[np.searchsorted(self.origins, origins)]]
        weights = sizes / sizes.sum()
        by_step = np.tensordot(weights, inside[:, self.scored], 1)
        return Layout(
            subperiods=int(by_step.any(axis=0).sum()) if len(origins) > 1 else 1,
            design_effect=float(1 / (weights @ (inside.mean(axis=1) ** 2).sum(axis=1))),
            kept=float(1 - (by_step**2).sum(axis=1).mean()),
        )


def origin_positions(folds: Folds) -> Ints:
    """How many steps each origin lies after the first.

    Two origins that no series shares are taken to lie a whole horizon apart.
    """
    origins, origin = np.unique(folds.origin, return_inverse=True)
    spacing = np.full(max(len(origins) - 1, 0), folds.steps)
    follows = (np.diff(folds.series) == 0) & (np.diff(origin) == 1)
    spacing[origin[:-1][follows]] = np.diff(folds.end)[follows]
    return np.concatenate(([0], np.cumsum(spacing)))


def horizons_scored(folds: Folds) -> float:
    """How many horizons the origins are worth, without their overlap."""
    return 1 + int(np.minimum(np.diff(origin_positions(folds)), folds.steps).sum()) / folds.steps
