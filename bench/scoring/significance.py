"""Whether two models' scores differ by more than chance: the Diebold-Mariano test, for panels too.

The statistic is t = (a^p - b^p) / se for mean losses a and b, with p = 2/3. That power brings a
mean of skewed losses close to normal. Scores that are not sizes, such as a bias, are tested as
they are. The standard error comes from a table of the losses by series and by subperiod:

    few series    var = V_time
    a panel       var = V_series + V_shocks

V_series and V_time are the variances between the table's rows and between its columns. V_shocks is
the part of V_time that shocks shared by the series add, so a panel's variance is the two-way
clustered one of Cameron, Gelbach and Miller (2011).
"""

from dataclasses import dataclass
from functools import cached_property, partial
from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from bench.core.arrays import Bools, Floats
from bench.scoring.ranks import ALPHA, TIE, chi_squared_tail
from bench.scoring.scores import Scores

POWER = 2 / 3
PANEL_SERIES = 10
"""From this many series on, the spread between them counts as evidence."""
FEWEST_SERIES = 3
"""One period gets no test on fewer series than this."""
FEWEST_HORIZONS = 2.5
"""Origins that score fewer horizons than this count as one period.

Two horizons say too little of the spread over time to tell a shock from a lasting difference.
"""
SHOCKS_EVIDENT = 2.0
"""Shared shocks are worth a mention once they double the variance between subperiods."""
LEAST_RESIDUAL = 0.01
"""Series that are copies of each other are taken to keep this share of the variance apart."""
RESOLUTION = 1e-6
"""A pair's standard error comes from a difference of sums of squares, so rounding hides any that
is under this share of the models' own."""
LEAST_P = 1e-300  # so that every normal score is finite
_ANGLES = (np.arange(32) + 0.5) / 32 * np.pi / 2
"""The midpoints at which a tail probability is integrated: to about four digits at worst."""


@dataclass(frozen=True)
class TTests:
    """Every model against every other. The matrices have an entry for each pair."""

    means: Floats
    """Each model's mean loss to the `power`, such that lower is better."""
    power: float
    variance: Floats
    df: Floats | float

    @property
    def standard_error(self) -> Floats:
        sizes = np.abs(self.means)
        return np.fmax(np.sqrt(self.variance), RESOLUTION * np.minimum.outer(sizes, sizes))

    @cached_property
    def p_values(self) -> Floats:
        """Two-sided."""
        ours, theirs = self.means[:, None], self.means
        with np.errstate(all="ignore"):
            gap = np.abs(theirs - ours)
            tails = _student_tail(gap / self.standard_error, self.df)
            return np.select([np.isclose(ours, theirs, TIE, 0), np.isinf(gap)], [1.0, 0.0], tails)

    def joint_p_value(self, among: Bools | slice = slice(None)) -> float:
        """Of the hypothesis that these m models, by default all, are equally good.

        With z the normal score of a pair's p-value, (m - 1) mean(z^2) is then chi-squared with
        m - 1 degrees of freedom, if the models' errors vary alike. Each pair has its own variance,
        so one erratic model cannot hide the differences among the others, as it would in an F-test.
        """
        p_values = self.p_values[among][:, among]
        pairs, df = p_values[np.triu_indices(len(p_values), 1)], len(p_values) - 1
        scores = [NormalDist().inv_cdf(p / 2) for p in np.fmax(np.fmin(pairs, 1), LEAST_P)]
        return chi_squared_tail(df * float(np.mean(np.square(scores))), df) if df else 1.0

    def gain_interval(self, better: int, worse: int) -> tuple[float, float]:
        """The confidence interval for the share of one model's score that a better one saves.

        It excludes zero when their test rejects.
        """
        df = np.broadcast_to(self.df, self.variance.shape)[better, worse]
        t = np.geomspace(13, 1.9, 200)  # beyond the critical values for 1 and for infinite df
        margin = np.interp(ALPHA, _student_tail(t, df), t) * self.standard_error[better, worse]
        bounds = np.maximum(self.means[better] + np.array([margin, -margin]), 0)
        low, high = 1 - (bounds / self.means[worse]) ** (1 / self.power)
        return float(low), float(high)


@dataclass(frozen=True)
class Evidence:
    """What the scores of some models show."""

    tests: TTests
    """The Diebold-Mariano tests."""
    across_time: TTests | None
    """Paired t-tests across the subperiods. None with one origin."""
    across_series: TTests | None
    """Paired t-tests across the series. None if they are too few to be a sample."""
    shared_shocks: bool = False
    one_period: bool = False
    """The tests say which model was better in the period scored, and not whether that lasts."""


@np.errstate(all="ignore")
def diebold_mariano(scores: Scores) -> Evidence | None:
    """The tests of all pairs of models, or None if there are too few series and origins."""
    means, power, by_series, table = _linearised(scores)
    layout, tests = scores.layout, partial(TTests, means, power)
    series, subperiods = layout.series, layout.subperiod_count
    is_unknown = np.asarray(np.isnan(table).any(axis=(1, 2)))
    has_time = subperiods > 1 and layout.centred_share > 0 and not is_unknown.all()
    one_period = layout.horizons < FEWEST_HORIZONS or not has_time
    if one_period and series < FEWEST_SERIES:
        return None
    series_df = max(series - 1, 1)
    v_series = _Variance(_pair_squares(by_series) * series / series_df, series_df)
    if not has_time:
        return Evidence(tests(*v_series), None, tests(*v_series), one_period=True)

    table[is_unknown] = 0.0
    between = _pair_squares(table.sum(axis=0))
    v_time = _Variance(between / layout.centred_share, subperiods - 1)
    factor = layout.design_effect * subperiods / (subperiods - 1)
    if series < PANEL_SERIES and not one_period:
        shares = np.where(is_unknown, 1.0, _unseen_shares(scores)) * series / series_df
        unseen = _Variance(_pair_squares(by_series * np.sqrt(shares)[:, None]), series_df)
        overlapping = _Variance(factor * between, subperiods - 1)
        return Evidence(tests(*overlapping.plus(unseen)), tests(*v_time.plus(unseen)), None)

    residual, ratio = _two_way_anova(table, between)
    v_shocks = _Variance(factor * max(ratio - 1, 0) * residual, (len(means) - 1) * (subperiods - 1))
    two_way = tests(*v_series.plus(v_shocks))
    return Evidence(two_way, tests(*v_time), tests(*v_series), ratio > SHOCKS_EVIDENT, one_period)


class _Variance(NamedTuple):
    """An estimate for each pair of models, and its degrees of freedom."""

    value: Floats
    df: Floats | float

    def plus(self, other: "_Variance") -> "_Variance":
        """The sum, with Satterthwaite's degrees of freedom."""
        share = np.nan_to_num(other.value / (self.value + other.value))
        df = 1 / ((1 - share) ** 2 / self.df + share**2 / other.df)
        return _Variance(self.value + other.value, df)


def _linearised(scores: Scores) -> tuple[Floats, float, Floats, Floats]:
    """The means to test, their power, and the influence on them of each series and subperiod.

    A series on which the metric is undefined is no evidence, and has no row.
    """
    metric, losses = scores.metric, scores.metric.as_loss(scores.overall)
    if metric.target is None and (losses >= 0).all():
        power = 2 * POWER if metric.is_root else POWER
        slope = np.where(losses > 0, power * losses ** (power - 1), 0.0)
    else:
        ideal = -np.inf if metric.target is None else metric.target
        power, slope = 1.0, np.where(scores.overall < ideal, -1.0, 1.0)
    means = losses**power
    by_series, table = (
        np.where(np.isfinite(means), each * slope, 0.0)
        for each in (scores.influence_of_series, scores.influence_of_subperiods)
    )
    counted = np.unique(scores.folds.series_number[scores.counted_folds])
    return means, power, by_series[counted], table[counted]


def _unseen_shares(scores: Scores) -> Floats:
    """For each series, the share of the further horizons that it lacks: 1 if it has a single fold.

    The subperiods cannot show how the score of a new product varies, so that share of its own
    squared influence is added to the variance.
    """
    folds = scores.folds[scores.counted_folds]
    own = np.array([scores.subperiods.layout(folds[span]).horizons for span in folds.spans(1)])
    return 1 - (own - 1) / (scores.layout.horizons - 1)


def _two_way_anova(table: Floats, between: Floats) -> tuple[Floats, float]:
    """Each pair's residual in a two-way analysis of variance, and the F ratio for the subperiods.

    `between` is the sum of squares between the subperiods, and the residual is what it would be
    with no shared shocks. A few subperiods say little of one pair of models, so the ratio of the
    two is averaged over all pairs.
    """
    series, cells = len(table), _pair_squares(table.reshape(-1, table.shape[-1]))
    residual = np.maximum((series * cells - between) / (series - 1), LEAST_RESIDUAL * cells)
    ratios = (between / residual)[cells > 0]
    return residual, float(ratios.mean()) if len(ratios) else 1.0


def _pair_squares(influence: Floats) -> Floats:
    """For each pair of columns, the sum of their squared differences."""
    products = influence.T @ influence
    both = np.diag(products)[:, None] + np.diag(products)
    squares = both - 2 * products
    return np.where(squares > RESOLUTION**2 * both, squares, 0.0)


def _student_tail(t: Floats, df: Floats | float) -> Floats:
    """P(|T| > t), by Craig's (1991) integral. Importing scipy would slow every small run."""
    df = np.asarray(df, float)[..., None]
    x = (t[..., None] / np.sin(_ANGLES)) ** 2
    return np.asarray(np.exp(-df / 2 * np.log1p(x / df)).mean(axis=-1))
