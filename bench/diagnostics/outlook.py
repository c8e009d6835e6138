"""Step 7: the best model's forecast, back on the scale of the data."""

from dataclasses import dataclass

import numpy as np

from bench.core.arrays import Floats
from bench.core.specs import TransformSpec
from bench.diagnostics.estimate import Fit
from bench.diagnostics.series import LEVELS, Series
from bench.diagnostics.skipped import Skipped
from bench.models.transforms import NONLINEAR, forecast_transformed


@dataclass(frozen=True)
class Outlook:
    forecast: Floats
    """The median, which is also the mean unless a transform bends the scale."""
    bias_adjusted: Floats | None
    """The mean, where it differs."""
    lower: Floats
    """A row for each of LEVELS; NaN where the model has too few values for an interval."""
    upper: Floats


def outlook_of(
    fit: Fit, series: Series, transforms: tuple[TransformSpec, ...]
) -> Outlook | Skipped:
    if not series.knows_future:
        return Skipped(
            "A forecast needs the regressors' future values. Add rows for them after the last "
            "value, with the value left empty."
        )
    floor = 0.0 if series.nonnegative else -np.inf
    median = forecast_transformed(lambda _: fit.forecast, series.task, transforms, False)
    if not np.isfinite(median.mean).all():
        return Skipped("The forecast overflows on the way back from the transform.")
    if median.lower is None or median.upper is None:
        unknown = np.full((len(LEVELS), series.task.horizon), np.nan)
        return Outlook(np.maximum(median.mean, floor), None, unknown, unknown)
    mean = None
    if any(step.name in NONLINEAR for step in transforms):
        adjusted = forecast_transformed(lambda _: fit.forecast, series.task, transforms, True)
        mean = np.maximum(adjusted.mean, floor)
    lower, upper = np.maximum(median.lower, floor), np.maximum(median.upper, floor)
    return Outlook(np.maximum(median.mean, floor), mean, lower, upper)
