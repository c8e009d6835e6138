"""Step 4: the differences that make the series stationary, and the orders of what is left."""

from dataclasses import dataclass, replace

import numpy as np

from bench.core.arrays import Floats
from bench.core.contract import Task
from bench.diagnostics.correlogram import Correlogram, correlogram
from bench.diagnostics.hypotheses import Test, adf, stationarity_tests
from bench.diagnostics.orders import Orders, suggest_orders
from bench.diagnostics.skipped import Skipped, is_flat
from bench.engine.arima.design import Differences
from bench.engine.arima.search import differences_for
from bench.engine.arima.stationarity import STRONG_SEASON
from bench.engine.arima.stl import seasonal_strength

MOST_D, MOST_SEASONAL_D = 2, 1
"""auto_arima's defaults."""
EMPHATIC = 0.001
"""An ADF p-value that outweighs KPSS, which rejects many a stationary series with a long memory."""


@dataclass(frozen=True)
class Identification:
    d: int
    D: int
    reasons: list[str]
    differenced: Floats
    tests: dict[str, Test]
    differenced_tests: dict[str, Test]
    correlogram: Correlogram | Skipped
    differenced_correlogram: Correlogram | Skipped
    suggested: list[Orders]
    readings: list[str]
    """Why those orders, or why there are none."""


def identify(task: Task, z: Floats) -> Identification:
    """`z` is the task's series after any transform."""
    season, reasons = task.season, []
    differences, _ = differences_for(
        replace(task, y=z), season, None, None, MOST_D, MOST_SEASONAL_D
    )
    d, D = differences.d, differences.seasonal_d
    x = z
    if task.regressors is not None:
        x = _less_regression(z, task.regressors)
        reasons.append(
            "The tests and correlograms are of what a regression on the regressors leaves."
        )
    w = differenced(x, differences, z)
    tests, before = stationarity_tests(x), correlogram(x, season)
    after_tests, after = (
        (stationarity_tests(w), correlogram(w, season)) if d + D else (tests, before)
    )
    reasons += [*_seasonal_reason(x, season, D), _reason(x, d, D)]
    if d + D and tests["adf"].rejects and tests["kpss_trend"].rejects is False:
        reasons.append(
            "ADF and KPSS trend agree that the series is stationary around a line. Differencing "
            "removes a line too, and neither test looks for a season."
        )
    reasons += _disagreement(after_tests, d + D)
    suggested: list[Orders] = []
    if isinstance(after, Skipped):
        readings = [after.reason]
    else:
        suggested, readings = suggest_orders(after, w, season, d, D)
    if d + D and isinstance(before, Correlogram) and (level := adf(x, trend=False)).rejects:
        # Strong autocorrelation fools both rules, and would hide a stationary AR or seasonal AR.
        undifferenced, _ = suggest_orders(before, x, season, 0, 0)
        first = not D and level.p_value < EMPHATIC
        suggested = undifferenced + suggested if first else suggested + undifferenced
        readings.append(
            f"ADF without a trend rejects a unit root before any differencing (p {level.p_phrase}),"
            f" so orders for the undifferenced series {'come first' if first else 'are added'}."
        )
    return Identification(d, D, reasons, w, tests, after_tests, before, after, suggested, readings)


def differenced(x: Floats, differences: Differences, source: Floats) -> Floats:
    """What is constant but for the rounding of `source` comes back exactly constant."""
    w = differences.apply(x)
    return np.full_like(w, np.median(w)) if len(w) and is_flat(w, source) else w


def _less_regression(z: Floats, regressors: Floats) -> Floats:
    centred = regressors - regressors.mean(axis=0)
    columns = centred / np.where(np.ptp(centred, axis=0) > 0, np.ptp(centred, axis=0), np.inf)
    return np.asarray(z - columns @ np.linalg.lstsq(columns, z - z.mean())[0])


def _seasonal_reason(x: Floats, season: int, D: int) -> list[str]:
    if season == 1:
        return []
    if len(x) <= 2 * season:
        return ["D = 0: the season cannot be measured without more than two cycles."]
    if is_flat(np.diff(x), x):
        return ["D = 0: the series has no seasonal pattern."]
    strength, side = seasonal_strength(x, season), "above" if D else "not above"
    return [f"D = {D}: the seasonal strength is {strength:.3f}, {side} {STRONG_SEASON}."]


def _reason(x: Floats, d: int, D: int) -> str:
    if len(x) < 3 or is_flat(x):
        return "d = 0: there is nothing to difference away."
    start = "after the seasonal difference, " if D else ""
    verdict = (
        "cannot reject stationarity",
        "rejects stationarity, and no longer does after one difference",
        "rejects stationarity, and still does after one difference",
    )[d]
    return f"d = {d}: {start}auto_arima's KPSS level test {verdict}."


def _disagreement(tests: dict[str, Test], differences: int) -> list[str]:
    which = "differenced series" if differences else "series"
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
