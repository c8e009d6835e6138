"""The metrics of a config that names none. Which of them ranks depends on the data alone."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from bench.core.arrays import Floats, Ints
from bench.core.dataset import Dataset, Folds
from bench.core.demand import is_intermittent
from bench.core.text import listed
from bench.scoring.measures import Metric
from bench.scoring.metrics import OUTLYING, builtin_metrics, outlying_score
from bench.scoring.scores import reference_scores

ALWAYS_SHOWN = ("mase", "mae", "rmse", "mape", "smape", "bias")
SHARE_OF_ONE, SHARE_OF_ALL = 0.1, 0.5
"""Outlying series swamp a mean if one of them makes up the first share of it, or all the second."""
MOST_TRIMMED = 0.1
"""The share of its series that a ranking by MASE may leave out. It may always leave out one."""
_METRICS = builtin_metrics()


class RankingMetric(NamedTuple):
    metric: Metric
    reason: str = ""
    """Why it is not the usual one, in a sentence or two. Empty if it is, or was asked for."""


def default_ranking(dataset: Dataset, folds: Folds) -> RankingMetric:
    """MASE, or MSSE on intermittent data; or a robust form of either if a few series swamp it."""
    usual, reasons = "mase", []
    if is_intermittent(dataset.values, dataset.offsets[:-1], dataset.offsets[1:]):
        usual = "msse"
        reasons.append("demand is intermittent, where absolute errors reward a forecast of zero")
    name = usual
    if len(dataset.ids) > 1:
        reference = reference_scores(dataset, folds, _METRICS[usual])
        by_series = reference.by_series[:, 0]
        if len(places := swamping(by_series, _METRICS[usual])):
            can_trim = usual == "msse" or _trims_only_a_few(by_series, len(places))
            name = f"trimmed_{usual}" if can_trim else "rel_mae"
            series = listed(dataset.ids[reference.series[places]], 3, repr)
            reasons.append(f"series {series} would swamp {usual}")
    reason = f"Ranked by {name}, since {', and '.join(reasons)}. `metrics` overrules that."
    return RankingMetric(_METRICS[name], reason if reasons else "")


def _trims_only_a_few(mase: Floats, swamping_count: int) -> bool:
    """Whether `trimmed_mase` leaves out the swamping series alone, and they are few.

    `mase` is the seasonal naive's on each series. Under a trend it is high for ordinary series too.
    """
    trimmed = int(np.count_nonzero(mase > OUTLYING))
    return trimmed == swamping_count and trimmed <= max(1, MOST_TRIMMED * len(mase))


def default_for_select(dataset: Dataset, folds: Folds) -> Metric:
    """What `select` chooses by. It may not look ahead, so the first origin's windows decide."""
    first = folds[np.flatnonzero(folds.origin == folds.origin.min())]
    return _METRICS["msse" if is_intermittent(dataset.values, first.start, first.end) else "mase"]


def default_names(rankings: Iterable[RankingMetric]) -> list[str]:
    """The leaderboard's metrics: those that rank a dataset, and then the usual ones."""
    return list(dict.fromkeys([*(each.metric.name for each in rankings), *ALWAYS_SHOWN]))


def swamping(by_series: Floats, metric: Metric) -> Ints:
    """The places of the few series that decide a mean of scaled errors, the largest first."""
    scores = np.nan_to_num(by_series, posinf=1e300)
    if not (present := by_series[~np.isnan(by_series)]).size:
        return np.zeros(0, np.int64)
    # A scaled error is about 1 by construction, even where most series happen to have none.
    usual = max(float(np.quantile(present, 0.5, method="lower")), 1.0)
    outlying = np.flatnonzero(scores > usual * outlying_score(metric))
    shares = scores[outlying] / scores.sum()
    if shares.max(initial=0) < SHARE_OF_ONE and shares.sum() < SHARE_OF_ALL:
        return outlying[:0]
    return outlying[np.argsort(-shares, kind="stable")]
