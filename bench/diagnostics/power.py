"""Step 2: whether a power transform would steady the variance (Box and Cox 1964; Guerrero 1993)."""

from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy import optimize, stats

from bench.core.arrays import Floats
from bench.core.errors import plural
from bench.core.specs import TransformSpec
from bench.diagnostics.hypotheses import ALPHA, LEAST_VALUES
from bench.diagnostics.series import Series
from bench.diagnostics.skipped import Skipped, unfit
from bench.models.transforms import apply_transforms, guerrero_lambda

LAMBDAS = np.linspace(-2, 2, 41)
DROP_95 = 1.9207
"""Half of chi-squared's 95% point on one degree of freedom."""
LEAST_GROUP = 4


@dataclass(frozen=True)
class Power:
    guerrero: float
    likelihood: float
    """The lambda, from -2 to 2, under which the values are most nearly normal about a constant."""
    interval: tuple[float, float]
    profile: Floats
    """The log-likelihood at each of LAMBDAS, less its maximum."""
    suggested: str | None
    preview: Floats
    """The series under the suggested transform, or under a log if there is none."""
    reading: str


def choose_power(series: Series) -> Power | Skipped:
    y, season, seen = series.task.y, series.task.season, series.observed[~series.missing]
    if skipped := unfit(seen, LEAST_VALUES, "Choosing a transform"):
        return skipped
    if below := int((seen <= 0).sum()):
        others = "`cbrt` takes negative values" if seen.min() < 0 else "`log1p` takes zeros"
        return Skipped(
            f"Box-Cox needs values above zero, and {plural(below, 'value is', 'values are')} not. "
            f"The transform {others}."
        )
    logs = np.log(seen)
    loglik = partial(_loglik, logs - logs.mean())
    peak = optimize.minimize_scalar(lambda lam: -loglik(lam), bounds=LAMBDAS[[0, -1]])
    profile = np.array([loglik(lam) for lam in LAMBDAS]) + peak.fun
    low, high = (
        optimize.brentq(
            lambda lam: loglik(lam) + peak.fun + DROP_95, LAMBDAS[end], peak.x, xtol=1e-4
        )
        if profile[end] < -DROP_95
        else LAMBDAS[end]
        for end in (0, -1)
    )
    guerrero = guerrero_lambda(y, season)
    suggested, reading = _advice(y, season, guerrero)
    values = apply_transforms(y, season, (TransformSpec(suggested or "log"),)).y
    return Power(guerrero, float(peak.x), (low, high), profile, suggested, values, reading)


def _loglik(centred_logs: Floats, lam: float) -> float:
    """scipy's `boxcox_llf` less a constant, several times as fast. No power can overflow."""
    powers = lam * centred_logs
    shrunk = np.expm1(powers - powers.max()) / lam if lam else centred_logs
    return float(-len(powers) * (powers.max() + np.log(shrunk.std())))


def _advice(y: Floats, season: int, guerrero: float) -> tuple[str | None, str]:
    """The named transform nearest Guerrero's lambda, which is noise unless spread follows level."""
    size = max(season, LEAST_GROUP)
    groups = y[len(y) % size :].reshape(-1, size)
    if len(groups) < LEAST_GROUP:
        return None, "The series is too short to tell whether its spread grows with its level."
    link = stats.kendalltau(groups.mean(axis=1), groups.std(axis=1), alternative="greater")
    if not link.pvalue < ALPHA or guerrero >= 0.75:
        return None, "The spread does not clearly grow with the level: no transform is suggested."
    name = "log" if guerrero < 0.25 else "sqrt"
    return name, f"The spread grows with the level, and Guerrero's lambda suggests `{name}`."
