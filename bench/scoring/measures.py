"""What every metric can do, and how the built-in ones pool the losses of single points."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd

from bench.core.arrays import Bools, Floats
from bench.scoring.points import Points


class Cells(NamedTuple):
    """A metric's values, with the models on axis 1, and where it is defined for all of them."""

    values: Floats
    defined: Bools
    """Of length 1 on axis 1."""


class Measures(NamedTuple):
    """A metric on one block."""

    series: Cells
    steps: Cells
    """(series, models, horizon)"""
    folds: Cells
    pull: Floats
    """How far each fold pulls its series' score up or down, to first order. Its mean is zero."""
    left_out: int
    """The observed points at which the metric is undefined."""


@dataclass(frozen=True, kw_only=True)
class Metric(ABC):
    name: str
    description: str = ""
    target: float | None = None
    """The ideal value, where a score can miss it on either side. Otherwise lower is better."""
    root: bool = False
    """The score is the square root of a mean."""
    needs_intervals: bool = False
    undefined_at: tuple[str, str] = ("point", "points")
    """What a point that it leaves out is called, and several."""

    def badness(self, scores: Floats) -> Floats:
        """What is ranked: lower is better."""
        return scores if self.target is None else np.abs(scores - self.target)

    @abstractmethod
    def measure(self, points: Points) -> Measures: ...

    @abstractmethod
    def known(self, points: Points, usable: Bools) -> Floats:
        """The score at each cutoff, from the series' `usable` folds and the actuals known by then.

        (folds, models), and NaN while nothing is known.
        """


@dataclass(frozen=True, kw_only=True)
class PooledMetric(Metric):
    """The sum of the points' losses over the sum of their weights, or the root of that."""

    loss: Callable[[Points], Floats]
    weight: Callable[[Points], Floats | Bools] = lambda points: points.observed
    """Zero or false at a point where the metric is undefined, unless `keeps_weightless`."""
    keeps_weightless: bool = False
    """A point of no weight still adds its loss, as a zero actual does in WAPE."""

    def measure(self, points: Points) -> Measures:
        loss, weight = self._terms(points)
        step_loss, step_weight = (np.add.reduceat(a, points.firsts) for a in (loss, weight))
        fold_loss, fold_weight = loss.sum(axis=2), weight.sum(axis=2)
        total, mass = (np.add.reduceat(a, points.firsts) for a in (fold_loss, fold_weight))
        series = self._cells(total, mass)

        slope = points.counts[:, None] / mass
        if self.root:
            slope = slope * np.where(series.values > 0, 0.5 / series.values, 0.0)
        excess = fold_loss - fold_weight * np.repeat(total / mass, points.counts, axis=0)
        pull = excess * np.repeat(slope, points.counts, axis=0)

        used = weight > 0
        if self.keeps_weightless:
            used = np.repeat(series.defined, points.counts, axis=0)[:, :, None]
        return Measures(
            series=series,
            steps=self._cells(step_loss, step_weight),
            folds=self._cells(fold_loss, fold_weight),
            pull=pull,
            left_out=int(np.count_nonzero(points.observed & ~used)),
        )

    def known(self, points: Points, usable: Bools) -> Floats:
        folds = points.folds
        terms = np.where(usable[:, None, None], np.concatenate(self._terms(points), axis=1), 0.0)
        rows = folds.test_rows.ravel()
        owner = np.repeat(folds.series, folds.horizon)
        by_time = np.lexsort((rows, owner))
        terms = terms.transpose(0, 2, 1).reshape(len(rows), -1)[by_time]
        # A sum for each series: one over all of them would round by other series' later values.
        running = pd.DataFrame(terms).groupby(owner).cumsum(skipna=False).to_numpy()
        inside = np.minimum(rows[by_time], points.dataset.offsets[owner + 1])
        last = np.searchsorted(inside, folds.end) - 1
        sums = np.where(((last >= 0) & (owner[last] == folds.series))[:, None], running[last], 0.0)
        scores = self._cells(sums[:, :-1], sums[:, -1:])
        return np.where(scores.defined, scores.values, np.nan)

    def _terms(self, points: Points) -> tuple[Floats, Floats]:
        weight = np.where(points.observed, self.weight(points), 0.0)
        counted = points.observed if self.keeps_weightless else weight > 0
        loss = self.loss(points)
        return (loss if counted.all() else np.where(counted, loss, 0.0)), weight

    def _cells(self, loss: Floats, weight: Floats) -> Cells:
        mean = loss / weight
        return Cells(np.sqrt(mean) if self.root else mean, weight > 0)
