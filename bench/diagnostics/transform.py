"""Step 2: whether a power transform would steady the variance.

Box and Cox (1964), "An analysis of transformations"; Guerrero (1993), "Time-series analysis
supported by power transformations".
"""

from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy import optimize, stats

from bench.core.arrays import Floats
from bench.core.specs import TransformSpec
from bench.core.text import plural
from bench.diagnostics.hypotheses import ALPHA, MIN_VALUES
from bench.diagnostics.series import SingleSeries
from bench.diagnostics.skipped import Skipped, skip_if_short_or_constant
from bench.models.transforms import apply_transforms, guerrero_lambda

LAMBDAS = np.linspace(-2, 2, 41)
LOGLIK_DROP_95 = 1.9207
"""The 95% interval holds the lambdas whose log-likelihood is within this of the maximum.

It is half of the 95% point of chi-squared on one degree of freedom.
"""
MIN_GROUPS = MIN_GROUP_SIZE = 4
"""The spread is compared with the level over groups of consecutive values, usually seasons."""


@dataclass(frozen=True)
class TransformAdvice:
    guerrero_lambda: float
    likelihood_lambda: float
    """The lambda, from -2 to 2, under which the values are most nearly normal about a constant."""
    likelihood_interval: tuple[float, float]
    profile: Floats
    """The log-likelihood at each of LAMBDAS, less its maximum."""
    suggested: str | None
    """The name of the transform to try, if any."""
    preview: Floats
    """The series under the suggested transform, or under a log if none is suggested."""
    conclusion: str


def advise_transform(series: SingleSeries) -> TransformAdvice | Skipped:
    y, season, observed = series.task.y, series.task.season, series.observed[~series.missing]
    if skipped := skip_if_short_or_constant(observed, MIN_VALUES, "Choosing a transform"):
        return skipped
    if count := int((observed <= 0).sum()):
        instead = "`cbrt` takes negative values" if observed.min() < 0 else "`log1p` takes zeros"
        return Skipped(
            f"Box-Cox needs values above zero, and {plural(count, 'value is', 'values are')} not. "
            f"The transform {instead}."
        )
    best, interval, profile = _profile_likelihood(observed)
    guerrero = guerrero_lambda(y, season)
    suggested, conclusion = _suggest_transform(y, season, guerrero)
    preview = apply_transforms(y, season, (TransformSpec(suggested or "log"),)).y
    return TransformAdvice(guerrero, best, interval, profile, suggested, preview, conclusion)


def _profile_likelihood(y: Floats) -> tuple[float, tuple[float, float], Floats]:
    """The likeliest lambda, its 95% interval, and the log-likelihood relative to its maximum."""
    logs = np.log(y)
    loglik = partial(_boxcox_loglik, logs - logs.mean())
    peak = optimize.minimize_scalar(lambda lam: -loglik(lam), bounds=LAMBDAS[[0, -1]])
    profile = np.array([loglik(lam) for lam in LAMBDAS]) + peak.fun

    def above_threshold(lam: float) -> float:
        return float(loglik(lam) + peak.fun + LOGLIK_DROP_95)

    low, high = (
        optimize.brentq(above_threshold, end, peak.x, xtol=1e-4)
        if above_threshold(end) < 0
        else end
        for end in LAMBDAS[[0, -1]]
    )
    return float(peak.x), (low, high), profile


def _boxcox_loglik(centred_logs: Floats, lam: float) -> float:
    """The Box-Cox log-likelihood, -n log sd((y^lambda - 1) / lambda), for y of geometric mean 1.

    This is scipy's `boxcox_llf` less a constant, and several times as fast. The largest power is
    factored out, so that none can overflow.
    """
    log_powers = lam * centred_logs
    scaled = np.expm1(log_powers - log_powers.max()) / lam if lam else centred_logs
    return float(-len(log_powers) * (log_powers.max() + np.log(scaled.std())))


def _suggest_transform(y: Floats, season: int, guerrero: float) -> tuple[str | None, str]:
    """The named transform nearest to Guerrero's lambda, or None, and the reason in words.

    That lambda is mere noise unless the spread grows with the level, so this is tested first.
    """
    size = max(season, MIN_GROUP_SIZE)
    groups = y[len(y) % size :].reshape(-1, size)
    if len(groups) < MIN_GROUPS:
        return None, "The series is too short to tell whether its spread grows with its level."
    test = stats.kendalltau(groups.mean(axis=1), groups.std(axis=1), alternative="greater")
    if not test.pvalue < ALPHA or guerrero >= 0.75:
        return None, "The spread does not clearly grow with the level: no transform is suggested."
    name = "log" if guerrero < 0.25 else "sqrt"
    return name, f"The spread grows with the level, and Guerrero's lambda suggests `{name}`."
