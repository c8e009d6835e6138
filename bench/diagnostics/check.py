"""Step 6: whether the best model's residuals look like Gaussian white noise."""

from dataclasses import dataclass

from bench.diagnostics.correlogram import Correlogram, correlogram
from bench.diagnostics.estimate import FittedModel
from bench.diagnostics.hypotheses import MIN_VALUES, HypothesisTest, normality
from bench.diagnostics.skipped import Skipped, skip_if_short_or_constant


@dataclass(frozen=True)
class ResidualCheck:
    correlogram: Correlogram
    ljung_box: HypothesisTest
    normality: HypothesisTest


def check_residuals(fit: FittedModel, season: int) -> ResidualCheck | Skipped:
    if skipped := skip_if_short_or_constant(fit.residuals, MIN_VALUES, "A check of the residuals"):
        return skipped
    sample = correlogram(fit.residuals, season)
    assert isinstance(sample, Correlogram)
    return ResidualCheck(sample, fit.ljung_box, normality(fit.residuals))
