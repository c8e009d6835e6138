"""Step 4: the differences that make the series stationary, and the ARMA orders of what is left.

Box, Jenkins and Reinsel, "Time Series Analysis", chapters 6 and 9. The PACF of an AR(p) cuts off
after lag p, and the ACF of an MA(q) after lag q, while the other of the two tails off. The same
holds at multiples of the season for P and Q.
"""

from dataclasses import dataclass, replace
from itertools import product
from typing import NamedTuple

import numpy as np

from bench.core.arrays import Floats, Ints
from bench.core.contract import Task
from bench.core.text import listed
from bench.diagnostics.arma import ArimaSpec
from bench.diagnostics.correlogram import Z_95, Correlogram, correlogram
from bench.diagnostics.hypotheses import HypothesisTest, adf, stationarity_tests
from bench.diagnostics.skipped import Skipped, is_constant
from bench.engine.arima.automatic import differences_for
from bench.engine.arima.design import Differences
from bench.engine.arima.stationarity import STRONG_SEASON
from bench.engine.arima.stl import seasonal_strength

MAX_D, MAX_SEASONAL_D = 2, 1
"""auto_arima's defaults."""
DECISIVE_ADF_P = 0.001
"""An ADF p-value below this outweighs KPSS, which often rejects a persistent stationary series."""
TAILING_LAG = 5
"""A correlogram that is still outside its band at this lag tails off, rather than cuts off."""
MAX_SEASONAL_ORDER = 2
MAX_SUGGESTIONS = 4
MAX_EXTRA_COST = 12.0
"""Of the AR and the MA candidate, one that costs this much more than the other is not fitted."""


@dataclass(frozen=True)
class Identification:
    d: int
    D: int
    difference_reasons: list[str]
    differenced: Floats
    tests: dict[str, HypothesisTest]
    differenced_tests: dict[str, HypothesisTest]
    correlogram: Correlogram | Skipped
    differenced_correlogram: Correlogram | Skipped
    suggested: list[ArimaSpec]
    order_reasons: list[str]
    """Why those orders are suggested, or why none is."""


def identify(task: Task, transformed: Floats) -> Identification:
    """The differences and orders that suit `transformed`, the task's series after any transform."""
    season, reasons = task.season, []
    differences, _ = differences_for(
        replace(task, y=transformed), season, None, None, MAX_D, MAX_SEASONAL_D
    )
    d, D = differences.d, differences.seasonal_d
    x = transformed
    if task.regressors is not None:
        x = _without_regressors(transformed, task.regressors)
        reasons.append(
            "The tests and correlograms are of what a regression on the regressors leaves."
        )
    w = difference(x, differences, transformed)
    tests, before = stationarity_tests(x), correlogram(x, season)
    tests_after, after = (
        (stationarity_tests(w), correlogram(w, season)) if d + D else (tests, before)
    )
    reasons += [*_explain_seasonal_d(x, season, D), _explain_d(x, d, D)]
    if d + D and tests["adf"].rejects and tests["kpss_trend"].rejects is False:
        reasons.append(
            "ADF and KPSS trend agree that the series is stationary around a line. Differencing "
            "removes a line too, and neither test looks for a season."
        )
    reasons += _doubts_about_stationarity(tests_after, is_differenced=d + D > 0)

    suggested: list[ArimaSpec] = []
    if isinstance(after, Skipped):
        order_reasons = [after.reason]
    else:
        suggested, order_reasons = suggest_orders(after, w, season, d, D)
    if d + D and isinstance(before, Correlogram) and (test := adf(x, trend=False)).rejects:
        # The rules for d and D often difference a stationary series with strong autocorrelation.
        undifferenced, _ = suggest_orders(before, x, season, 0, 0)
        first = not D and test.p_value < DECISIVE_ADF_P
        suggested = undifferenced + suggested if first else suggested + undifferenced
        order_reasons.append(
            f"ADF without a trend rejects a unit root before any differencing (p {test.p_phrase}),"
            f" so orders for the undifferenced series {'come first' if first else 'are added'}."
        )
    return Identification(
        d, D, reasons, w, tests, tests_after, before, after, suggested, order_reasons
    )


def difference(x: Floats, differences: Differences, source: Floats) -> Floats:
    """`x` differenced. If only the rounding error of `source` varies, it is made exactly flat."""
    w = differences.apply(x)
    return np.full_like(w, np.median(w)) if len(w) and is_constant(w, source) else w


def _without_regressors(y: Floats, regressors: Floats) -> Floats:
    """`y` less the regressors' effects, by least squares. Its mean stays."""
    centred = regressors - regressors.mean(axis=0)
    columns = centred / np.where(np.ptp(centred, axis=0) > 0, np.ptp(centred, axis=0), np.inf)
    return np.asarray(y - columns @ np.linalg.lstsq(columns, y - y.mean())[0])


def _explain_seasonal_d(x: Floats, season: int, D: int) -> list[str]:
    if season == 1:
        return []
    if len(x) <= 2 * season:
        return ["D = 0: the season cannot be measured without more than two cycles."]
    if is_constant(np.diff(x), x):
        return ["D = 0: the series has no seasonal pattern."]
    strength, side = seasonal_strength(x, season), "above" if D else "not above"
    return [f"D = {D}: the seasonal strength is {strength:.3f}, {side} {STRONG_SEASON}."]


def _explain_d(x: Floats, d: int, D: int) -> str:
    if len(x) < 3 or is_constant(x):
        return "d = 0: there is nothing to difference away."
    start = "after the seasonal difference, " if D else ""
    outcome = (
        "cannot reject stationarity",
        "rejects stationarity, and no longer does after one difference",
        "rejects stationarity, and still does after one difference",
    )[d]
    return f"d = {d}: {start}auto_arima's KPSS level test {outcome}."


def _doubts_about_stationarity(tests: dict[str, HypothesisTest], is_differenced: bool) -> list[str]:
    """A sentence if the tests shown disagree that the chosen differences are enough."""
    which = "differenced series" if is_differenced else "series"
    if tests["kpss_level"].rejects:
        return [
            f"The KPSS level test in the table, whose lags differ from auto_arima's, rejects "
            f"stationarity of the {which}: another difference is worth trying."
        ]
    if tests["adf"].rejects is False:
        return [
            f"ADF cannot reject a unit root in the {which}, nor KPSS its stationarity: the data "
            "do not settle it, and another difference is worth trying."
        ]
    return []


class _OrderCandidate(NamedTuple):
    """AR and MA orders that would account for the short lags, or for the seasonal ones."""

    cost: float
    """The squared z-scores of the lags left unexplained, plus a penalty for each term."""
    ar: int
    ma: int


def suggest_orders(
    sample: Correlogram, w: Floats, season: int, d: int, D: int
) -> tuple[list[ArimaSpec], list[str]]:
    """Orders for the differenced series `w`, the likeliest first, and the reasons in words."""
    lags = np.arange(1, len(sample.acf) + 1)
    seasonal, inflation = [_OrderCandidate(0.0, 0, 0)], 1.0
    seasonal_reasons: list[str] = []
    if 1 < season <= len(lags):
        seasonal, seasonal_reasons = _seasonal_candidates(sample, lags[season - 1 :: season])
        # Seasonal correlation inflates the variance at the short lags (Bartlett's formula).
        squared = min(sample.pacf[season - 1] ** 2, 0.8)
        inflation = (1 + squared) / (1 - squared)
    # A seasonal term also shows at the lag before the season, so that lag is not a short one.
    short_lags = lags[: TAILING_LAG if season == 1 else min(max(season - 2, 1), TAILING_LAG)]
    short = _candidates(sample, short_lags, TAILING_LAG, inflation)
    drift = True if d + D == 1 and _mean_differs_from_zero(w, sample) else None
    pairs = sorted(product(short, seasonal), key=lambda pair: pair[0].cost + pair[1].cost)
    suggested = [
        ArimaSpec((a.ar, d, a.ma), (b.ar, D, b.ma), drift) for a, b in pairs[:MAX_SUGGESTIONS]
    ]
    reasons = [_describe_candidates(short, sample, short_lags), *seasonal_reasons]
    if drift:
        reasons.append("The differences do not average zero, which suggests a drift.")
    return suggested, reasons


def _seasonal_candidates(
    sample: Correlogram, lags: Ints
) -> tuple[list[_OrderCandidate], list[str]]:
    """Candidates for P and Q, and the reasons in words. `lags` are the multiples of the season."""
    season, candidates = lags[0], _candidates(sample, lags, MAX_SEASONAL_ORDER)
    reasons = [_describe_candidates(candidates, sample, lags)]
    # Beside a strong short AR term, a seasonal one shows mostly one lag late.
    spikes_late = any(abs(sample.pacf[season : season + 1]) > sample.band)
    if season > TAILING_LAG and spikes_late and not any(each.ar for each in candidates):
        candidates.append(_OrderCandidate(candidates[0].cost, 1, 0))
        reasons.append(f"The PACF's spike at lag {season + 1} may be the echo of P = 1.")
    return candidates, reasons


def _candidates(
    sample: Correlogram, lags: Ints, max_order: int, inflation: float = 1.0
) -> list[_OrderCandidate]:
    """A pure AR, a pure MA and, where both correlograms tail off, mixed orders; the best first."""
    penalty = max(np.log(sample.count), Z_95**2)
    acf_variance = inflation * (sample.bartlett_band[lags - 1] / Z_95) ** 2
    pacf_variance = np.full(len(lags), inflation * (sample.band / Z_95) ** 2)
    ar_cost, p = _best_cut_off(sample.pacf[lags - 1], pacf_variance, max_order, penalty)
    ma_cost, q = _best_cut_off(sample.acf[lags - 1], acf_variance, max_order, penalty)
    costs = {(p, 0): ar_cost, (0, q): ma_cost}
    pure = sorted(
        _OrderCandidate(cost, *orders)
        for orders, cost in costs.items()
        if max(orders) < TAILING_LAG and (p == q or cost - min(costs.values()) < MAX_EXTRA_COST)
    )
    if pure and (min(p, q) < 2 or p + q <= 4):
        return pure
    mixed = [(1, 1)] if pure else [(1, 1), (2, 1)]
    return [*pure, *(_OrderCandidate(max(ar_cost, ma_cost), *orders) for orders in mixed)]


def _best_cut_off(
    correlations: Floats, variance: Floats, max_order: int, penalty: float
) -> tuple[float, int]:
    """The least cost, and the order after which the correlations are best said to cut off.

    cost(k) = k penalty + sum(correlations[k:]^2) / variance[k]. One lag in twenty crosses its band
    by chance, so a late spike counts only if it outweighs the penalty of every term up to it, as
    in BIC.
    """
    costs = [
        penalty * order
        + ((correlations[order:] ** 2).sum() / variance[order] if order < len(correlations) else 0)
        for order in range(min(max_order, len(correlations)) + 1)
    ]
    return float(min(costs)), int(np.argmin(costs))


def _mean_differs_from_zero(w: Floats, sample: Correlogram) -> bool:
    """A t-test of the mean at 5%, with a Newey-West variance."""
    acf = sample.acf[: int(np.sqrt(sample.count))]
    weights = 1 - np.arange(1, len(acf) + 1) / (len(acf) + 1)
    return bool(abs(w.mean()) > sample.band * w.std() * np.sqrt(1 + 2 * weights @ acf))


def _describe_candidates(candidates: list[_OrderCandidate], sample: Correlogram, lags: Ints) -> str:
    """How the correlogram gives each candidate, naming any spike that a candidate passes over."""
    spacing = int(lags[0])
    ar, ma, kind = ("p", "q", "short") if spacing == 1 else ("P", "Q", "seasonal")
    in_pacf = lags[np.abs(sample.pacf[lags - 1]) > sample.band]
    in_acf = lags[np.abs(sample.acf[lags - 1]) > sample.bartlett_band[lags - 1]]
    in_either = lags[np.maximum(np.abs(sample.acf), np.abs(sample.pacf))[lags - 1] > sample.band]
    clauses: list[str] = []
    passed_over: set[int] = set()
    for _, p, q in candidates:
        if p and q:
            clauses.append(f"both tail off, for {ar} = {p} and {ma} = {q}")
        elif p:
            clauses.append(f"the PACF cuts off after lag {p * spacing}, for {ar} = {p}")
            passed_over.update(in_pacf[in_pacf > p * spacing])
        elif q:
            clauses.append(f"the ACF cuts off after lag {q * spacing}, for {ma} = {q}")
            passed_over.update(in_acf[in_acf > q * spacing])
        else:
            seen = "no spike calls for a term" if len(in_either) else "nothing crosses the bands"
            clauses.append(f"{seen}, for {ar} = {ma} = 0")
            passed_over.update(in_either)
    text = f"At the {kind} lags {'; or '.join(clauses)}."
    if passed_over:
        spikes = listed([str(lag) for lag in sorted(passed_over)])
        subject = f"Lags {spikes} cross" if len(passed_over) > 1 else f"Lag {spikes} crosses"
        text += (
            f" {subject} a band, but not by enough to justify the extra terms: about one lag in "
            "twenty does so by chance."
        )
    return text
