"""The paired differences between models, laid out by series and by period, for the tests.

A relative effect is the log of two scores' ratio, and the differences are its first-order terms
(the delta method). Then a model that is far worse is not excused because its errors also vary more.
"""

from dataclasses import dataclass

import numpy as np

from bench.core.arrays import Floats, Ints
from bench.scoring.origins import Timeline
from bench.scoring.ranks import TIE
from bench.scoring.tally import Tally


@dataclass(frozen=True)
class Sample:
    """Each model less the first, which is the reference. A positive effect is worse than it."""

    effect: Floats
    between: Floats
    """(series, models): the series' scores, about their mean."""
    within: Floats
    """(folds, models): each fold's pull on the overall score."""
    by_period: Floats
    """(periods, models): the sums of `within`."""
    weights: Floats
    """Each period's share of the score."""
    sizes: Floats
    """Each series' share of the reference's score."""
    unevenness: float
    """The squared coefficient of variation of the reference's losses from fold to fold."""


def has_ratios(tally: Tally, models: Ints) -> bool:
    """Whether the scores are sizes, so that one can be a multiple of another."""
    positive = (tally.scores[models] > 0).all() and not (tally.series.values[:, models] < 0).any()
    return bool(positive) and tally.metric.target is None


def paired_sample(tally: Tally, time: Timeline, models: Ints, relative: bool) -> Sample | None:
    """None if the metric has no value on any single fold."""
    effect, slope = _effects(tally, models, relative)
    owner = np.cumsum(np.diff(time.series, prepend=-1) > 0) - 1
    pull = np.where(slope != 0, tally.pull[:, models] * slope, 0.0)
    usable = tally.series.defined[owner, 0] & np.isfinite(pull).all(axis=1)
    # A fold of zero actuals has no WAPE of its own, and still pulls its series'.
    usable &= tally.folds.defined[:, 0] | (pull != 0).any(axis=1)
    if not usable.any() or not slope[0]:
        return None
    kept, series, counts = np.unique(owner[usable], return_inverse=True, return_counts=True)
    pull, period = pull[usable], time.period[usable] - time.period[usable].min()

    scores = np.where(slope != 0, tally.series.values[np.ix_(kept, models)] * slope, 0.0)
    between = scores - scores[:, :1]
    between -= between.mean(axis=0)
    within = (pull - pull[:, :1]) / np.bincount(owner)[kept][series, None]
    # A series with one fold has no mean of its own from which that fold could stray.
    alone = counts[series] == 1
    within[alone] = between[series[alone]]
    within /= len(kept)
    sizes = scores[:, 0] if relative else np.ones(len(kept))
    return Sample(
        effect=effect,
        between=between,
        within=within,
        by_period=np.column_stack([np.bincount(period, column) for column in within.T]),
        weights=np.bincount(period, 1 / (len(kept) * counts[series])).astype(np.float64),
        sizes=sizes / sizes.sum(),
        unevenness=relative * np.mean((pull[:, 0] * (2 if tally.metric.root else 1)) ** 2),
    )


def _effects(tally: Tally, models: Ints, relative: bool) -> tuple[Floats, Floats]:
    """Each effect, and its derivative by the model's score."""
    target, scores = tally.metric.target, tally.scores[models]
    badness = tally.metric.badness(scores)
    if relative:
        effect, slope = np.log(badness / badness[0]), 1 / scores
    else:
        effect = badness - badness[0]
        slope = np.where(scores < (-np.inf if target is None else target), -1.0, 1.0)
    effect[np.isclose(badness, badness[0], rtol=TIE, atol=0)] = 0.0
    return effect, np.where(np.isfinite(badness), slope, 0.0)
