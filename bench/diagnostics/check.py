"""Step 6: whether the best model's residuals look like Gaussian white noise."""

from dataclasses import dataclass

from bench.diagnostics.correlogram import Correlogram, correlogram
from bench.diagnostics.estimate import Fit
from bench.diagnostics.hypotheses import LEAST_VALUES, Test, normality
from bench.diagnostics.skipped import Skipped, unfit


@dataclass(frozen=True)
class Check:
    correlogram: Correlogram
    ljung_box: Test
    normality: Test


def check_residuals(fit: Fit, season: int) -> Check | Skipped:
    if skipped := unfit(fit.residuals, LEAST_VALUES, "A check of the residuals"):
        return skipped
    found = correlogram(fit.residuals, season)
    assert isinstance(found, Correlogram)
    return Check(found, fit.ljung_box, normality(fit.residuals))
