"""Step 7: the best model's forecast, back on the scale of the data."""

from dataclasses import dataclass

import numpy as np

from bench.core.arrays import Floats, Times
from bench.core.contract import bounds_of
from bench.core.specs import TransformSpec
from bench.core.text import listed
from bench.diagnostics.estimate import FittedModel
from bench.diagnostics.series import LEVELS, SingleSeries
from bench.diagnostics.skipped import Skipped
from bench.models.transforms import forecast_transformed, stabilises


@dataclass(frozen=True)
class FinalForecast:
    times: Times
    median: Floats
    """The point forecast. It is also the mean, unless the series had a log or a power taken."""
    mean: Floats | None
    """The bias-adjusted forecast, where it differs from the median."""
    lower: Floats
    """A row for each of LEVELS; NaN where the model has too few values for an interval."""
    upper: Floats


def final_forecast(
    fit: FittedModel, series: SingleSeries, transforms: tuple[TransformSpec, ...]
) -> FinalForecast | Skipped:
    """The forecast, as far ahead as the data holds the regressors that this model uses."""
    task = series.task
    known = {name: steps for name, steps in series.known_steps.items() if name in fit.regressors}
    if unknown := [f"'{name}'" for name, steps in known.items() if not steps]:
        return Skipped(
            f"A forecast needs the future values of {listed(unknown)}. Add rows for them after "
            "the last value, with the value left empty."
        )
    steps = series.forecast_steps[: min(known.values(), default=None)]

    def trimmed(values: Floats) -> Floats:
        return np.maximum(values[..., steps], 0.0 if series.nonnegative else -np.inf)

    forecast = forecast_transformed(lambda _: fit.forecast, task, transforms, False)
    if not np.isfinite(forecast.mean[steps]).all():
        return Skipped("The forecast overflows on the way back from the transform.")
    times, median = series.forecast_times[: len(steps)], trimmed(forecast.mean)
    if forecast.quantiles is None:
        no_bound = np.full((len(LEVELS), len(steps)), np.nan)
        return FinalForecast(times, median, None, no_bound, no_bound)
    mean = None
    if stabilises(transforms):
        mean = trimmed(forecast_transformed(lambda _: fit.forecast, task, transforms, True).mean)
    rows = [[task.quantiles.index(bound) for bound in bounds_of(level)] for level in LEVELS]
    lower, upper = trimmed(forecast.quantiles)[np.transpose(rows)]
    return FinalForecast(times, median, mean, lower, upper)
