"""Step 5: one roster model fitted to the whole series."""

from dataclasses import dataclass, replace

import numpy as np

from bench.core.arrays import Floats
from bench.core.contract import Estimates, Forecast, Task
from bench.core.errors import FitError
from bench.core.specs import ModelSpec, TransformSpec
from bench.diagnostics.arma import factors_of
from bench.diagnostics.equation import arima_equation, other_equation
from bench.diagnostics.hypotheses import Test, ljung_box
from bench.diagnostics.orders import Orders
from bench.diagnostics.series import Series
from bench.diagnostics.skipped import ROUNDING, Skipped, is_flat
from bench.models.builtin import BUILTIN_MODULES
from bench.models.roster import resolve
from bench.models.transforms import forecast_transformed, stabilises

ERRORS = ("ME", "RMSE", "MAE", "MPE", "MAPE", "MASE", "ACF1")


@dataclass(frozen=True, eq=False)
class Fit:
    entry: ModelSpec
    forecast: Forecast
    """On the transformed scale, as are the estimates, the RSS and the residuals."""
    estimates: Estimates
    orders: Orders | None
    """None for a model that is no ARIMA."""
    equation: list[str]
    rss: float
    residuals: Floats
    """NaN where differencing leaves none, and where the value was missing."""
    errors: dict[str, float]
    """One-step training errors in the data's own unit."""
    ljung_box: Test

    @property
    def count(self) -> int:
        """How many residuals the RSS adds up."""
        return int(np.isfinite(self.estimates.residuals).sum())

    @property
    def residual_rmse(self) -> float:
        return (self.rss / self.count) ** 0.5 if self.count else np.nan

    @property
    def family(self) -> str:
        """Criteria are comparable only between fits of one family."""
        if self.orders:
            return "ARIMA with d = {}, D = {}".format(*self.orders.differences)
        return "ETS" if BUILTIN_MODULES[self.entry.model] == "ets" else "Baselines"


def fit_model(
    entry: ModelSpec, series: Series, z: Floats, transforms: tuple[TransformSpec, ...]
) -> Fit | Skipped:
    """`z` is the series after `transforms`."""
    model, task = resolve(entry), series.task
    if model.needs_season and task.season == 1:
        return Skipped("it is a seasonal model, and the series has no season")
    try:
        forecast = model(replace(task, y=z, stabilised=stabilises(transforms)))
        assert forecast.estimates, "every built-in has estimates"
        estimates = forecast.estimates()
    except FitError as error:
        return Skipped(str(error))
    fitted = forecast_transformed(lambda _: forecast, task, transforms, False).fitted
    assert fitted is not None and forecast.fitted is not None, "every built-in has fitted values"
    residuals = np.where(series.missing, np.nan, estimates.residuals)
    misses = (z - forecast.fitted)[np.isfinite(residuals)]
    if is_flat(misses, z):  # rounding is no pattern
        residuals = np.where(np.isnan(residuals), np.nan, 0.0)
    if is_flat(np.append(misses, 0), z) and np.isfinite(forecast.aicc):
        # The engines floor the variance, so that their figures would measure only the floor.
        notes = (*forecast.notes, "The fit is exact, so its likelihood has no maximum.")
        forecast = replace(forecast, loglik=np.inf, aicc=-np.inf, notes=notes)
        estimates = replace(estimates, aic=-np.inf, bic=-np.inf)
    orders, letter = _orders(estimates), "z" if transforms else "y"
    equation = _equation(entry.model, forecast.spec, orders, estimates.coef, task, letter)
    return Fit(
        entry,
        forecast,
        estimates,
        orders,
        equation,
        rss=float(np.nansum(estimates.residuals**2)),
        residuals=residuals,
        errors=training_errors(series.observed, fitted, task.season),
        ljung_box=ljung_box(residuals, task.season, orders.terms if orders else 0),
    )


def _equation(
    model: str, spec: str, orders: Orders | None, coef: dict[str, float], task: Task, y: str
) -> list[str]:
    if orders is None:
        return other_equation(spec, model, coef, task.season, y)
    return arima_equation(factors_of(orders, coef, task.season), coef, task.regressor_names, y)


def _orders(estimates: Estimates) -> Orders | None:
    if estimates.order is None:
        return None
    seasonal = estimates.seasonal_order or (0, 0, 0)
    has_constant = "intercept" in estimates.coef or "drift" in estimates.coef
    by_default = estimates.order[1] + seasonal[1] == 0
    return Orders(estimates.order, seasonal, None if has_constant == by_default else has_constant)


def training_errors(observed: Floats, fitted: Floats, season: int) -> dict[str, float]:
    """As the leaderboard defines them: percentages skip zeros, and MASE uses observed pairs."""
    errors = observed - fitted
    shares = 100 * errors / np.where(observed == 0, np.nan, observed)
    scale = _mean(np.abs(observed[season:] - observed[:-season]))
    scale = _mean(np.abs(np.diff(observed))) if np.isnan(scale) else scale
    centred, mae = errors - _mean(errors), _mean(np.abs(errors))
    spread = np.nansum(centred**2)
    varies = spread > len(errors) * (ROUNDING * np.nanmax(np.abs(observed))) ** 2
    values = (
        _mean(errors),
        _mean(errors**2) ** 0.5,
        mae,
        _mean(shares),
        _mean(np.abs(shares)),
        mae / scale if scale > 0 else np.nan,
        float(np.nansum(centred[1:] * centred[:-1]) / spread) if varies else np.nan,
    )
    return dict(zip(ERRORS, values, strict=True))


def _mean(values: Floats) -> float:
    present = values[np.isfinite(values)]
    return float(present.mean()) if len(present) else np.nan
