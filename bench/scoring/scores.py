"""Score a backtest: each metric for each model, overall and by series, step, origin or group."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from bench.core.arrays import Bools, Floats, Ints
from bench.core.dataset import Folds
from bench.core.forecasts import Backtest
from bench.scoring.measures import Measures, Metric, PointMetric, Terms
from bench.scoring.points import Points, scored_points

FOLDS_AT_ONCE = 20_000


@dataclass(frozen=True)
class Scores:
    """One metric on some folds of a dataset. Every array has a column for each model."""

    metric: Metric
    folds: Folds
    measures: Measures

    @property
    def series(self) -> Ints:
        """The dataset's number of each series that has a fold."""
        return np.unique(self.folds.series)

    @property
    def series_of_fold(self) -> Ints:
        """Each fold's place in `series`."""
        return np.cumsum(np.diff(self.folds.series, prepend=-1) > 0) - 1

    @property
    def is_defined(self) -> bool:
        """Whether the data allows this metric at all."""
        return bool((self.measures.series.total().denominator > 0).all())

    @property
    def overall(self) -> Floats:
        """NaN for a model that lacks what the metric needs, on any series."""
        return self.metric.value(self.measures.series.total())

    @property
    def by_series(self) -> Floats:
        return self.metric.value(self.measures.series)

    @property
    def by_step(self) -> Floats:
        return self.metric.value(self.measures.steps)

    @property
    def by_origin(self) -> Floats:
        """A row for each origin that has a fold, the oldest first."""
        origins, origin = np.unique(self.folds.origin, return_inverse=True)
        return self.metric.value(self.measures.folds.grouped(origin, len(origins)))

    def by_group(self, group: Ints) -> Floats:
        """A row for each group. `group` numbers the group of each of the dataset's series."""
        return self.metric.value(self.measures.series.grouped(group[self.series], group.max() + 1))

    def of_models(self, columns: Ints) -> "Scores":
        """The scores of these models alone, in this order."""
        *terms, left_out = self.measures
        series, folds, shares, steps = (
            replace(each, numerator=each.numerator[:, columns]) for each in terms
        )
        return replace(self, measures=Measures(series, folds, shares, steps, left_out))


def score(
    backtest: Backtest, metrics: Sequence[Metric], models: Sequence[str], folds: Bools | None = None
) -> dict[str, Scores]:
    """Each metric's scores, by its name. A failed fit is scored with the fallback forecast.

    `folds` marks the folds to score, of which there must be one; by default, all.
    """
    chosen = backtest.folds if folds is None else backtest.folds[np.flatnonzero(folds)]
    return score_points(scored_points(backtest, models, folds), metrics, chosen)


@np.errstate(all="ignore")
def score_points(
    blocks: Iterable[Points], metrics: Sequence[Metric], folds: Folds
) -> dict[str, Scores]:
    """The scores of blocks that together cover `folds`. Only a few numbers are kept for a fold."""
    parts: dict[str, list[Measures]] = {metric.name: [] for metric in metrics}
    for points in blocks:
        for metric in metrics:
            parts[metric.name].append(metric.measure(points))
    return {each.name: Scores(each, folds, _joined(parts.pop(each.name))) for each in metrics}


def _joined(parts: list[Measures]) -> Measures:
    return Measures(
        series=Terms.joined([part.series for part in parts]),
        folds=Terms.joined([part.folds for part in parts]),
        shares=Terms.joined([part.shares for part in parts]),
        steps=Terms(
            np.sum([part.steps.numerator for part in parts], axis=0),
            np.sum([part.steps.denominator for part in parts], axis=0),
        ),
        left_out=sum(part.left_out for part in parts),
    )


def in_sample(backtest: Backtest, metric: PointMetric, errors: Floats, folds: Bools) -> Floats:
    """Each model's in-sample score on the marked folds, to stand beside its score on them.

    `metric` is mase, mae, rmse or mape, and `errors` (folds, models) is the fits' `train_mae`,
    `train_mae`, `train_rmse` or `train_mape`. A fold counts as much as it does out of sample.
    """
    chosen, errors = backtest.folds[np.flatnonzero(folds)], errors[folds]
    blocks = []
    for span in chosen.spans(FOLDS_AT_ONCE):
        shape = (*errors[span].shape, chosen.horizon)
        sizes = np.broadcast_to(errors[span, :, None], shape)
        blocks.append(Points(backtest.dataset, chosen[span], sizes, (), np.empty(0)))

    def loss(points: Points) -> Floats:
        size = points.forecast / points.scale if metric.name == "mase" else points.forecast
        return size**2 if metric.name == "rmse" else size

    def weight(points: Points) -> Bools:
        return (metric.weight(points) > 0) & ~np.isnan(points.forecast).any(axis=1, keepdims=True)

    in_sample_metric = replace(metric, loss=loss, weight=weight)
    return score_points(blocks, [in_sample_metric], chosen)[metric.name].overall
