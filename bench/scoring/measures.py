"""How a metric gets from the losses of single points to one score for many series.

Every score has the same form: `finish(sum of numerators / sum of denominators)`, with the sums
over series. For a mean over series, the numerator is a series' score and the denominator is 1. For
a pooled metric such as WAPE, they are its errors and its actuals. So any group of series is
scored by adding up its terms, and that is the only averaging over series that there is.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import ClassVar, Literal, NamedTuple

import numpy as np
import pandas as pd

from bench.core.arrays import Bools, Floats, Ints
from bench.scoring.points import Points

LARGEST_RATIO = 100.0
"""A geometric mean clips each ratio to this and its inverse, or one zero would decide it."""


@dataclass(frozen=True)
class Terms:
    """What each of some units, such as series or folds, adds to each model's score.

    The last axis has an entry for each ratio that the score averages, which for most is one.
    """

    numerator: Floats
    """(units, models, ratios)"""
    denominator: Floats
    """(units, 1, ratios). It depends on the data alone, and is 0 where the metric is undefined."""

    @classmethod
    def of_scores(cls, scores: Floats, defined: Bools) -> "Terms":
        """The terms of a plain mean of `scores`, over the units where `defined` is true."""
        counted = scores if defined.all() else np.where(defined, scores, 0.0)
        return cls(counted[..., None], defined[..., None].astype(float))

    @classmethod
    def of_changes(cls, changes: Floats) -> "Terms":
        """The terms of changes to the scores in a plain mean, which leave its denominator alone."""
        return cls(changes[..., None], np.zeros_like(changes[:, :1, ..., None]))

    @classmethod
    def joined(cls, parts: Sequence["Terms"]) -> "Terms":
        return cls(
            np.concatenate([part.numerator for part in parts]),
            np.concatenate([part.denominator for part in parts]),
        )

    def __len__(self) -> int:
        return len(self.numerator)

    def __getitem__(self, units: Ints | Bools) -> "Terms":
        return Terms(self.numerator[units], self.denominator[units])

    @property
    def defined(self) -> Bools:
        """Whether each unit has a score of its own."""
        return np.asarray((self.denominator[:, 0] > 0).all(axis=-1))

    def total(self) -> "Terms":
        """The sum over units, which drops their axis."""
        return Terms(self.numerator.sum(axis=0), self.denominator.sum(axis=0))

    def grouped(self, group: Ints, groups: int) -> "Terms":
        """The sum over each group's units. `group` numbers each unit's group, from 0."""

        def sums(array: Floats) -> Floats:
            columns = array.reshape(len(array), -1).T
            summed = np.column_stack([np.bincount(group, column, groups) for column in columns])
            return np.asarray(summed, float).reshape(groups, *array.shape[1:])

        return Terms(sums(self.numerator), sums(self.denominator))


class Measures(NamedTuple):
    """A metric's terms for some whole series."""

    series: Terms
    folds: Terms
    """Each fold scored as if it were all of its series."""
    subperiods: Terms
    """What each subperiod adds to its series' terms beyond an average subperiod, to first order.

    The arrays have a further axis: (series, models, subperiods, ratios). NaN if it is unknown.
    """
    steps: Terms
    """Each step ahead, already summed over the series."""
    left_out: Ints
    """For each fold, how many of its observed points the metric is undefined at."""


@dataclass(frozen=True, kw_only=True)
class Metric(ABC):
    name: str
    description: str = ""
    target: float | None = None
    """The ideal value, where a score can miss it on either side. Otherwise lower is better."""
    probabilities: tuple[float, ...] = ()
    """The quantiles that it scores. Empty for a metric of point forecasts."""
    is_squared: bool = False
    """Whether a score is in the square of the errors' unit."""
    weighted: bool = False
    """Whether each point counts by the dataset's `weight`."""
    undefined_at: tuple[str, str] = ("point", "points")
    """What a note calls a point that the metric leaves out, and several of them."""
    unit: Literal["number", "percent", "signed"] = "number"
    """How a page writes its scores. 'signed' is a percentage with + or - before it."""
    thread_safe: ClassVar[bool] = True
    """Whether several blocks may be measured at once."""

    def as_loss(self, scores: Floats) -> Floats:
        """The scores as they are ranked, so that lower is better: their distance from the ideal."""
        return scores if self.target is None else np.abs(scores - self.target)

    @np.errstate(all="ignore")
    def value(self, terms: Terms) -> Floats:
        """The score of each unit and model. NaN where the metric is undefined."""
        ratios = np.where(terms.denominator > 0, terms.numerator / terms.denominator, np.nan)
        return self.finish(ratios.mean(axis=-1))

    @property
    def is_root(self) -> bool:
        """Whether a series' score is the square root of its mean loss."""
        return False

    def finish(self, ratio: Floats) -> Floats:
        return ratio

    def slope(self, score: Floats) -> Floats:
        """The derivative of `finish` where it gives these scores."""
        return np.ones_like(score)

    @abstractmethod
    def measure(self, points: Points) -> Measures: ...

    @abstractmethod
    def running(self, points: Points, usable: Bools) -> Floats:
        """(folds, models): each series' score at each of its cutoffs, or NaN while it has none.

        It counts the series' `usable` folds, and only the actuals that are known by that cutoff.
        """


@dataclass(frozen=True, kw_only=True)
class PointMetric(Metric):
    """A metric whose score for one series is R = sum(loss) / sum(weight) over its points."""

    loss: Callable[[Points], Floats]
    weight: Callable[[Points], Floats | Bools] = lambda points: points.observed
    """Zero or false at a point where the metric is undefined, unless it is a ratio of totals."""
    average: Literal["mean", "mean of roots", "geometric mean", "pooled"] = "mean"
    """How the series become one score. `pooled` is R over all their points together."""
    ratio_of_totals: bool = False
    """A point of no weight still adds its loss, as a zero actual does in WAPE."""

    def measure(self, points: Points) -> Measures:
        loss, weight = self._losses_and_weights(points)
        fold_loss, fold_weight = np.einsum("fmh->fm", loss), np.einsum("fmh->fm", weight)
        totals = points.sum_by_series(fold_loss), points.sum_by_series(fold_weight)
        series = self.terms(*totals)
        by_step = points.sum_by_series(loss), points.sum_by_series(weight)
        excess = map(points.excess_by_subperiod, (loss, weight), by_step)
        counted = weight > 0
        if self.ratio_of_totals:
            counted = points.repeat_by_fold(series.defined)[:, None, None] | self._is_pooled
        return Measures(
            series=series,
            folds=self.terms(fold_loss, fold_weight),
            subperiods=self._influence(*totals, *excess),
            steps=self.terms(*(each.swapaxes(1, 2) for each in by_step)).total(),
            left_out=np.count_nonzero(points.observed & ~counted, axis=(1, 2)),
        )

    def terms(self, loss: Floats, weight: Floats) -> Terms:
        """The terms of series whose points have these total losses and weights."""
        if self._is_pooled:
            return Terms(loss[..., None], weight[..., None])
        return Terms.of_scores(self._addend(loss / weight)[0], weight > 0)

    def finish(self, ratio: Floats) -> Floats:
        return np.exp(ratio) if self.average == "geometric mean" else ratio

    def slope(self, score: Floats) -> Floats:
        return score if self.average == "geometric mean" else super().slope(score)

    @property
    def is_root(self) -> bool:
        return self.average == "mean of roots"

    @property
    def _is_pooled(self) -> bool:
        return self.average == "pooled"

    def _addend(self, ratio: Floats) -> tuple[Floats, Floats | float]:
        """What a series with this R adds to the sum over series, and its derivative by R."""
        if self.is_root:
            return np.sqrt(ratio), np.where(ratio > 0, 0.5 / np.sqrt(ratio), 0.0)
        if self.average == "geometric mean":
            clipped = np.clip(ratio, 1 / LARGEST_RATIO, LARGEST_RATIO)
            return np.log(clipped), np.where(clipped == ratio, 1 / clipped, 0.0)
        return ratio, 1.0

    def _influence(self, loss: Floats, weight: Floats, d_loss: Floats, d_weight: Floats) -> Terms:
        """How each subperiod's changes to a series' total loss and weight change its terms.

        They change R by (d_loss - R d_weight) / weight: the usual linearisation of a ratio
        estimator. A pooled metric needs none, since its terms are sums already.
        """
        if self._is_pooled:
            return self.terms(d_loss, d_weight)
        ratio, weight = (loss / weight)[..., None], weight[..., None]
        influence = self._addend(ratio)[1] * (d_loss - ratio * d_weight) / weight
        return Terms.of_changes(np.where(weight > 0, influence, 0.0))

    def running(self, points: Points, usable: Bools) -> Floats:
        folds = points.folds
        both = np.concatenate(self._losses_and_weights(replace(points, hindsight=False)), axis=1)
        rows, series = folds.test_rows.ravel(), np.repeat(folds.series, folds.horizon)
        in_time_order = np.lexsort((rows, series))
        by_point = np.where(usable[:, None, None], both, 0.0).swapaxes(1, 2).reshape(len(rows), -1)
        # A sum for each series: one over all of them would round by other series' later values.
        sums = pd.DataFrame(by_point[in_time_order]).groupby(series).cumsum(skipna=False).to_numpy()
        sorted_rows = np.minimum(rows[in_time_order], points.dataset.offsets[series + 1])
        last_known = np.searchsorted(sorted_rows, folds.end) - 1
        any_known = (last_known >= 0) & (series[last_known] == folds.series)
        known = np.where(any_known[:, None], sums[last_known], 0.0)
        with np.errstate(all="ignore"):
            return self.value(self.terms(known[:, :-1], known[:, -1:]))

    @np.errstate(all="ignore")
    def _losses_and_weights(self, points: Points) -> tuple[Floats, Floats]:
        """Each point's loss and weight. Both are 0 at a point that does not count."""
        weight = np.where(points.observed, self.weight(points), 0.0)
        counted = points.observed if self.ratio_of_totals else weight > 0
        loss = self.loss(points)
        if self.weighted and points.weight is not None:
            loss, weight = loss * points.weight, weight * points.weight
        return (loss if counted.all() else np.where(counted, loss, 0.0)), weight


@dataclass(frozen=True, kw_only=True)
class RelativeMetric(Metric):
    """The mean over some metrics of the ratio of a model's score to a reference forecast's."""

    parts: tuple[PointMetric, ...]
    reference: Callable[[Points], Points]

    def measure(self, points: Points) -> Measures:
        both = points.followed_by(self.reference(points))
        measured = [part.measure(both) for part in self.parts]

        def relative(parts: list[Terms]) -> Terms:
            sums = np.concatenate([part.numerator for part in parts], axis=-1)
            return Terms(sums[:, :-1], sums[:, -1:])

        return Measures(
            series=relative([each.series for each in measured]),
            folds=relative([each.folds for each in measured]),
            subperiods=relative([each.subperiods for each in measured]),
            steps=relative([each.steps for each in measured]),
            left_out=np.max([each.left_out for each in measured], axis=0),
        )

    @np.errstate(all="ignore")
    def running(self, points: Points, usable: Bools) -> Floats:
        both = points.followed_by(self.reference(points))
        scores = np.stack([part.running(both, usable) for part in self.parts], axis=-1)
        return self.value(Terms(scores[:, :-1], scores[:, -1:]))
