"""Score a backtest: each metric for each model, overall and by series, step, origin or group."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from bench.core.arrays import Bools, Floats, Ints
from bench.core.dataset import Dataset, Folds
from bench.core.forecasts import Backtest, block_spans
from bench.core.threads import map_in_threads
from bench.scoring.measures import Measures, Metric, PointMetric, Terms
from bench.scoring.points import Points, scored_points
from bench.scoring.references import seasonal_naive
from bench.scoring.subperiods import Layout, Subperiods


@dataclass(frozen=True)
class Scores:
    """One metric on some folds of a dataset. Every array has a column for each model."""

    metric: Metric
    folds: Folds
    measures: Measures
    subperiods: Subperiods

    @cached_property
    def series(self) -> Ints:
        """The dataset's number of each series that has a fold."""
        return np.unique(self.folds.series)

    @property
    def is_defined(self) -> bool:
        """Whether the data allows this metric at all."""
        return bool((self.measures.series.total().denominator > 0).all())

    @cached_property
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

    @property
    def volumes(self) -> Floats:
        """What each series weighs. For `wape`, its sum of |actual| times `weight`."""
        return self.measures.series.denominator[:, 0, 0]

    @property
    @np.errstate(all="ignore")
    def contributions(self) -> Floats:
        """Each series' share of each model's score. For `wape`, its share of the total error."""
        numerator = self.measures.series.numerator[..., 0]
        return np.asarray(numerator / numerator.sum(axis=0))

    @property
    def counted_folds(self) -> Ints:
        """The folds that add to the score, as those with no sales do to WAPE. If none does, all."""
        counted = self.measures.folds.defined | (self.measures.left_out == 0)
        return np.flatnonzero(counted | ~counted.any())

    @cached_property
    def layout(self) -> Layout:
        return self.subperiods.layout(self.folds[self.counted_folds])

    @property
    def influence_of_series(self) -> Floats:
        """How far each series moves each model's overall score, to first order. They sum to 0."""
        own = self.measures.series
        return self._influence(own.numerator, own.denominator)

    @property
    def influence_of_subperiods(self) -> Floats:
        """The same for each subperiod within each series: (series, subperiods, models)."""
        own = self.measures.subperiods
        return self._influence(own.numerator.swapaxes(1, 2), own.denominator.swapaxes(1, 2))

    @np.errstate(all="ignore")
    def _influence(self, numerator: Floats, denominator: Floats) -> Floats:
        """For a score R = sum(numerator) / sum(denominator), the linearisation of a ratio
        estimator: (numerator - R denominator) / sum(denominator).
        """
        total = self.measures.series.total()
        ratios = total.numerator / total.denominator
        by_ratio = (numerator - ratios * denominator) / total.denominator
        return np.asarray(by_ratio.mean(axis=-1) * self.metric.slope(self.overall))

    def of_part(self, series: Ints, folds: Ints) -> "Scores":
        """The scores of some whole series, given their places and their folds'. `by_step` stays."""
        own = self.measures
        part = Measures(
            own.series[series],
            own.folds[folds],
            own.subperiods[series],
            own.steps,
            own.left_out[folds],
        )
        return replace(self, folds=self.folds[folds], measures=part)

    def of_models(self, columns: Ints) -> "Scores":
        """The scores of these models alone, in this order."""
        *terms, left_out = self.measures
        series, folds, subperiods, steps = (
            replace(each, numerator=each.numerator[:, columns]) for each in terms
        )
        return replace(self, measures=Measures(series, folds, subperiods, steps, left_out))


def score(
    backtest: Backtest,
    metrics: Sequence[Metric],
    models: Sequence[str],
    folds: Bools | None = None,
    steps: Bools | None = None,
    subperiods: Subperiods | None = None,
) -> dict[str, Scores]:
    """Each metric's scores, by its name. A failed fit is scored with the fallback forecast.

    `folds` and `steps` mark the folds and the steps of the horizon to score; by default, all.
    """
    chosen = backtest.folds if folds is None else backtest.folds[np.flatnonzero(folds)]
    subperiods = subperiods or Subperiods.of(chosen, steps)
    return score_points(scored_points(backtest, models, folds, steps), metrics, chosen, subperiods)


def score_points(
    blocks: Iterable[Points],
    metrics: Sequence[Metric],
    folds: Folds,
    subperiods: Subperiods | None = None,
) -> dict[str, Scores]:
    """The scores of blocks that together cover `folds`. Only a few numbers are kept for a fold."""
    subperiods = subperiods or Subperiods.of(folds)

    def measure(points: Points) -> dict[str, Measures]:
        points = replace(points, subperiods=subperiods)
        with np.errstate(all="ignore"):
            return {metric.name: metric.measure(points) for metric in metrics}

    in_threads = all(metric.thread_safe for metric in metrics)
    parts = list(map_in_threads(measure, blocks) if in_threads else map(measure, blocks))
    return {
        metric.name: Scores(
            metric, folds, _joined([part.pop(metric.name) for part in parts]), subperiods
        )
        for metric in metrics
    }


@np.errstate(all="ignore")
def _joined(parts: list[Measures]) -> Measures:
    return Measures(
        series=Terms.joined([part.series for part in parts]),
        folds=Terms.joined([part.folds for part in parts]),
        subperiods=Terms.joined([part.subperiods for part in parts]),
        steps=Terms(
            np.sum([part.steps.numerator for part in parts], axis=0),
            np.sum([part.steps.denominator for part in parts], axis=0),
        ),
        left_out=np.concatenate([part.left_out for part in parts]),
    )


def reference_scores(dataset: Dataset, folds: Folds, metric: Metric) -> Scores:
    """The seasonal naive forecast's scores, which the data alone decides."""
    parts = (folds[span] for span in block_spans(folds, models=1, quantiles=0))
    blocks = (
        Points.without_quantiles(dataset, p, seasonal_naive(dataset, p)[:, None]) for p in parts
    )
    return score_points(blocks, [metric], folds)[metric.name]


def skill(losses: Floats, reference: int) -> Floats:
    """The share of the loss in column `reference` that each model removes. NaN if it has none."""
    base = losses[..., reference, None]
    return 1 - losses / np.where((base > 0) & np.isfinite(base), base, np.nan)


def in_sample(backtest: Backtest, metric: PointMetric, errors: Floats, folds: Bools) -> Floats:
    """Each model's in-sample score on the marked folds, to stand beside its score on them.

    `metric` is mase, mae, rmse or mape, and `errors` (folds, models) is the fits' `train_mae`,
    `train_mae`, `train_rmse` or `train_mape`. A fold counts as much as it does out of sample.
    """
    chosen, errors = backtest.folds[np.flatnonzero(folds)], errors[folds]
    blocks = []
    for span in block_spans(chosen, errors.shape[1], quantiles=0):
        shape = (*errors[span].shape, chosen.horizon)
        sizes = np.broadcast_to(errors[span, :, None], shape)
        blocks.append(Points.without_quantiles(backtest.dataset, chosen[span], sizes))

    def loss(points: Points) -> Floats:
        size = points.forecast / points.scale if metric.name == "mase" else points.forecast
        return size**2 if metric.name == "rmse" else size

    def weight(points: Points) -> Bools:
        return (metric.weight(points) > 0) & ~np.isnan(points.forecast).any(axis=1, keepdims=True)

    in_sample_metric = replace(metric, loss=loss, weight=weight)
    return score_points(blocks, [in_sample_metric], chosen)[metric.name].overall
