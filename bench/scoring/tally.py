"""Score a dataset's forecasts a block at a time, keeping a few numbers a fold."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from bench.core.arrays import Floats
from bench.scoring.measures import Cells, Measures, Metric
from bench.scoring.points import Points


@dataclass(frozen=True)
class Tally:
    """One metric on the shared folds of one dataset. The models are on axis 1."""

    metric: Metric
    series: Cells
    folds: Cells
    pull: Floats
    by_step: Floats
    """(horizon, models)"""
    left_out: int

    @property
    def scores(self) -> Floats:
        """The unweighted mean over series. NaN for a model that lacks a value on any of them."""
        defined = self.series.values[self.series.defined[:, 0]]
        return defined.sum(axis=0) / (len(defined) or np.nan)


@np.errstate(all="ignore")
def tally(blocks: Iterable[Points], metrics: Sequence[Metric]) -> list[Tally]:
    """There must be at least one block. What is undefined is masked, not warned of."""
    parts = defaultdict(list)
    for points in blocks:
        for metric in metrics:
            measures = metric.measure(points)
            parts[metric.name].append(measures._replace(steps=_summed(measures.steps)))
    return [_joined(metric, parts.pop(metric.name)) for metric in metrics]


def _summed(steps: Cells) -> Cells:
    """The sum over series, and their count in place of the mask."""
    return Cells(steps.values.sum(axis=0, where=steps.defined), steps.defined.sum(axis=0))


def _joined(metric: Metric, parts: list[Measures]) -> Tally:
    series, steps, folds, pull, left_out = zip(*parts, strict=True)
    total, count = (np.sum(arrays, axis=0) for arrays in zip(*steps, strict=True))
    return Tally(
        metric=metric,
        series=Cells(*map(np.concatenate, zip(*series, strict=True))),
        folds=Cells(*map(np.concatenate, zip(*folds, strict=True))),
        pull=np.concatenate(pull),
        by_step=(total / count).T,
        left_out=sum(left_out),
    )
